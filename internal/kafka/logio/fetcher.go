package logio

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// LeastBudget is the floor of a budget: a smaller one would let one partition's single batch hold up all the others.
	LeastBudget = 4 << 20
	// The bounds of what is asked of one partition at a time.
	leastFetchBytes = 16 << 10
	mostFetchBytes  = 4 << 20
	// A value up to this long is never cut, so that its dead letter is whole if it can be.
	leastValueBytes = 16 << 20
	// Room for what a producer puts around an event.
	framingBytes = 64 << 10

	goodbyeFor = 250 * time.Millisecond
)

// FetcherConfig holds a Fetcher's settings.
type FetcherConfig struct {
	// Client asks for metadata and offsets. The connections for fetching are made with its Options.
	Client  *kgo.Client
	Options []kgo.Opt
	// Budget bounds the bytes that are fetched or decompressed and not yet finished with. Half is for each.
	// A batch or a record that needs more is still read, while no other is.
	Budget int64
	// EventBytes is the longest event. The value of a record that is much longer may be cut: see CutHeader.
	EventBytes int
}

// Fetcher reads any number of partitions over a few connections to each broker, within one budget of memory.
type Fetcher struct {
	ctx     context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	locator *locator
	// A client has one connection to a broker for fetches, so there is a client for each kind of line.
	clients [lineCount]*kgo.Client
	shelf   shelf
	rack    string
	hooks   []kgo.Hook

	valueBytes int
	decoding   account
	// limit bounds held, which counts the cursors' fetches and changes under mu.
	limit int64
	held  atomic.Int64
	// short is set while a partition that holds nothing cannot fetch for lack of memory.
	short atomic.Bool

	// mu guards the rest, and the state of all brokers, cursors and wants.
	mu      sync.Mutex
	brokers []*broker
	turn    int
	// reserved is what the open requests for records that are known to be there may bring.
	reserved int64
	// behind counts the cursors that share the memory for such requests.
	behind    int
	names     map[[16]byte]string
	rackOffAt time.Time
	warnedAt  time.Time
}

// NewFetcher returns a fetcher with nothing to read. It does not reach Kafka.
func NewFetcher(cfg FetcherConfig) (*Fetcher, error) {
	f := &Fetcher{
		locator: newLocator(cfg.Client), rack: rackOf(cfg.Client), names: make(map[[16]byte]string),
		limit: max(cfg.Budget, LeastBudget) / 2, valueBytes: valueBytesFor(cfg.EventBytes),
	}
	f.decoding.limit = f.limit
	f.ctx, f.stop = context.WithCancel(context.Background())
	f.hooks = hooksOf(cfg.Client)
	opts := f.shelf.options(cfg.Client, cfg.Options)
	for i := range f.clients {
		cl, err := kafkaconn.NewClient(opts...)
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("making a Kafka client for fetching: %w", err)
		}
		f.clients[i] = cl
	}
	return f, nil
}

func valueBytesFor(eventBytes int) int {
	return max(min(eventBytes, 1<<30)+framingBytes, leastValueBytes)
}

// Close ends all requests and waits for them. The cursors must be closed first.
func (f *Fetcher) Close() {
	f.mu.Lock()
	f.stop()
	f.mu.Unlock()
	f.tasks.Wait()

	ctx, cancel := context.WithTimeout(context.Background(), goodbyeFor)
	defer cancel()
	for _, b := range f.brokers {
		f.tasks.Go(func() { b.poll.endSession(ctx, f.clients[pollLine], b.id) })
	}
	f.tasks.Wait()
	for _, cl := range f.clients {
		if cl != nil {
			cl.Close()
		}
	}
}

// Held returns the bytes that the cursors' fetches and the decoders take.
func (f *Fetcher) Held() int64 { return f.held.Load() + f.decoding.held.Load() }

// Spare returns how much of the budget is not held. It is negative while one large item is read.
func (f *Fetcher) Spare() int64 { return 2*f.limit - f.Held() }

// The memory for fetches is given out in three steps, so that the partitions with the least to read never
// lack it: to any request at the log's end, below promptLimit to one for a backlog, and below aheadLimit
// to a partition that still has a fetch to work on.
func (f *Fetcher) promptLimit() int64 { return f.limit / 4 * 3 }
func (f *Fetcher) aheadLimit() int64  { return f.limit / 2 }

// largestFetch is what a partition is given when it is the only one with records.
func (f *Fetcher) largestFetch() int { return int(min(f.limit/4, mostFetchBytes)) }

// roomy reports whether memory can be given to a partition that may sit on it.
func (f *Fetcher) roomy() bool {
	return !f.short.Load() && f.held.Load() < f.aheadLimit() && f.decoding.held.Load() < f.decoding.limit/2 && !f.decoding.short.Load()
}

func (f *Fetcher) broker(id int32) *broker {
	for _, b := range f.brokers {
		if b.id == id {
			return b
		}
	}
	b := newBroker(f, id)
	f.brokers = append(f.brokers, b)
	return b
}

// dispatch starts every request that has a free line and memory. It follows each change.
func (f *Fetcher) dispatch() {
	if f.ctx.Err() != nil {
		return
	}
	now, short := time.Now(), false
	for _, b := range f.brokers {
		b.sendPolls(now)
	}
	// The broker that was given memory last is offered it last.
	first := f.turn
	for i := range f.brokers {
		at := (first + i) % len(f.brokers)
		if f.brokers[at].sendBacklogs(now) {
			f.turn = at + 1
		}
		short = short || f.brokers[at].starves()
	}
	f.short.Store(short)
}

func (f *Fetcher) newRequest(wait time.Duration, now time.Time) *fetchRequest {
	if now.Sub(f.rackOffAt) < rackOffFor {
		return newFetchRequest(wait, "")
	}
	return newFetchRequest(wait, f.rack)
}
