package partition

import (
	"cmp"
	"slices"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// cursor is the head, or a place behind it that some lanes are waiting to read from.
type cursor struct {
	lane.Cursor
	// members is not kept for the head, which serves every subscription that has no other place.
	members laneSet
	// movedAt is when it was made or last read for.
	movedAt lane.Time
}

// selectors yields those of the members that can take events.
func (c *cursor) selectors(yield func(*filter.Selector) bool) {
	for _, l := range c.members.lanes {
		// A lane that has just left the index stays a member until it is settled.
		if l.Cursor() != nil && !yield(l.Route().Selector()) {
			return
		}
	}
}

// appendFewEpochs appends those of the members, unless listing them would add much to the cost of a step.
func (c *cursor) appendFewEpochs(epochs []int64) []int64 {
	if len(c.members.lanes) > stepRecords {
		return epochs
	}
	for _, l := range c.members.lanes {
		if l.Cursor() != nil {
			epochs = append(epochs, l.Route().Epoch)
		}
	}
	return epochs
}

// catchUp is the cursors behind the head, in order. One that reaches the next takes over its lanes,
// which is how lanes that recover together come to share one reading of the log.
type catchUp struct {
	cursors []*cursor
	turn    int
	// step, if set, takes the place of stepRecords.
	step int
}

// SetCatchUpStep bounds how many records one ReadBehind takes.
func (m *Machine) SetCatchUpStep(records int) { m.catchUp.step = records }

func (u *catchUp) search(offset int64) (int, bool) {
	return slices.BinarySearchFunc(u.cursors, offset, func(c *cursor, offset int64) int { return cmp.Compare(c.Next, offset) })
}

// cursorAt returns the cursor that serves the offset next.
func (m *Machine) cursorAt(offset int64, now lane.Time) *cursor {
	if offset >= m.head.Next {
		return &m.head
	}
	at, found := m.catchUp.search(offset)
	if !found {
		c := &cursor{Cursor: lane.Cursor{Next: offset}, movedAt: now}
		c.members.index = func(l *trackedLane) *int32 { return &l.cursorAt }
		m.catchUp.cursors = slices.Insert(m.catchUp.cursors, at, c)
	}
	return m.catchUp.cursors[at]
}

// list makes the lane a member of c, or of no cursor, and drops a cursor that this leaves empty.
func (m *Machine) list(l *trackedLane, c *cursor) {
	old := l.listed
	if old == c {
		return
	}
	if old != nil && old != &m.head {
		old.members.put(l, false)
		if len(old.members.lanes) == 0 {
			at, _ := m.catchUp.search(old.Next)
			m.catchUp.cursors = slices.Delete(m.catchUp.cursors, at, at+1)
		}
	}
	if l.listed = c; c != nil && c != &m.head {
		c.members.put(l, true)
	}
}

// advance moves the cursor at that index to the offset, which is not past the next cursor or the
// head, and joins it with whichever it reaches.
func (m *Machine) advance(at int, offset int64) {
	cursors := m.catchUp.cursors
	c := cursors[at]
	c.Next = offset
	into := &m.head
	if at+1 < len(cursors) {
		into = cursors[at+1]
	}
	if offset < into.Next {
		return
	}
	if into != &m.head && len(c.members.lanes) > len(into.members.lanes) {
		c, into = into, c
		cursors[at+1] = into
	}
	m.catchUp.cursors = slices.Delete(cursors, at, at+1)
	for _, l := range c.members.lanes {
		l.listed, l.cursorAt = nil, 0
		if l.Cursor() != nil {
			l.Attach(&into.Cursor)
			m.list(l, into)
		}
		if into == &m.head {
			m.touch(l)
		}
	}
}

// limit is how far the cursor at that index can go before it joins another.
func (m *Machine) limit(at int) int64 {
	if at+1 < len(m.catchUp.cursors) {
		return m.catchUp.cursors[at+1].Next
	}
	return m.head.Next
}

// NextRead returns the offset that the catch-up reader should fetch next, if any.
//
// Every other turn goes to the lowest cursor, which gathers up all the rest as it goes, so the log
// is read at most about twice however the lanes are spread. The other turns see to it that a lane
// just behind the head, or one in between, does not wait for a replay of the whole log.
func (m *Machine) NextRead() (int64, bool) {
	u := &m.catchUp
	if len(u.cursors) == 0 || m.draining {
		return 0, false
	}
	u.turn++
	switch u.turn % 4 {
	case 2:
		return u.cursors[len(u.cursors)-1].Next, true
	case 0:
		return slices.MinFunc(u.cursors, func(a, b *cursor) int { return cmp.Compare(a.movedAt, b.movedAt) }).Next, true
	}
	return u.cursors[0].Next, true
}

// NeedsRead reports whether any lane waits for an offset from from up to next.
func (m *Machine) NeedsRead(from, next int64) bool {
	at, _ := m.catchUp.search(from)
	return at < len(m.catchUp.cursors) && m.catchUp.cursors[at].Next < next
}
