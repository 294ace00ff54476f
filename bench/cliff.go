package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	// defaultCapMiB protects the machine from a processor whose memory has no bound.
	defaultCapMiB = 4096
	// lightRate is the traffic, in events a second, of the subscribers that must not notice a cliff.
	lightRate = 200
)

// shortfall is a failure of the program measured, and not of the benchmark. For a cliff it is a result.
type shortfall struct{ error }

func (s shortfall) Unwrap() error { return s.error }

// finding is what the trial of a cliff showed.
type finding struct {
	label string
	// figures holds those that the trial got far enough to measure.
	figures    map[string]float64
	peakMiB    float64
	unfinished bool
}

func (f finding) String() string {
	text := fmt.Sprintf("peak %.0f MiB", f.peakMiB)
	for _, name := range slices.Sorted(maps.Keys(f.figures)) {
		text += fmt.Sprintf(", %s %s", name, number(f.figures[name]))
	}
	return text
}

// get returns NaN for a figure that was not measured.
func (f finding) get(name string) float64 {
	if value, ok := f.figures[name]; ok {
		return value
	}
	return math.NaN()
}

// row is the trial's first row, and more is any further one.
func (f finding) row(what string, value float64, g goal) row {
	r := f.more(what, value, g)
	r.run, r.peakMiB = f.label, f.peakMiB
	return r
}

func (f finding) more(what string, value float64, g goal) row {
	return row{unfinished: f.unfinished}.with(what, value, g)
}

// light is the trial that most cliffs start from: 100 subscribers on 8 partitions, one event a request.
func (r *round) light() trial {
	return trial{
		contender: eepStream, corpus: r.syntheticCorpus, partitions: 8, tenants: 100, batch: 1, timed: true,
		plainSecret: r.plainSecret, tls: r.overTLS, capMiB: defaultCapMiB,
	}
}

// script drives a stage whose subscriptions are written and whose processor is not started. It fills s.figures.
type script func(ctx context.Context, s *stage) error

// explore runs the trial of a cliff, under the trial's memory cap and the deadline.
func (r *round) explore(how string, t trial, run script) finding {
	f := finding{label: r.build.name + ", " + how, peakMiB: math.NaN()}
	if r.ctx.Err() != nil || r.only != "" && r.only != eepStream {
		return f
	}
	deadline := r.deadline + t.waits
	ctx, cancel := context.WithTimeoutCause(r.ctx, deadline, shortfall{fmt.Errorf("the deadline of %s passed", deadline)})
	defer cancel()
	err := r.onStage(ctx, r.build.binary, f.label, t, func(ctx context.Context, s *stage) error {
		err := run(ctx, s)
		f.figures, f.peakMiB = s.figures, mebibytes(s.peakBytes.Load())
		if err != nil {
			return s.explain(ctx, err)
		}
		return nil
	})
	if _, fellShort := errors.AsType[shortfall](err); fellShort {
		f.unfinished = true
		reason, _, _ := strings.Cut(err.Error(), "\n")
		r.notes = append(r.notes, fmt.Sprintf("%s did not finish: %s.", f.label, reason))
		r.report("%s DID NOT FINISH: %v", f.label, err)
	} else if err != nil {
		r.fail(f.label, err)
		return finding{label: f.label, peakMiB: math.NaN()}
	}
	r.report("%s: %s", f.label, f)
	return f
}

// explain finds the first cause of a script's error. A wrong delivery is never a mere shortfall.
func (s *stage) explain(ctx context.Context, err error) error {
	tally := s.receiver.ledger.Load().read()
	if tally.fault != nil {
		return tally.fault
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
		if tally.missing > 0 {
			err = fmt.Errorf("%w, and %w", cause, tally.verdict())
		}
	}
	return err
}

