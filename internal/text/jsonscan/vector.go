package jsonscan

import (
	"bytes"
	"math"
	"sync"
	"unicode/utf8"
)

// Where the CPU has vector instructions, a scan is two passes in assembly. The first finds where each string ends.
// The second checks the grammar between the strings, and lists the spots that may be at a registered path.
//
// They only ever accept. Any other document goes to grammar.go, which alone finds and describes faults.

const (
	// The first pass reads whole blocks, and writes positions in 16 bits, which also bounds a scanner's memory.
	shortestVector, longestVector = 64, math.MaxUint16
	mostSpots                     = 2048
)

// oddities are what findEnds met besides plain ASCII.
type oddities uint64

const (
	escapes = 1 << iota
	beyondASCII
	// brokenString is one that has a control character, or no end.
	brokenString
)

// spot is a member of an object, or an element of an array.
type spot struct {
	// start and keyEnd are the positions of a member's two quotes. An element has its own start, and a keyEnd of zero.
	start, keyEnd uint16
	// container is the byte offset, among the spots, of an earlier one.
	container uint16
	// end is the position after the value.
	end uint16
	// path is zero unless the sieve knows it.
	path PathID

	// These two are for recordSpots: the spot's place in Scanner.found, and how many of its elements have been passed.
	at       int16
	elements uint16
}

const (
	spotSize = 16
	// Spot 0 takes the writes for values that have no spot, and spot 1 is the document.
	documentSpot = 1
)

// findEnds writes up to this many past the last end.
const spareEnds = 4

func roomForEnds(docBytes int) int { return docBytes/2 + spareEnds }

// forVectors returns doc without the white space at its end, or nil if the assembly cannot take it.
func forVectors(doc []byte) []byte {
	for len(doc) > 0 && skipSpace(doc, len(doc)-1) == len(doc) {
		doc = doc[:len(doc)-1]
	}
	if !hasVectors || len(doc) < shortestVector || len(doc) > longestVector || doc[len(doc)-1] != '}' && doc[len(doc)-1] != ']' {
		return nil
	}
	return doc
}

// vectorSpots returns the spots of a valid document, or none if it cannot vouch for it.
func (s *Scanner) vectorSpots(doc []byte, sieve *sieve) []spot {
	if doc = forVectors(doc); doc == nil {
		return nil
	}
	if len(s.ends) < roomForEnds(len(doc)) {
		room := min(2*len(doc), longestVector)
		s.ends, s.spots = make([]uint16, roomForEnds(room)), make([]spot, min(room/2, mostSpots))
	}
	met := findEnds(doc, s.ends)
	if met != 0 && !met.harmlessIn(doc) {
		return nil
	}
	s.escapes, s.spots[documentSpot] = met&escapes != 0, spot{path: documentPath}
	return s.spots[:outline(doc, s.ends, s.spots, sieve, met)]
}

// endBuffers serves the long documents that are validated without a scanner.
var endBuffers = sync.Pool{New: func() any { return new([longestVector/2 + spareEnds]uint16) }}

// vectorValid is true only of a valid document.
func vectorValid(doc []byte) bool {
	if doc = forVectors(doc); doc == nil {
		return false
	}
	var few [1024]uint16
	ends := few[:]
	if len(ends) < roomForEnds(len(doc)) {
		many := endBuffers.Get().(*[longestVector/2 + spareEnds]uint16)
		defer endBuffers.Put(many)
		ends = many[:]
	}
	var spots [documentSpot + 1]spot
	met := findEnds(doc, ends)
	return met.harmlessIn(doc) && outline(doc, ends, spots[:], nil, met) > 0
}

func (met oddities) harmlessIn(doc []byte) bool {
	return met&brokenString == 0 && (met&beyondASCII == 0 || utf8.Valid(doc)) && (met&escapes == 0 || validEscapes(doc))
}

func validEscapes(text []byte) bool {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return true
		}
		_, size := decodeEscape(text[at:])
		if size == 0 {
			return false
		}
		text = text[at+size:]
	}
}

// recordSpots records those of the spots that are at a registered path.
func (s *Scanner) recordSpots(doc []byte, spots []spot) {
	for i := documentSpot + 1; i < len(spots); i++ {
		p := &spots[i]
		container := &spots[p.container/spotSize]
		if p.path == 0 {
			if container.path == 0 {
				continue
			}
			if p.path = s.pathOf(doc, p, container); p.keyEnd == 0 && s.recordElementSpot(p, container) || p.path == 0 {
				continue
			}
		}
		start := int(p.start)
		if p.keyEnd != 0 {
			for start = int(p.keyEnd) + len(`":`); doc[start] <= ' ' || doc[start] == ':'; {
				start++
			}
		}
		var at int32
		if s.At(p.path) == nil {
			at = s.recordFirst(Value{Path: p.path, parent: int32(container.at), Start: start, End: int(p.end)})
		} else {
			at = s.recordAgain(p.path, int32(container.at))
			s.found[at].Start, s.found[at].End = start, int(p.end)
		}
		p.at, p.elements = int16(at), 0
	}
	// A spot leads to one path, so what these hold is left to grammar.go.
	for _, v := range s.twice {
		s.element(doc, v.Start, 0, v.Path, 0, v.parent)
	}
	s.twice = s.twice[:0]
}

// recordElementSpot records an element under its array's *, unless there is none or an index names the element too.
func (s *Scanner) recordElementSpot(p, container *spot) (recorded bool) {
	parent := int32(container.at)
	each := s.node(parent).each
	if each == 0 {
		return false
	}
	if p.path != 0 {
		s.twice = append(s.twice, Value{Path: each, parent: parent, Start: int(p.start)})
		return false
	}
	at := s.recordElement(each, parent)
	s.found[at].Start, s.found[at].End = int(p.start), int(p.end)
	p.path, p.at, p.elements = each, int16(at), 0
	return true
}

// pathOf returns the path of a spot that the sieve did not know, or zero.
func (s *Scanner) pathOf(doc []byte, p, container *spot) PathID {
	at := int32(container.at)
	switch {
	case p.keyEnd == 0 && s.node(at).indexes == 0:
		return 0
	case p.keyEnd == 0:
		container.elements++
		return s.childByIndex(at, int(container.elements)-1)
	}
	key := doc[p.start+1 : p.keyEnd]
	if s.escapes && bytes.IndexByte(key, '\\') >= 0 {
		return s.childByEscapedKey(at, key)
	}
	return s.node(at).child(key)
}
