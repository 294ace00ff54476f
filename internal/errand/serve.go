package errand

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

const followWait = 5 * time.Second

var errWithdrawn = errors.New("the request was withdrawn")

// Courier carries out errands with one processor's table, guard and delivery log.
type Courier struct {
	KafkaOptions []kgo.Opt
	Names        topics.Names
	Table        *table.Table
	Client       *webhook.Client
	Attempts     *deliverylog.Writer
	Logger       *slog.Logger
	// WrapEvents is the processor's setting: a dead letter holds the record, not its envelope.
	WrapEvents bool
}

// Serve carries out the open errands and each new one, until ctx ends or waiting cannot help.
// What is unfinished then stays for the next courier.
func (c Courier) Serve(ctx context.Context) error {
	kafka, err := kgo.NewClient(append(slices.Clip(c.KafkaOptions), kgo.ProducerLinger(0), kgo.AllowIdempotentProduceCancellation())...)
	if err != nil {
		return fmt.Errorf("making the Kafka client for tests and redrives: %w", err)
	}
	defer kafka.Close()
	tail, err := logio.NewTail(c.KafkaOptions, c.Names.Checkpoints, c.Logger)
	if err != nil {
		return err
	}
	defer tail.Close()

	b := &board{courier: c, kafka: kafka, open: make(map[string]*trip), last: make(map[queue]*trip)}
	defer b.trips.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := b.load(ctx, tail); err != nil {
		return err
	}
	for {
		if _, err := tail.Read(ctx, followWait, func(records []event.Record) error { b.follow(ctx, records); return nil }); err != nil {
			return err
		}
	}
}

// board holds the open errands. Only Serve's goroutine uses it.
type board struct {
	courier Courier
	kafka   *kgo.Client
	trips   sync.WaitGroup
	open    map[string]*trip
	// last is the newest trip of each queue.
	last map[queue]*trip
}

// A queue's errands go one at a time, so that requests cannot flood a subscriber. Queues do not wait for each other.
type queue struct{ kind, subscription string }

func (b *board) load(ctx context.Context, tail *logio.Tail) error {
	open := make(map[string]Errand)
	_, err := tail.ReadToEnd(ctx, 0, func(records []event.Record) error {
		for i := range records {
			if id, isErrand := idOf(&records[i]); isErrand && len(records[i].Value) == 0 {
				delete(open, id)
			} else if e, ok := b.read(&records[i]); ok {
				open[id] = e
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range slices.SortedFunc(maps.Values(open), func(a, b Errand) int { return a.RequestedAt.Compare(b.RequestedAt) }) {
		b.start(ctx, e)
	}
	return nil
}

func (b *board) follow(ctx context.Context, records []event.Record) {
	for i := range records {
		if id, isErrand := idOf(&records[i]); isErrand && len(records[i].Value) == 0 {
			b.close(id)
		} else if e, ok := b.read(&records[i]); ok && !e.Taken && b.open[id] == nil {
			b.start(ctx, e)
		}
	}
}

func (b *board) read(r *event.Record) (Errand, bool) {
	if _, isErrand := idOf(r); !isErrand {
		return Errand{}, false
	}
	e, err := decode(r)
	if err != nil {
		b.courier.Logger.Warn("ignoring a request", "error", err)
	}
	return e, err == nil
}

func (b *board) start(serving context.Context, e Errand) {
	ctx, withdraw := context.WithCancelCause(serving)
	t := &trip{
		Courier: b.courier, kafka: b.kafka, errand: e,
		queue: queue{e.Kind, e.Subscription}, withdraw: withdraw, done: make(chan struct{}),
	}
	var turn <-chan struct{}
	if before := b.last[t.queue]; before != nil {
		turn = before.done
	}
	b.open[e.ID], b.last[t.queue] = t, t
	b.trips.Go(func() {
		defer close(t.done)
		if turn != nil {
			<-turn
		}
		t.run(ctx)
	})
}

func (b *board) close(id string) {
	t := b.open[id]
	if t == nil {
		return
	}
	t.withdraw(errWithdrawn)
	delete(b.open, id)
	if b.last[t.queue] == t {
		delete(b.last, t.queue)
	}
}