// watch follows the peak memory of a process, and kills it at the cap as a container's limit would.
// The function returned waits for the process's end, and gives its peak.
func (s *stage) watch(process *testbed.Process) (peakBytes func() int64) {
	var peak int64
	ended := make(chan struct{})
	s.watchers.Go(func() {
		defer close(ended)
		// The kernel's own figure for an ended child would include the size of this process when it forked.
		for ; !process.Exited(); time.Sleep(10 * time.Millisecond) {
			kiB, err := procNumber(process.PID(), "status", "VmHWM:")
			if err != nil {
				continue // it is ending
			}
			if peak = kiB << 10; peak > s.peakBytes.Load() {
				s.peakBytes.Store(peak)
			}
			if peak > int64(s.capMiB)<<20 {
				s.abort(shortfall{fmt.Errorf("it was killed at the cap of %s MiB", grouped(s.capMiB))})
				process.Kill()
			}
		}
	})
	return func() int64 {
		<-ended
		return peak
	}
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

// plan tells the receiver of events that go to the partitions in turn, and to the first tenants in equal shares.
func (s *stage) plan(events, partitions, tenants int) *ledger {
	return s.announce(spreadTraffic(s.trial.corpus, s.produced, events, partitions, tenants))
}

// deliver produces the traffic, at a rate or with 0 at full speed, and waits until all of it has arrived.
func (s *stage) deliver(ctx context.Context, l *ledger, rate int) error {
	if err := s.producer.produce(ctx, l, rate); err != nil {
		return err
	}
	return s.awaitDelivery(ctx, l)
}

// begin starts the processor, and returns once every partition and every tenant has had an event delivered.
func (s *stage) begin(ctx context.Context) error {
	if err := s.startServing(ctx); err != nil {
		return err
	}
	return s.deliver(ctx, s.plan(max(s.partitions, s.tenants), s.partitions, s.tenants), 0)
}

// noteWait keeps light traffic going while action runs, and measures the longest wait of an event in seconds.
func (s *stage) noteWait(ctx context.Context, figure string, action func() error) error {
	l, err := s.besideLightTraffic(ctx, figure, action)
	if err == nil {
		s.figures[figure] = l.delay(100).Seconds()
	}
	return err
}

// noteP99 is noteWait for the 99th percentile, in milliseconds.
func (s *stage) noteP99(ctx context.Context, figure string, action func() error) error {
	l, err := s.besideLightTraffic(ctx, figure, action)
	if err == nil {
		s.figures[figure], s.figures[figure+" at most"] = milliseconds(l.delay(99)), milliseconds(l.delay(100))
	}
	return err
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// besideLightTraffic runs action, and returns once the traffic of that time has arrived.
func (s *stage) besideLightTraffic(ctx context.Context, name string, action func() error) (*ledger, error) {
	profile, err := s.startProfile(ctx, s.label+" "+name)
	if err != nil {
		return nil, err
	}
	l := s.plan(lightRate*int((s.deadline+s.waits).Seconds()+1), s.partitions, s.tenants)
	enough, produced := make(chan struct{}), make(chan error)
	go func() { produced <- s.producer.produceUntil(ctx, l, lightRate, enough) }()
	// A second on either side catches what begins before the action's first sign, and what ends after its last.
	if err = sleep(ctx, time.Second); err == nil {
		err = cmp.Or(action(), sleep(ctx, time.Second))
	}
	close(enough)
	if err = cmp.Or(err, <-produced); err != nil {
		return nil, err
	}
	s.produced = l.first + l.length()
	if err := s.awaitDelivery(ctx, l); err != nil {
		return nil, err
	}
	return l, profile.save()
}

// spend delivers the traffic, and returns the CPU time that the processor used meanwhile and the time that passed.
func (s *stage) spend(ctx context.Context, l *ledger, rate int) (cpu, wall time.Duration, err error) {
	before, err := readUsage(s.processes)
	if err != nil {
		return 0, 0, err
	}
	started := time.Now()
	if err := s.deliver(ctx, l, rate); err != nil {
		return 0, 0, err
	}
	after, err := readUsage(s.processes)
	return after.cpu - before.cpu, time.Since(started), err
}
