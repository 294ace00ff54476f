package shape

import (
	"cmp"
	"slices"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// A memo stops growing at this many entries, so that its memory does not grow with the envelope.
const mostRemembered = 1 << 14

// memo keeps what one shape has read at a *, where the scan of the envelope does not reach, for the shapes after it.
// A container is known by the address of its first byte.
type memo struct {
	// room is zero for a scan with one shape.
	room int

	found    map[*byte][]jsonscan.Value
	elements map[*byte][][]byte
	stars    map[*byte]span
	// The maps' slices are parts of these.
	allFound    []jsonscan.Value
	allElements [][]byte
}

type span struct{ start, end int }

func (m *memo) open() {
	if m.found == nil {
		m.found, m.elements, m.stars = map[*byte][]jsonscan.Value{}, map[*byte][][]byte{}, map[*byte]span{}
	}
	m.room = mostRemembered
}

func (m *memo) forget() {
	clear(m.found)
	clear(m.elements)
	clear(m.stars)
	clear(m.allElements)
	m.room, m.allFound, m.allElements = 0, m.allFound[:0], m.allElements[:0]
}

// scanObject scans a value at a * as a document of its own.
func (f *finder) scanObject(object []byte, level int) scanned {
	m := &f.memo
	if found, ok := m.found[&object[0]]; ok {
		return scanned{text: object, level: level, found: found, recalled: true}
	}
	doc, _ := f.scan(object, level)
	if found := f.scanners[level].Found(); len(found) < m.room {
		m.room -= len(found) + 1
		m.allFound = append(m.allFound, found...)
		found = m.allFound[len(m.allFound)-len(found):]
		slices.SortFunc(found, func(a, b jsonscan.Value) int { return cmp.Compare(a.Path, b.Path) })
		m.found[&object[0]] = found
	}
	return doc
}

// elementsOf returns none if the array is empty, or there is no room to remember it.
func (m *memo) elementsOf(array []byte) [][]byte {
	elements, ok := m.elements[&array[0]]
	if ok || m.room == 0 {
		return elements
	}
	m.room--
	first := len(m.allElements)
	for _, element := range jsonscan.Elements(array) {
		if m.room == 0 {
			return nil
		}
		m.room--
		m.allElements = append(m.allElements, element)
	}
	m.elements[&array[0]] = m.allElements[first:]
	return m.allElements[first:]
}

// starOf returns where an object has the value of the key *. It is zero if it has none.
func (m *memo) starOf(object []byte) span {
	star, ok := m.stars[&object[0]]
	if ok {
		return star
	}
	for member := range jsonscan.Members(object) {
		if string(member.Name) == "*" {
			star = span{member.End - len(member.Value), member.End}
		}
	}
	if m.room > 0 {
		m.room--
		m.stars[&object[0]] = star
	}
	return star
}
