package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	// maxWaitingBytes bounds the letters that are not yet durable. One larger letter may wait alone.
	maxWaitingBytes = 4 << 20
	// letterOverhead stands for the added headers and the structures around a letter.
	letterOverhead = 512
	// maxRecordBytes is high so that the broker, which knows the topic's limit, is the one to refuse.
	maxRecordBytes = 64 << 20
)

// ErrClosed is returned for letters that a closed Writer will never write.
var ErrClosed = errors.New("the dead-letter writer is closed")

// Writer writes letters until each is durable, however long that takes, unless it lacks the right.
// It is safe for concurrent use.
type Writer struct {
	client  *kgo.Client
	stop    context.CancelFunc
	stopped chan struct{}
	// failure may be read once stopped is closed.
	failure error
	arrived chan struct{}

	mu           sync.Mutex
	waiting      []*kgo.Record
	waitingBytes int
	// Letters are numbered from 1, and all up to durable are written.
	added, durable int64
	// progress is closed and replaced whenever durable grows.
	progress chan struct{}
}

// NewWriter does not wait for Kafka. The Writer runs until Close, even after ctx has ended, because a
// clean stop still has to write what it holds.
func NewWriter(ctx context.Context, opts []kgo.Opt, topic string, log *slog.Logger) (*Writer, error) {
	client, err := kgo.NewClient(append(slices.Clip(opts),
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(maxRecordBytes),
	)...)
	if err != nil {
		return nil, fmt.Errorf("making the Kafka client for %s: %w", topic, err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &Writer{client: client, stop: stop, stopped: make(chan struct{}), arrived: make(chan struct{}, 1), progress: make(chan struct{})}
	go w.run(ctx, newProducer(client, topic, log))
	return w, nil
}

// Close gives up on the letters that are not yet durable.
func (w *Writer) Close() {
	w.stop()
	w.client.Close()
	<-w.stopped
}

func (w *Writer) run(ctx context.Context, p *producer) {
	defer close(w.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.arrived:
		}
		w.mu.Lock()
		records, size, last := w.waiting, w.waitingBytes, w.added
		w.waiting = nil
		w.mu.Unlock()

		if err := p.writeAll(ctx, records); err != nil {
			w.failure = err
			return
		}

		w.mu.Lock()
		w.waitingBytes -= size
		w.durable = last
		close(w.progress)
		w.progress = make(chan struct{})
		w.mu.Unlock()
	}
}

// when waits until try, which runs under the lock, returns true.
func (w *Writer) when(ctx context.Context, try func() bool) error {
	for {
		w.mu.Lock()
		done, progress := try(), w.progress
		w.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-progress:
		case <-w.stopped:
			return cmp.Or(w.failure, ErrClosed)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Queue tracks the letters of one events partition, so that it need not wait for later ones of others.
type Queue struct {
	writer *Writer
	last   atomic.Int64
}

// NewQueue returns an empty queue.
func (w *Writer) NewQueue() *Queue { return &Queue{writer: w} }

// Add copies l. It blocks only while too many bytes wait, and after an error l will not be written.
func (q *Queue) Add(ctx context.Context, l outbound.DeadLetter) error {
	w, record := q.writer, recordOf(l)
	size := originalSize(record) + letterOverhead
	return w.when(ctx, func() bool {
		if w.waitingBytes > 0 && w.waitingBytes+size > maxWaitingBytes {
			return false
		}
		w.waiting = append(w.waiting, record)
		w.waitingBytes += size
		w.added++
		q.last.Store(w.added)
		select {
		case w.arrived <- struct{}{}:
		default:
		}
		return true
	})
}

// Wait returns nil once every letter added to q before the call is durable.
func (q *Queue) Wait(ctx context.Context) error {
	last := q.last.Load()
	return q.writer.when(ctx, func() bool { return q.writer.durable >= last })
}
