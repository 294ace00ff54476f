package lane

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/webhook"
)

// Time is a moment in Unix nanoseconds: a third the size of a time.Time, of which there would be
// several for each event and each lane. Zero means none.
type Time int64

const longAgo Time = 1

// At converts t.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixNano())
}

// Time converts t back.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}

// Add returns the moment d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sooner returns the earlier of the two that are set.
func (t Time) Sooner(other Time) Time {
	if t == 0 || (other != 0 && other < t) {
		return other
	}
	return t
}

// Pool counts the memory of one part of a partition's buffer.
type Pool struct{ Used int64 }

const (
	eventOverhead = 128
	// A pointer in a slice that may have doubled.
	holdOverhead = 16
)

// Event is a selected event. It is held once, however many lanes wait to send it.
type Event struct {
	webhook.Event
	Read, Produced Time

	pool    *Pool
	holders int
}

// NewEvent copies the envelope and the id, so that a waiting event does not pin the fetch it came in.
// It is charged to the pool for as long as any lane holds it.
func NewEvent(offset int64, id, envelope []byte, produced, read Time, pool *Pool) *Event {
	own := append(append(make([]byte, 0, len(envelope)+len(id)), envelope...), id...)
	return &Event{
		Event: webhook.Event{Offset: offset, Envelope: own[:len(envelope):len(envelope)], ID: own[len(envelope):]},
		Read:  read, Produced: produced, pool: pool,
	}
}

func (e *Event) weight() int64 { return int64(len(e.Envelope)+len(e.ID)) + eventOverhead }

func (e *Event) hold() {
	if e.holders == 0 {
		e.pool.Used += e.weight()
	}
	e.holders++
	e.pool.Used += holdOverhead
}

func (e *Event) release() {
	e.holders--
	e.pool.Used -= holdOverhead
	if e.holders == 0 {
		e.pool.Used -= e.weight()
	}
}
