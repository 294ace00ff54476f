package store

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

const (
	// A record weighs its bytes and this much more.
	recordWeight = 256
	// The reader itself parses records up to this weight, which takes some tens of milliseconds.
	lightWeight = 1 << 20
	// Parcels are large because each takes the table's lock, for which a busy processor makes it wait.
	parcelWeight = 4 << 20
	// With this many waiting, the reader waits too.
	mostParcels = 64
)

// backlog keeps the table fresh through a flood of subscription records, which can be read far faster than parsed.
// The reader then has the table only note them, and leaves the parsing to another goroutine.
type backlog struct {
	table   *table.Table
	parcels chan parcel
	// unapplied counts the parcels that are queued or being parsed.
	unapplied atomic.Int32
	// behind is locked while the reader is short of the topic's end. Parsing waits meanwhile, because it and the
	// registrar's answers would take CPU from the reader, for which every subscription is waiting.
	behind sync.Mutex

	// The rest is the reader's.
	filling parcel
	// parsed weighs what the reader has parsed itself since it was last at the topic's end.
	parsed           int
	loaded, isBehind bool
}

type parcel struct {
	records []event.Record
	weight  int
	// end is the offset below which everything is applied once this parcel is.
	end int64
}

func newBacklog(t *table.Table) *backlog {
	return &backlog{table: t, parcels: make(chan parcel, mostParcels)}
}

func weigh(records ...event.Record) (weight int) {
	for i := range records {
		weight += recordWeight + len(records[i].Key) + len(records[i].Value)
	}
	return weight
}

func (b *backlog) empty() bool { return len(b.filling.records) == 0 && b.unapplied.Load() == 0 }

func (b *backlog) setBehind(behind bool) {
	if behind && !b.isBehind {
		b.behind.Lock()
	} else if !behind && b.isBehind {
		b.behind.Unlock()
	}
	b.isBehind = behind
}

func (b *backlog) awaitReader() {
	b.behind.Lock()
	defer b.behind.Unlock()
}

// take takes the next records, and keeps none of their bytes. A few are applied at once, which spares their subscriptions
// a stop. So is everything while the table is being loaded, as nothing is delivered before that anyway.
func (b *backlog) take(ctx context.Context, records []event.Record) error {
	if b.parsed += weigh(records...); !b.loaded || b.parsed <= lightWeight && b.empty() {
		b.table.ApplyRecords(records, time.Now())
		return nil
	}
	b.setBehind(true)
	for _, r := range records {
		p := &b.filling
		p.records = append(p.records, event.Record{Offset: r.Offset, Time: r.Time, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		if p.weight += weigh(r); p.weight >= parcelWeight {
			if err := b.send(ctx, r.Offset+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// reached says that every record below end has been taken, and that this was the topic's end at seenAtEnd, unless that is zero.
func (b *backlog) reached(ctx context.Context, end int64, seenAtEnd time.Time) error {
	var err error
	if b.empty() {
		b.table.SubscriptionsApplied(end, seenAtEnd)
	} else if err = b.send(ctx, end); err == nil && !seenAtEnd.IsZero() {
		b.table.SubscriptionsNoted(seenAtEnd)
	}
	if !seenAtEnd.IsZero() {
		b.loaded, b.parsed = true, 0
		b.setBehind(false)
	}
	return err
}

func (b *backlog) send(ctx context.Context, end int64) error {
	p := b.filling
	p.end, b.filling = end, parcel{}
	if len(p.records) > 0 {
		b.table.NoteRecords(p.records)
	}
	if b.unapplied.Add(1) > mostParcels {
		b.setBehind(false)
	}
	select {
	case b.parcels <- p:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// parse applies the parcels until ctx ends.
func (b *backlog) parse(ctx context.Context) error {
	for {
		select {
		case p := <-b.parcels:
			b.awaitReader()
			b.table.ApplyRecords(p.records, time.Now())
			b.table.SubscriptionsApplied(p.end, time.Time{})
			b.unapplied.Add(-1)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
