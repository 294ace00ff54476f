package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// Version is the format that this release writes: that byte, and then signed varints.
// Offsets are relative to Served and epochs to the entry before, so most entries take a few bytes.
const Version = 1

// ErrNewerFormat means that a later release wrote the record.
var ErrNewerFormat = errors.New("it was written by a newer release of eep-stream: upgrade this one")

var errDamaged = errors.New("the record is damaged")

// What an entry holds besides its epoch.
const (
	isUnstarted = 1 << iota
	isDormant
	hasBatch
	hasTrouble
	hasGaps
	isGone
)

// Encode returns the checkpoint's value.
func (c *Checkpoint) Encode() []byte {
	w := writer{bytes: append(make([]byte, 0, 64+6*len(c.Entries)), Version), texts: make(map[string]int64)}
	w.numbers(c.Generation, int64(c.Partition), c.Resets, c.StatusEnd, c.Served, int64(c.LeaderEpoch))
	w.ranges(c.Seen)
	w.numbers(int64(len(c.Entries)))
	var epoch int64
	for i := range c.Entries {
		e := &c.Entries[i]
		flags := e.flags()
		w.numbers(e.Epoch-epoch, flags)
		epoch = e.Epoch
		if flags&isUnstarted == 0 {
			w.numbers(e.Offset - c.Served)
		}
		if flags&(hasBatch|hasTrouble) != 0 {
			w.numbers(e.Revision)
		}
		if b := e.Batch; b != nil {
			w.numbers(b.Last-e.Offset, b.Weight, int64(b.Attempts), millis(b.Due))
		}
		if t := e.Trouble; t != nil {
			w.numbers(millis(t.Since), int64(t.Failures))
			w.text(t.Error)
		}
		if flags&hasGaps != 0 {
			w.ranges(e.Gaps)
		}
	}
	return w.bytes
}

func (e *Entry) flags() int64 {
	flagIf := func(holds bool, flag int64) int64 {
		if holds {
			return flag
		}
		return 0
	}
	return flagIf(e.Offset == Unstarted, isUnstarted) | flagIf(e.Dormant, isDormant) | flagIf(e.Batch != nil, hasBatch) |
		flagIf(e.Trouble != nil, hasTrouble) | flagIf(len(e.Gaps) > 0, hasGaps) | flagIf(e.Trouble != nil && e.Trouble.Gone, isGone)
}

// Decode reads a checkpoint's value.
func Decode(value []byte) (*Checkpoint, error) {
	if len(value) == 0 || value[0] == 0 {
		return nil, errDamaged
	}
	if value[0] > Version {
		return nil, fmt.Errorf("format version %d: %w", value[0], ErrNewerFormat)
	}
	r := reader{bytes: value[1:]}
	c := &Checkpoint{
		Generation: r.number(), Partition: int32(r.number()), Resets: r.number(),
		StatusEnd: r.number(), Served: r.number(), LeaderEpoch: int32(r.number()), Seen: r.ranges(),
	}
	var epoch int64
	for range r.count() {
		epoch += r.number()
		c.Entries = append(c.Entries, r.entry(epoch, c.Served))
	}
	if r.damaged || len(r.bytes) > 0 {
		return nil, errDamaged
	}
	return c, nil
}

func (r *reader) entry(epoch, served int64) Entry {
	flags := r.number()
	e := Entry{Epoch: epoch, Offset: Unstarted, Dormant: flags&isDormant != 0}
	if flags&isUnstarted == 0 {
		e.Offset = served + r.number()
	}
	if flags&(hasBatch|hasTrouble) != 0 {
		e.Revision = r.number()
	}
	if flags&hasBatch != 0 {
		e.Batch = &Batch{Last: e.Offset + r.number(), Weight: r.number(), Attempts: int(r.number()), Due: r.time()}
	}
	if flags&hasTrouble != 0 {
		e.Trouble = &Trouble{Since: r.time(), Failures: int(r.number()), Error: r.text(), Gone: flags&isGone != 0}
	}
	if flags&hasGaps != 0 {
		e.Gaps = r.ranges()
	}
	return e
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

type writer struct {
	bytes []byte
	texts map[string]int64
}

func (w *writer) numbers(ns ...int64) {
	for _, n := range ns {
		w.bytes = binary.AppendVarint(w.bytes, n)
	}
}

func (w *writer) ranges(rs []Range) {
	w.numbers(int64(len(rs)))
	for _, r := range rs {
		w.numbers(r.First, r.Last-r.First)
	}
}

// text writes a text's number, and the text itself only the first time: most lanes fail alike.
func (w *writer) text(s string) {
	n, known := w.texts[s]
	if known {
		w.numbers(n)
		return
	}
	n = int64(len(w.texts))
	w.texts[s] = n
	w.numbers(n, int64(len(s)))
	w.bytes = append(w.bytes, s...)
}

type reader struct {
	bytes   []byte
	texts   []string
	damaged bool
}

func (r *reader) fail() { r.bytes, r.damaged = nil, true }

func (r *reader) number() int64 {
	n, size := binary.Varint(r.bytes)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.bytes = r.bytes[size:]
	return n
}

// count reads the number of things that follow, each of at least one byte.
func (r *reader) count() int {
	n := r.number()
	if n < 0 || n > int64(len(r.bytes)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) time() time.Time {
	if ms := r.number(); ms != 0 {
		return time.UnixMilli(ms).UTC()
	}
	return time.Time{}
}

func (r *reader) ranges() []Range {
	var rs []Range
	for range r.count() {
		first := r.number()
		rs = append(rs, Range{first, first + r.number()})
	}
	return rs
}

func (r *reader) text() string {
	n := r.number()
	if n == int64(len(r.texts)) {
		size := r.count()
		r.texts, r.bytes = append(r.texts, string(r.bytes[:size])), r.bytes[size:]
	}
	if n < 0 || n >= int64(len(r.texts)) {
		r.fail()
		return ""
	}
	return r.texts[n]
}

// MaxBytes is the largest record that the checkpoints topic takes.
const MaxBytes = 16 << 20
