// Package activity is the stored form of the counts that processors write for plots and rankings, and the view of
// the last hour that readers build from them. Nothing rests on the counts, so a record that is lost or unreadable is skipped.
package activity

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/format"
	"github.com/eep-stream/eep-stream/internal/state/varint"
)

const (
	// A report is split into records of about this size.
	recordBytes = 256 << 10
	replyUnit   = 100 * time.Microsecond
	// No number is larger, so that sums cannot overflow.
	largest = 1 << 42
)

// Counts is what happened in some span of time.
type Counts struct {
	// Events were acknowledged. Failures are those of the Requests that had no 2xx.
	Events, Requests, Failures int64
	// Reply is the time that the requests took together.
	Reply time.Duration
	// Delay is the greatest age of an event, when it was acknowledged or found still owed.
	Delay time.Duration
}

// Add takes in the counts of another span or subscription.
func (c *Counts) Add(more Counts) {
	c.Events, c.Requests, c.Failures = c.Events+more.Events, c.Requests+more.Requests, c.Failures+more.Failures
	c.Reply, c.Delay = c.Reply+more.Reply, max(c.Delay, more.Delay)
}

// Subscription tells a subscription from an earlier one of its id.
type Subscription struct {
	ID string
	// Life is what table.Entry.Life gives.
	Life int64
}

// Access is whose a subscription was and what it could receive, when something was counted.
type Access struct {
	Owner string
	outbound.Grant
}

// Entry is one subscription's part of a report.
type Entry struct {
	Subscription
	Access Access
	Counts
	// Owed is the age of the oldest event that the processor has found owed, or zero.
	Owed time.Duration
}

// Report is what one processor has counted since its last.
type Report struct {
	// Run is random, and tells this run of the processor from any other.
	Run uint64
	// Since is when the counting began. Each entry's Owed holds until Expires, or the run's next entry for it.
	Since, Expires time.Time
	Entries        []Entry
}

// Encoder writes a report entry by entry, as the values of one or more records.
//
// A value is a version byte, the run in 8 bytes, Since and Expires in Unix seconds, and the entries. Each entry follows its
// length, so a later release can append to it. Numbers are varints. An Access is a number, and is spelt out at its first use.
type Encoder struct {
	header   []byte
	values   [][]byte
	accesses map[Access]int
	entry    []byte
}

// NewEncoder begins a report.
func NewEncoder(run uint64, since, expires time.Time) *Encoder {
	header := binary.BigEndian.AppendUint64([]byte{format.Version}, run)
	return &Encoder{header: appendNumbers(header, since.Unix(), expires.Unix())}
}

// Add appends an entry.
func (e *Encoder) Add(entry Entry) {
	if len(e.values) == 0 || len(e.values[len(e.values)-1]) >= recordBytes {
		e.values, e.accesses = append(e.values, append([]byte(nil), e.header...)), make(map[Access]int)
	}
	b := binary.AppendVarint(appendText(e.entry[:0], entry.ID), entry.Life)
	if number, known := e.accesses[entry.Access]; known {
		b = appendNumbers(b, int64(number))
	} else {
		a := entry.Access
		b = appendNumbers(b, int64(len(e.accesses)))
		b = appendText(appendText(appendText(appendText(b, a.Owner), a.Source), a.Tier), a.Scope)
		e.accesses[a] = len(e.accesses)
	}
	e.entry = appendNumbers(b, entry.Events, entry.Requests, entry.Failures,
		int64(entry.Reply/replyUnit), entry.Delay.Milliseconds(), entry.Owed.Milliseconds())
	last := &e.values[len(e.values)-1]
	*last = append(appendNumbers(*last, int64(len(e.entry))), e.entry...)
}

// Values returns none for a report without entries.
func (e *Encoder) Values() [][]byte { return e.values }

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(min(max(n, 0), largest)))
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(appendNumbers(b, int64(len(text))), text...)
}

var errMalformed = errors.New("it is not a report of activity")

// Decode reads one record's value, and keeps none of its bytes.
func Decode(value []byte) (Report, error) {
	const fixedBytes = 1 + 8
	if len(value) < fixedBytes || value[0] == 0 {
		return Report{}, errMalformed
	} else if value[0] > format.Version {
		return Report{}, fmt.Errorf("format version %d: %w", value[0], format.ErrNewer)
	}
	in := readerOf(value[fixedBytes:])
	r := Report{Run: binary.BigEndian.Uint64(value[1:]), Since: time.Unix(in.number(), 0), Expires: time.Unix(in.number(), 0)}
	r.Entries = slices.Grow(r.Entries, in.entriesLeft())
	var accesses []Access
	for len(in.Rest) > 0 && !in.Failed {
		part := readerOf(in.bytes())
		e := Entry{Subscription: Subscription{ID: part.text(), Life: part.Signed()}}
		number := part.number()
		if number == int64(len(accesses)) {
			accesses = append(accesses, Access{part.text(), outbound.Grant{Source: part.text(), Tier: part.text(), Scope: part.text()}})
		}
		e.Events, e.Requests, e.Failures = part.number(), part.number(), part.number()
		e.Reply, e.Delay, e.Owed = part.duration(replyUnit), part.duration(time.Millisecond), part.duration(time.Millisecond)
		if part.Failed || number >= int64(len(accesses)) {
			return Report{}, errMalformed
		}
		e.Access = accesses[number]
		r.Entries = append(r.Entries, e)
	}
	if in.Failed {
		return Report{}, errMalformed
	}
	return r, nil
}

type reader struct{ varint.Reader }

func readerOf(b []byte) reader { return reader{varint.Reader{Rest: b}} }

func (r *reader) number() int64 { return r.UpTo(largest) }

func (r *reader) duration(unit time.Duration) time.Duration { return time.Duration(r.number()) * unit }

func (r *reader) bytes() []byte { return r.Take(r.number()) }

// entriesLeft lets a report be allocated once: growing it would cost more than all the decoding.
func (r *reader) entriesLeft() (count int) {
	const leastEntryBytes = 9
	for ahead := *r; len(ahead.bytes()) >= leastEntryBytes; {
		count++
	}
	return count
}

func (r *reader) text() string { return string(r.bytes()) }
