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
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// maxWaitingBytes bounds the letters that are not yet durable. The last one added may pass it.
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
	failure  error
	producer *producer
	arrived  chan struct{}

	mu           sync.Mutex
	waiting      []*kgo.Record
	waitingBytes int
	// waitingSince is when a letter was last written, or the oldest was added if that is later.
	waitingSince time.Time
	// Letters are numbered from 1, and all up to durable are written.
	added, durable int64
	// progress is closed and replaced whenever durable grows.
	progress chan struct{}
}

// NewWriter does not wait for Kafka. The Writer runs until Close, even after ctx has ended, because a
// clean stop still has to write what it holds.
func NewWriter(ctx context.Context, opts []kgo.Opt, topic string, log *slog.Logger) (*Writer, error) {
	client, err := kafkaconn.NewClient(append(slices.Clip(opts),
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(maxRecordBytes),
	)...)
	if err != nil {
		return nil, fmt.Errorf("making the Kafka client for %s: %w", topic, err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &Writer{client: client, stop: stop, stopped: make(chan struct{}), arrived: make(chan struct{}, 1), progress: make(chan struct{})}
	w.producer = newProducer(client, topic, log)
	go w.run(ctx)
	return w, nil
}

// Close gives up on the letters that are not yet durable.
func (w *Writer) Close() {
	w.stop()
	w.client.Close()
	<-w.stopped
}

func (w *Writer) run(ctx context.Context) {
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

		if err := w.producer.writeAll(ctx, records); err != nil {
			w.failure = err
			return
		}

		w.mu.Lock()
		w.waitingBytes -= size
		w.durable, w.waitingSince = last, time.Now()
		close(w.progress)
		w.progress = make(chan struct{})
		w.mu.Unlock()
	}
}

// Trouble returns since when letters have waited with none written, or the zero time, and the last error if any.
func (w *Writer) Trouble() (since time.Time, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waitingBytes == 0 {
		return time.Time{}, nil
	}
	if err := w.producer.lastError.Load(); err != nil {
		return w.waitingSince, *err
	}
	return w.waitingSince, nil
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

// Add copies l, unless too many bytes wait already: it never blocks. An error means that no letter will be written again.
func (q *Queue) Add(l outbound.DeadLetter) (added bool, _ error) {
	w := q.writer
	select {
	case <-w.stopped:
		return false, cmp.Or(w.failure, ErrClosed)
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waitingBytes >= maxWaitingBytes {
		return false, nil
	}
	if w.waitingBytes == 0 {
		w.waitingSince = time.Now()
	}
	record := recordOf(l)
	w.waiting = append(w.waiting, record)
	w.waitingBytes += originalSize(record) + letterOverhead
	w.added++
	q.last.Store(w.added)
	select {
	case w.arrived <- struct{}{}:
	default:
	}
	return true, nil
}

// Pending reports whether any letter added to q is not durable yet.
func (q *Queue) Pending() bool {
	q.writer.mu.Lock()
	defer q.writer.mu.Unlock()
	return q.writer.durable < q.last.Load()
}

// Wait returns nil once every letter added to q before the call is durable.
func (q *Queue) Wait(ctx context.Context) error {
	last := q.last.Load()
	return q.writer.when(ctx, func() bool { return q.writer.durable >= last })
}
