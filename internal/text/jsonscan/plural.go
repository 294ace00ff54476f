package jsonscan

import (
	"cmp"
	"iter"
	"strings"
)

// A path with this segment is plural: a document may have any number of values at it.
const eachSegment = "*"

// A scan records this many values of plural paths, besides the first of each. So its memory does not grow with
// the document. Where there are more, rewalk.go finds them again whenever they are asked for.
const mostFurther = 4096

// mostReread is how many bytes a scan reads again for elements that both an index and a * name. Each level of
// nested arrays may double them, so past this it records no more, as if there were too many values.
func mostReread(docBytes int) int { return docBytes + 64<<10 }

// IsPlural reports whether a path has the segment *.
func IsPlural(path string) bool {
	for segment := range strings.SplitSeq(path, ".") {
		if segment == eachSegment {
			return true
		}
	}
	return false
}

// Overflowed reports whether the last document had more at plural paths than a scan records.
// [Scanner.Found] then says nothing true of those paths, and each call of [Scanner.Each] reads the document again.
func (s *Scanner) Overflowed() bool { return s.further > mostFurther }

// Each yields the JSON of every value at a plural path of doc, which must be the document last scanned.
// They come in order, except from an element that an index names as well.
func (s *Scanner) Each(doc []byte, path PathID) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { s.each(doc, path, yield) }
}

func (s *Scanner) each(doc []byte, path PathID, yield func([]byte) bool) {
	if s.Overflowed() {
		s.rewalkPath(doc, path, yield)
		return
	}
	last := int32(s.Find(path) + 1)
	for at := last; at != 0; {
		at = cmp.Or(s.found[at].next, last)
		if v := &s.found[at]; !yield(doc[v.Start:v.End]) || at == last {
			return
		}
	}
}

// element passes the element at doc[i], and records it under its array's * and under its index, if that is a path.
// Only such an element is read twice.
func (s *Scanner) element(doc []byte, i, depth int, each, index PathID, parent int32) int {
	if index != 0 {
		end := s.named(doc, i, depth, index, parent)
		if end < 0 || s.Overflowed() {
			return end
		}
		if s.reread += end - i; s.reread > mostReread(len(doc)) {
			s.further = mostFurther + 1
			return end
		}
	}
	if s.Overflowed() {
		return s.value(doc, i, depth, unnamed)
	}
	at := s.recordElement(each, parent)
	end := s.value(doc, i, depth, at)
	s.found[at].Start, s.found[at].End = i, end
	return end
}

// recordElement returns the place in found for a value that replaces none.
func (s *Scanner) recordElement(path PathID, parent int32) int32 {
	if s.At(path) == nil {
		return s.recordFirst(Value{Path: path, parent: parent})
	}
	return s.recordFurther(path, parent, s.place[path])
}

// recordFurther returns a place for a value of a path whose last so far is at last.
func (s *Scanner) recordFurther(path PathID, parent, last int32) int32 {
	if s.further++; s.Overflowed() {
		return last
	}
	s.found = append(s.found, Value{Path: path, parent: parent})
	at := int32(len(s.found) - 1)
	s.link(last, at)
	return at
}

// link makes the value at the last of its path, in place of the one at last.
func (s *Scanner) link(last, at int32) {
	s.found[at].next, s.found[last].next = cmp.Or(s.found[last].next, last), at
	s.place[s.found[at].Path] = at
}

// relink joins the values of each path again, after some were dropped.
func (s *Scanner) relink() {
	for i := range s.found {
		s.found[i].next, s.place[s.found[i].Path] = 0, 0
	}
	for i, v := range s.found {
		switch last := s.place[v.Path]; {
		case v.Path == 0:
		case last == 0:
			s.place[v.Path] = int32(i)
		default:
			s.link(last, int32(i))
		}
	}
}
