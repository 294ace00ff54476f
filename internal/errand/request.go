package errand

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	pollInterval = 50 * time.Millisecond
	// A last write gets this long once the work was cancelled.
	partingTimeout = 2 * time.Second
)

// ErrUnattended means that no processor reported on an errand in time.
var ErrUnattended = errors.New("no processor took up the request: check that `eep-stream run` is running on these topics")

// Request asks for the errand and does not wait for it.
func Request(ctx context.Context, cl *kgo.Client, topic string, e Errand) error {
	r, err := e.record(topic)
	if err != nil {
		return err
	}
	return kafkaconn.Explain(logio.Produce(ctx, cl, r), "writing a request to topic "+topic)
}

// Desk asks for errands and waits for their results. It is safe for concurrent use.
type Desk struct {
	client *kgo.Client
	topic  string
	stop   context.CancelCauseFunc
	// reading ends, with the cause, when the desk can hear no more reports.
	reading context.Context
	reader  sync.WaitGroup

	mu      sync.Mutex
	waiting map[string]chan report
}

type report struct {
	errand Errand
	final  bool
}

// OpenDesk starts to read the checkpoints topic from its end. The caller closes the desk.
func OpenDesk(ctx context.Context, cl *kgo.Client, topic string, log *slog.Logger) (*Desk, error) {
	end, err := logio.Offset(ctx, cl, topic, 0, logio.CommittedEnd)
	if err != nil {
		return nil, kafkaconn.Explain(err, "reading topic "+topic)
	}
	d := &Desk{client: cl, topic: topic, waiting: make(map[string]chan report)}
	d.reading, d.stop = context.WithCancelCause(ctx)
	d.reader.Go(func() { d.stop(d.read(logio.NewScanner(cl, topic, 0, log), end)) })
	return d, nil
}

// Close waits for the desk's reader.
func (d *Desk) Close() {
	d.stop(nil)
	d.reader.Wait()
}

// read polls, since a fetch that waits would hold up the others on the shared client.
func (d *Desk) read(scanner *logio.Scanner, next int64) error {
	const noEnd = 1<<63 - 1
	for poll := time.Tick(pollInterval); ; <-poll {
		err := scanner.Scan(d.reading, next, noEnd, func(r *event.Record) error {
			next = r.Offset + 1
			return d.pass(r)
		})
		if err != nil {
			return err
		}
	}
}

func (d *Desk) pass(r *event.Record) error {
	id, isErrand := idOf(r)
	d.mu.Lock()
	reports := d.waiting[id]
	d.mu.Unlock()
	if !isErrand || reports == nil {
		return nil
	}
	e, err := decode(r)
	if err != nil {
		return err
	}
	// A report holds all that came before it, so one that was not collected yet can go.
	select {
	case earlier := <-reports:
		if earlier.final {
			reports <- earlier
			return nil
		}
	default:
	}
	reports <- report{errand: e, final: len(r.Value) == 0}
	return nil
}

// Run asks for the errand and returns it with its results. progress gets the number of each report's new results.
//
// If ctx ends, or no processor reports for the length of patience, Run withdraws the errand, so that
// nothing is sent long after its requester gave up. It then returns the results so far with an error.
func (d *Desk) Run(ctx context.Context, e Errand, patience time.Duration, progress func(int)) (Errand, error) {
	reports := make(chan report, 1)
	d.mu.Lock()
	d.waiting[e.ID] = reports
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		delete(d.waiting, e.ID)
		d.mu.Unlock()
	}()

	err := Request(ctx, d.client, d.topic, e)
	for err == nil {
		select {
		case r := <-reports:
			if len(r.errand.Results) >= len(e.Results) || r.final {
				progress(len(r.errand.Results) - len(e.Results))
				e = r.errand
			}
			if r.final {
				return e, nil
			}
		case <-time.After(patience):
			if err = ErrUnattended; e.Taken {
				err = fmt.Errorf("the processor has not reported for %s: see its log, or raise --wait", patience)
			}
		case <-ctx.Done():
			err = ctx.Err()
		case <-d.reading.Done():
			err = context.Cause(d.reading)
		}
	}
	d.withdraw(ctx, e)
	return e, err
}

func (d *Desk) withdraw(ctx context.Context, e Errand) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
	defer cancel()
	// The caller has an error to report already, and an errand that stays is only carried out.
	if r, err := e.tombstone(d.topic); err == nil {
		_ = logio.Produce(ctx, d.client, r)
	}
}
