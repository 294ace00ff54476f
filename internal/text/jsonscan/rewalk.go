package jsonscan

import (
	"iter"
	"slices"
	"strconv"
)

// This file finds the values at plural paths in a document that is known to be valid, and keeps none of them.
// A container is read through before its members are, since of a repeated key only the last counts.

// rewalkPath starts at the array or object before the path's first *, which the scan has found.
func (s *Scanner) rewalkPath(doc []byte, path PathID, yield func([]byte) bool) {
	var segments []string
	for n := s.paths.nodes.At(path); n.plural; n = s.paths.nodes.At(path) {
		segments, path = append(segments, n.segment), n.parent
	}
	slices.Reverse(segments)
	if path == 0 {
		descend(Trim(doc), segments, yield)
	} else if v := s.At(path); v != nil {
		descend(doc[v.Start:v.End], segments, yield)
	}
}

func descend(text []byte, segments []string, yield func([]byte) bool) bool {
	if len(segments) == 0 {
		return yield(text)
	}
	switch segment := segments[0]; text[0] {
	case '{':
		var last []byte
		for m := range Members(text) {
			if string(m.Name) == segment {
				last = m.Value
			}
		}
		return last == nil || descend(last, segments[1:], yield)
	case '[':
		index := indexNamed(segment)
		for i, element := range Elements(text) {
			if (segment == eachSegment || i == index) && !descend(element, segments[1:], yield) {
				return false
			}
		}
	}
	return true
}

// indexNamed returns the index that a segment stands for, or -1.
func indexNamed(segment string) int {
	if !mayBeIndex(segment) || segment[0] == '0' && len(segment) > 1 {
		return -1
	}
	index, err := strconv.Atoi(segment)
	if err != nil {
		return -1
	}
	return index
}

// VisitPlural calls visit with every value at the wanted plural paths of doc, which must be the document last scanned.
// It may visit other plural paths too. It goes through a container once for all the paths in it.
func (s *Scanner) VisitPlural(doc []byte, wanted iter.Seq[PathID], visit func(path PathID, text []byte)) {
	if s.Overflowed() {
		w := rewalk{Scanner: s, visit: visit, slot: make([]int32, len(s.place)), onTheWay: make([]bool, len(s.place))}
		for path := range wanted {
			for ; !w.onTheWay[path]; path = s.paths.nodes.At(path).parent {
				w.onTheWay[path] = true
			}
		}
		w.value(0, Trim(doc))
		return
	}
	for _, v := range s.Found() {
		if s.paths.nodes.At(v.Path).plural {
			visit(v.Path, doc[v.Start:v.End])
		}
	}
}

type rewalk struct {
	*Scanner
	visit func(PathID, []byte)
	// onTheWay is set for the wanted paths and their containers.
	onTheWay []bool
	// members is a stack of what the open objects hold at registered paths, and slot says where in it a path may be.
	members []memberAt
	slot    []int32
}

type memberAt struct {
	path PathID
	text []byte
}

func (w *rewalk) value(path PathID, text []byte) {
	if !w.onTheWay[path] {
		return
	}
	n := w.paths.nodes.At(path)
	if n.plural {
		w.visit(path, text)
	}
	switch {
	case text[0] == '{' && n.keys != 0:
		w.object(n, text)
	case text[0] == '[' && (n.each != 0 || n.indexes > 0):
		w.array(n, text)
	}
}

func (w *rewalk) object(n *node, text []byte) {
	first := len(w.members)
	for m := range Members(text) {
		path := n.child(m.Name)
		switch at := int(w.slot[path]); {
		case path == 0:
		case at < len(w.members) && w.members[at].path == path:
			w.members[at].text = m.Value
		default:
			w.slot[path], w.members = int32(len(w.members)), append(w.members, memberAt{path, m.Value})
		}
	}
	for _, m := range w.members[first:] {
		w.value(m.path, m.text)
	}
	w.members = w.members[:first]
}

func (w *rewalk) array(n *node, text []byte) {
	for i, element := range Elements(text) {
		if n.each != 0 {
			w.value(n.each, element)
		}
		if n.indexes > 0 {
			w.key = strconv.AppendInt(w.key[:0], int64(i), 10)
			if path := n.child(w.key); path != 0 {
				w.value(path, element)
			}
		}
	}
}
