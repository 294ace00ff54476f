package filter

import (
	"bytes"
	"index/suffixarray"
	"slices"
)

// A textSet finds which of many prefix, suffix and contains checks hold for one of some strings. It indexes the
// strings and not the operands, which may be far longer in all, and would have to be indexed again for each event.
type textSet struct {
	missing []check
	// found has the address of each check that holds.
	found map[*byte]bool
	// batch has the strings that are yet to be searched, each between marks.
	batch []byte
	// extra is how far a batch goes beyond leastBatch, so that looking the checks up costs no more than indexing it.
	extra int
	// marked holds the operand last given a mark.
	marked []byte
}

// UTF-8 has neither of these.
const (
	startMark = 0xfe
	endMark   = 0xff
)

const (
	leastBatch = 32 << 10
	// Indexing a string costs about as much as searching it this many times.
	fewTexts = 32
)

// add must come before any string. It returns by how much the set has grown, in the units of surveySize.
func (t *textSet) add(c check) int {
	size := 1 + c.size()/256
	t.missing, t.extra = append(t.missing, c), t.extra+8*size
	return size
}

func (t *textSet) see(text []byte) {
	if len(t.missing) == 0 {
		return
	}
	t.batch = append(append(append(t.batch, startMark), text...), endMark)
	if len(t.batch) >= leastBatch+t.extra {
		t.flush()
	}
}

// flush must follow the last string.
func (t *textSet) flush() {
	if len(t.batch) > 0 {
		t.search(t.batch)
		t.batch = t.batch[:0]
	}
}

// search takes a batch or, if every check is a contains, a bare string.
func (t *textSet) search(text []byte) {
	if t.found == nil {
		t.found = make(map[*byte]bool)
	}
	few := len(t.missing) <= fewTexts
	var index *suffixarray.Index
	t.missing = slices.DeleteFunc(t.missing, func(c check) (found bool) {
		if wanted := t.wanted(c); len(wanted) == 0 || few && len(wanted) <= maxContainsBytes {
			found = bytes.Contains(text, wanted)
		} else {
			if index == nil {
				index = suffixarray.New(text)
			}
			found = len(index.Lookup(wanted, 1)) > 0
		}
		if found {
			t.found[&c[0]] = true
		}
		return found
	})
}

// wanted returns what a batch has if the check holds. It is valid until the next call.
func (t *textSet) wanted(c check) []byte {
	switch text := c.operand(0).bytes; c.op() {
	case opPrefix:
		t.marked = append(append(t.marked[:0], startMark), text...)
	case opSuffix:
		t.marked = append(append(t.marked[:0], text...), endMark)
	default:
		return text
	}
	return t.marked
}

func (t *textSet) holds(c check) bool { return t.found[&c[0]] }
