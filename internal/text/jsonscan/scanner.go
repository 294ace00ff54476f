// Package jsonscan validates JSON strictly and, in the same pass, picks out the values at registered paths.
//
// Strictly means RFC 8259, in valid UTF-8, nested at most [MaxDepth] deep.
package jsonscan

import "strconv"

// MaxDepth is how many objects and arrays may be open at once.
const MaxDepth = 256

// Value is where a scan found a path.
type Value struct {
	// Path is zero if a later, repeated key has replaced a container of this value.
	Path PathID
	// parent is the index, among the values found, of the container.
	parent int32
	// next joins the values of a path in a ring, in which the first follows the last. It is zero for an only value.
	next int32
	// Start and End bound the value's JSON text.
	Start, End int
}

// Scanner makes the pass. Its zero value is ready to use, by one goroutine at a time.
// Many scanners may share one [Paths] while nobody changes it.
type Scanner struct {
	paths *Paths
	found []Value
	// place says where in found a path is. It is never cleared: a stale entry points past the end of
	// found or at another path, so a scan costs nothing for the paths that the document lacks.
	place    []int32
	repeated bool
	key      []byte
	escapes  bool
	// further counts the values of plural paths besides the first of each, up to one more than mostFurther.
	further int
	// reread counts the bytes of the elements that were read twice.
	reread int
	// twice lists the elements that recordSpots found both by an index and by a *.
	twice []Value
	// These are the buffers of the passes in assembly.
	ends  []uint16
	spots []spot
}

// Scan validates doc and records what it holds at each of paths. Of a repeated key the last counts.
func (s *Scanner) Scan(doc []byte, paths *Paths) *Fault {
	s.paths, s.repeated, s.further, s.reread = paths, false, 0, 0
	s.found = append(s.found[:0], Value{})
	if missing := paths.nodes.Cap() - len(s.place); missing > 0 {
		s.place = append(s.place, make([]int32, missing)...)
	}
	spots := s.vectorSpots(doc, &paths.sieve)
	if len(spots) == 0 {
		return s.scanBytes(doc)
	}
	if s.recordSpots(doc, spots); s.repeated {
		s.dropReplaced()
	}
	return nil
}

// scanBytes is the scan that needs no assembly.
func (s *Scanner) scanBytes(doc []byte) *Fault {
	s.escapes = true
	fault := finish(doc, s.value(doc, skipSpace(doc, 0), 0, 0))
	if fault != nil {
		s.found = s.found[:1]
	} else if s.repeated {
		s.dropReplaced()
	}
	return fault
}

// MayHaveEscapes is false only if no string of the last document has a backslash.
func (s *Scanner) MayHaveEscapes() bool { return s.escapes }

// Found lists what the last scan found, the containers on the way to a path included. A plural path is there
// once for each value. The slice is valid until the next scan.
func (s *Scanner) Found() []Value { return s.found[1:] }

// Find returns a path's index in [Scanner.Found], or -1 if the document lacks it.
func (s *Scanner) Find(path PathID) int {
	if at := int(s.place[path]); at < len(s.found) && s.found[at].Path == path {
		return at - 1
	}
	return -1
}

// At returns where the last scan found a path, or nil.
func (s *Scanner) At(path PathID) *Value {
	if at := int(s.place[path]); uint(at) < uint(len(s.found)) && s.found[at].Path == path {
		return &s.found[at]
	}
	return nil
}

// Check validates doc.
func Check(doc []byte) *Fault { return finish(doc, validate(doc)) }

// Valid reports whether [Check] would pass doc, without the cost of describing a fault.
func Valid(doc []byte) bool {
	end := validate(doc)
	return end >= 0 && skipSpace(doc, end) == len(doc)
}

func validate(doc []byte) int {
	if vectorValid(doc) {
		return len(doc)
	}
	var s Scanner
	return s.value(doc, skipSpace(doc, 0), 0, unnamed)
}

// named passes the value at doc[i], which is at the given path, and records it.
func (s *Scanner) named(doc []byte, i, depth int, path PathID, parent int32) int {
	var at int32
	if s.At(path) == nil {
		at = s.recordFirst(Value{Path: path, parent: parent})
	} else {
		at = s.recordAgain(path, parent)
	}
	end := s.value(doc, i, depth, at)
	s.found[at].Start, s.found[at].End = i, end
	return end
}

// recordFirst returns the place in found for the value of a path that has none yet. Callers choose between this and
// recordAgain themselves, as a function that did both would not be inlined.
func (s *Scanner) recordFirst(v Value) int32 {
	at := int32(len(s.found))
	s.place[v.Path], s.found = at, append(s.found, v)
	return at
}

// recordAgain returns the place in found for another value of a path.
func (s *Scanner) recordAgain(path PathID, parent int32) int32 {
	at := s.place[path]
	if s.found[at].parent != parent { // only behind a * has a path several containers
		return s.recordFurther(path, parent, at)
	}
	s.repeated = true
	return at
}

// childByEscapedKey returns the path that a key, as written between its quotes, leads to, or zero.
func (s *Scanner) childByEscapedKey(container int32, key []byte) PathID {
	s.key = AppendUnescaped(s.key[:0], key)
	return s.node(container).child(s.key)
}

func (s *Scanner) childByIndex(container int32, index int) PathID {
	s.key = strconv.AppendInt(s.key[:0], int64(index), 10)
	return s.node(container).child(s.key)
}

func (s *Scanner) node(at int32) *node { return s.paths.nodes.At(s.found[at].Path) }

// dropReplaced forgets what was found inside a container that a repeated key replaced later.
// Such a value starts before its container now does. Containers precede their contents in found.
func (s *Scanner) dropReplaced() {
	for i := 1; i < len(s.found); i++ {
		v := &s.found[i]
		if container := s.found[v.parent]; v.parent != 0 && (container.Path == 0 || v.Start < container.Start) {
			v.Path = 0
		}
	}
	if s.further > 0 {
		s.relink()
	}
}
