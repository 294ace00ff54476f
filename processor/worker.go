package processor

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deadletter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/processor/internal/bufferpool"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

// Nothing signals that the table is fresh or the dead letters have room again, so a worker with records to route polls.
const recheckEvery = 20 * time.Millisecond

// worker is the loop around one partition's machine. Only its own goroutine touches the machine.
type worker struct {
	p         *Processor
	topic     *eventsTopic
	partition int32
	log       *slog.Logger

	// alive ends when nothing more may be written, and serving when nothing more may be sent.
	alive, serving context.Context
	kill, retire   context.CancelFunc
	stopOnce       sync.Once
	// cutAt is set before serving ends.
	cutAt time.Time
	done  chan struct{}
	tasks sync.WaitGroup

	review  review
	leaving leaving
	buffer  *bufferpool.Share
	grant   bufferpool.Grant
	inbox   inbox
	shown   struct {
		loaded                 atomic.Bool
		head, behind, buffered atomic.Int64
	}

	machine *partition.Machine
	readers
	committer committer
	lookups   lookups
	letters   *deadletter.Queue
	requests  map[uint64]*openRequest
	report    func(outbound.Outcome)
	outcomes  []outbound.Outcome
}

func startWorker(services context.Context, p *Processor, member *membership, topic *eventsTopic, number int32) *worker {
	w := &worker{
		p: p, topic: topic, partition: number, log: p.log.With("topic", topic.Name, "partition", number), done: make(chan struct{}),
		letters: p.letters.NewQueue(), requests: make(map[uint64]*openRequest),
	}
	w.alive, w.kill = context.WithCancel(services)
	w.serving, w.retire = context.WithCancel(w.alive)
	w.inbox.signal, w.lookups.signal = make(chan struct{}, 1), make(chan struct{}, 1)
	w.report = w.inbox.addOutcome
	w.committer.init(w, member)
	w.buffer = p.buffer.Join(w.inbox.wake)
	go func() {
		defer close(w.done)
		defer w.buffer.Leave()
		defer w.releaseReaders()
		defer w.tasks.Wait()
		defer w.kill()
		w.check(w.serving, w.run())
	}()
	return w
}

// spawn runs a task that the worker waits for before it ends.
func (w *worker) spawn(ctx context.Context, task func(context.Context) error) {
	w.tasks.Go(func() { w.check(ctx, task(ctx)) })
}

func (w *worker) check(ctx context.Context, err error) {
	if ctx.Err() == nil {
		w.p.fail(err)
	}
}

func (w *worker) run() error {
	w.startRegistrar()
	from, err := w.restore(w.serving)
	if err != nil {
		return err
	}
	cfg := w.p.cfg
	if before := from.Decoding; before.MaxBytes > 0 && !checkpoint.DecodingFor(&w.topic.decoder).Accepts(before) {
		w.log.Warn("the last owner had other settings: pending records are read again with these, and become dead letters if they are refused",
			"its_max_event_bytes", before.MaxBytes, "its_wrap_events", before.Wrap, "it_had_wrap_from", before.WrapFrom != "")
	}
	w.machine = partition.New(partition.Config{
		Topic:       w.topic.Name,
		Notices:     w.topic.notices,
		Policy:      lane.Policy{Schedule: cfg.RetrySchedule, PauseAfter: cfg.PauseAfterFailures, LongBackOff: lane.LongBackOff, Jitter: rand.Float64},
		Pacer:       w.p.pacer,
		Decoder:     w.topic.decoder,
		BufferBytes: w.buffer.Bytes(),
	}, w.p.store.Table, from, w, time.Now())
	w.startReaders(logio.ReadPoint{Offset: from.Served, LeaderEpoch: from.LeaderEpoch})
	w.spawn(w.serving, w.lookUpStarts)
	w.committer.start()

	if err := w.serve(); err != nil {
		w.p.fail(err)
		// The group is about to stop every worker, which sets this one's deadline.
		w.shown.loaded.Store(false)
		w.leaving.waiting.Store(false)
		<-w.serving.Done()
	}
	w.releaseReaders()
	w.drain()
	w.committer.finish()
	return nil
}

func (w *worker) serve() error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for w.serving.Err() == nil {
		// Taken first, so that a change during this turn is not missed.
		tableChanged := w.p.store.Table.RoutesChanged()
		now := time.Now()
		leaving := w.windDown(now)
		w.takeInbox(now)
		w.machine.Tick(now, w.p.load.busy(now))
		moved, err := w.read(now)
		if err != nil {
			return err
		}
		granted := w.renewShare(now)
		nextSave := w.committer.offer(now)
		w.show()
		nextReview := w.reviewWaits(now)
		if moved || granted {
			continue
		}

		wake := lane.At(w.machine.Wake()).Sooner(lane.At(nextSave)).Sooner(lane.At(nextReview)).Sooner(lane.At(w.buffer.Wake()))
		if w.holdsRecords() || leaving {
			wake = wake.Sooner(lane.At(now.Add(recheckEvery)))
		}
		if wake == 0 {
			timer.Stop()
		} else {
			timer.Reset(time.Until(wake.Time()))
		}
		select {
		case <-w.inbox.signal:
		case <-tableChanged:
		case <-timer.C:
		case <-w.serving.Done():
		}
	}
	return nil
}

func (w *worker) takeInbox(now time.Time) {
	var starts []start
	w.outcomes, starts = w.inbox.take(w.outcomes)
	w.p.tally.count(w.outcomes, w.requests, now)
	for i := range w.outcomes {
		delete(w.requests, w.outcomes[i].Token)
	}
	w.machine.Finish(w.outcomes, now)
	for _, s := range starts {
		w.machine.Started(s.lookup, s.offset, now)
	}
}

// drain returns once no request is open, which is what lets the next owner keep the order.
func (w *worker) drain() {
	w.machine.Drain()
	if w.alive.Err() == nil {
		draining, cancel := context.WithDeadline(w.alive, w.cutAt)
		defer cancel()
		w.awaitOutcomes(draining.Done())
	}
	if open := w.machine.Open(); open > 0 {
		w.log.Warn("cutting open requests, which will be sent again", "requests", open)
		w.machine.Abort()
		w.awaitOutcomes(nil)
	}
}

func (w *worker) awaitOutcomes(giveUp <-chan struct{}) {
	for w.takeInbox(time.Now()); w.machine.Open() > 0; w.takeInbox(time.Now()) {
		select {
		case <-w.inbox.signal:
		case <-giveUp:
			return
		}
	}
}

// show publishes what the metrics need, as a scrape cannot touch the machine.
func (w *worker) show() {
	m, metrics := w.machine, w.p.metrics
	w.shown.head.Store(m.Head())
	w.shown.behind.Store(int64(m.Behind()))
	w.shown.buffered.Store(m.Buffered())
	w.shown.loaded.Store(true)
	if counts := m.TakeCounts(); counts != (partition.Counts{}) {
		metrics.Read.Add(float64(counts.Read))
		metrics.Matched.Add(float64(counts.Matched))
		metrics.Skipped.Add(float64(counts.Skipped))
		metrics.Gaps.Add(float64(counts.Gaps))
	}
}
