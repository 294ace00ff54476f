package checkpoint

import (
	"encoding/binary"
	"errors"

	"github.com/eep-stream/eep-stream/internal/state/format"
)

// A checkpoint's value is a version byte and then signed varints. Offsets are relative to Served and
// epochs to the entry before, so most entries take a few bytes.
//
// If the version byte has the hasSections bit, named sections follow the entries: that is where a later
// release adds to the format. The first release refuses that bit as a later version, so it may be
// set only for a feature that is in use.
const hasSections = 0x80

// MaxBytes is the largest record that the checkpoints topic takes.
const MaxBytes = 16 << 20

var errDamaged = errors.New("the record is damaged")

// What an entry holds besides its epoch.
const (
	isUnstarted = 1 << iota
	isDormant
	hasBatch
	hasTrouble
	hasGaps
	isGone
	knownFlags = 1<<iota - 1
)

// Encode returns the checkpoint's value.
func (c *Checkpoint) Encode() []byte {
	count := len(c.Entries) + len(c.Parked)
	w := writer{bytes: append(make([]byte, 0, 64+6*count), format.Version), texts: make(map[string]int64), served: c.Served}
	w.numbers(c.Generation, int64(c.Partition), c.Resets, c.StatusEnd, c.Served, int64(c.LeaderEpoch))
	w.ranges(c.Seen)
	w.numbers(int64(count))
	parked := c.Parked
	for i := range c.Entries {
		before, _ := FindParked(parked, c.Entries[i].Epoch)
		w.parked(parked[:before])
		w.entry(&c.Entries[i])
		parked = parked[before:]
	}
	w.parked(parked)
	return w.bytes
}

// parked writes what entry would. There may be very many, and most have only an offset.
func (w *writer) parked(list []Parked) {
	const justDormant = isDormant << 1 // as a signed varint
	for i := range list {
		p := &list[i]
		if p.Trouble != nil || p.Stopped {
			e := p.Entry()
			w.entry(&e)
			continue
		}
		w.bytes = binary.AppendVarint(append(binary.AppendVarint(w.bytes, p.Epoch-w.epoch), justDormant), p.Offset-w.served)
		w.epoch = p.Epoch
	}
}

func (w *writer) entry(e *Entry) {
	flags := e.flags()
	w.numbers(e.Epoch-w.epoch, flags)
	w.epoch = e.Epoch
	if flags&isUnstarted == 0 {
		w.numbers(e.Offset - w.served)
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
	return decode(value, func(_, _ int64) bool { return true })
}

// DecodeReports is Decode, but keeps only the entries that have trouble or gaps.
func DecodeReports(value []byte) (*Checkpoint, error) {
	return decode(value, func(_, flags int64) bool { return flags&(hasTrouble|hasGaps) != 0 })
}

// DecodeEpoch is Decode, but keeps no entry except that of the epoch.
func DecodeEpoch(value []byte, wanted int64) (*Checkpoint, error) {
	return decode(value, func(epoch, _ int64) bool { return epoch == wanted })
}

func decode(value []byte, keep func(epoch, flags int64) bool) (*Checkpoint, error) {
	if len(value) == 0 || value[0]&^hasSections == 0 {
		return nil, errDamaged
	}
	if err := format.Check(int(value[0]&^hasSections), nil); err != nil {
		return nil, err
	}
	r := reader{bytes: value[1:]}
	c := &Checkpoint{
		Generation: r.number(), Partition: int32(r.number()), Resets: r.number(),
		StatusEnd: r.number(), Served: r.number(), LeaderEpoch: int32(r.number()), Seen: r.ranges(),
	}
	var epoch int64
	for range r.count() {
		epoch += r.number()
		switch flags := r.number(); {
		case keep(epoch, flags):
			c.Entries = append(c.Entries, r.entry(epoch, flags, c.Served))
		case flags&^isDormant == 0:
			r.number()
		default:
			r.entry(epoch, flags, c.Served)
		}
	}
	if value[0]&hasSections != 0 {
		if err := r.skipSections(); err != nil {
			return nil, err
		}
	}
	if r.damaged || len(r.bytes) > 0 {
		return nil, errDamaged
	}
	return c, nil
}

// skipSections reads a count, and for each section its name, whether it is needed, and its content.
// Version 1 defines no section, so one that is needed is refused.
func (r *reader) skipSections() error {
	for range r.count() {
		name, needed := r.sized(), r.number() != 0
		if r.sized(); needed && !r.damaged {
			return format.Needs(string(name))
		}
	}
	return nil
}

func (r *reader) entry(epoch, flags, served int64) Entry {
	// What follows an unknown flag cannot be parsed. Additions belong in a section.
	if flags&^knownFlags != 0 {
		r.fail()
	}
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
