package filter

import (
	"cmp"
	"slices"
)

// A textSet finds which of many texts occur in some strings, and reads each string once. It is the automaton of
// Aho and Corasick. Texts are added first, then it is prepared, and then strings are searched.
type textSet struct {
	// states has one for each prefix of a text. The first is the empty one.
	states []textState
	next   map[textStep]int32
	// starts has a bit for each byte that a text starts with.
	starts [4]uint64
}

// A string is searched with these around it. UTF-8 has neither.
const (
	startMark = 0xfe
	endMark   = 0xff
)

type textStep struct{ from, by int32 }

type textState struct {
	textStep
	length int32
	// shorter is the state of the longest proper suffix that has one.
	shorter int32
	found   bool
}

// add returns how many states are new.
func (t *textSet) add(text []byte) int {
	before := len(t.states)
	if before == 0 {
		t.states, t.next = []textState{{}}, make(map[textStep]int32)
	}
	if len(text) > 0 {
		t.starts[text[0]/64] |= 1 << (text[0] % 64)
	}
	var at int32
	for i, c := range text {
		step := textStep{at, int32(c)}
		if at = t.next[step]; at == 0 {
			at = int32(len(t.states))
			t.states, t.next[step] = append(t.states, textState{textStep: step, length: int32(i + 1)}), at
		}
	}
	return len(t.states) - before
}

func (t *textSet) prepare() {
	order := make([]int32, len(t.states))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(t.states[a].length, t.states[b].length) })
	for _, at := range order {
		if s := &t.states[at]; s.length > 1 {
			s.shorter = t.step(t.states[s.from].shorter, byte(s.by))
		}
	}
}

func (t *textSet) step(at int32, c byte) int32 {
	for ; at != 0; at = t.states[at].shorter {
		if next := t.next[textStep{at, int32(c)}]; next != 0 {
			return next
		}
	}
	if t.starts[c/64]&(1<<(c%64)) == 0 {
		return 0
	}
	return t.next[textStep{0, int32(c)}]
}

func (t *textSet) search(text []byte) {
	if len(t.states) == 0 {
		return
	}
	at := t.visit(0, startMark)
	for _, c := range text {
		at = t.visit(at, c)
	}
	t.visit(at, endMark)
}

// visit takes a step, and notes the texts that end there.
func (t *textSet) visit(at int32, c byte) int32 {
	at = t.step(at, c)
	for s := &t.states[at]; !s.found; s = &t.states[s.shorter] {
		s.found = true
	}
	return at
}

// found is for a text that was added.
func (t *textSet) found(text []byte) bool {
	var at int32
	for _, c := range text {
		at = t.next[textStep{at, int32(c)}]
	}
	return t.states[at].found
}
