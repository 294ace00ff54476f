package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

type contender string

const (
	eepStream contender = "eep-stream"
	relay     contender = "relay"
	telegraf  contender = "Telegraf"
)

// shape says when the events are produced, relative to the contender's start.
type shape int

const (
	// live traffic goes to a contender that is running and warm. Start-up is outside the window.
	live shape = iota
	// restart finds a backlog that grew while eep-stream was stopped. Start-up is inside the window.
	restart
	// firstStart finds a backlog older than its subscriptions. Start-up is inside the window.
	firstStart
	// loading has no traffic: it times the loading of the subscriptions, and watches the idle processor.
	loading
)

const standardBatch = 100

// trial describes one measurement. Scenarios that describe the same trial share its result.
type trial struct {
	contender contender
	form      telegrafForm
	shape     shape

	events     int
	partitions int
	tenants    int
	rate       int // events a second; 0 is as fast as the producer can
	corpus     *corpus
	largeBytes int // the size of the events of planLarge
	zstd       bool
	timed      bool // measure each event's delay

	batch      int
	inFlight   int
	fanOut     int // subscribers that each get every event, in place of one for each tenant
	registered int // subscriptions in all, if more than get traffic
	changes    int // to subscriptions, each second
	hanging    int // further subscribers, which select everything and never answer
	// hangingInFlight, unless 0, makes those send that many single events at once on each partition.
	hangingInFlight int
	plainSecret     bool
	tls             bool
	unverified      bool // no intent challenge
	// sealed stores the subscriptions as the API does with --seal-keys.
	sealed bool
	// requestRate is each subscription's max_requests_per_second.
	requestRate float64
	// eager subscribers do not wait for a batch to fill.
	eager bool
	// trimmed subscribers ask for the corpus's fields.
	trimmed bool
	// strict trials count only if every event arrives once, and in the order of its partition.
	strict bool

	endpointDelay time.Duration
	hangFor       time.Duration // unless 0, the hanging subscribers answer after that long
	ports         int           // of the receiver, if more than one
	outage        condition     // of every endpoint, until the backlog has been read

	processorCount int
	bufferMiB      int
	idle           time.Duration

	// roundTrip, unless 0, gives the trial a broker of its own behind a proxy.
	roundTrip time.Duration
	// api has each processor serve the API, with the keys of keysFile.
	api bool
	// noActivity has the processors run without the activity topic.
	noActivity bool
	// dev runs `eep-stream dev`, which is its own broker.
	dev bool
	// waits is added to the deadline, for a script that has to sit out a limit.
	waits time.Duration
	// The limits of each process; 0 is none.
	capMiB, openFiles int
}

// by returns the same trial for another contender.
func (t trial) by(c contender) trial {
	t.contender = c
	return t
}

func (t trial) subscribers() int { return max(t.tenants, t.fanOut, t.registered) }

// copies is the number of subscribers that get every event. The relay cannot select, so it has at least one.
func (t trial) copies() int {
	if t.contender == relay {
		return max(t.fanOut, 1)
	}
	return t.fanOut
}

func (t trial) secret() string {
	switch {
	case t.contender == telegraf:
		return ""
	case t.plainSecret:
		return plainSecret
	}
	return generatedSecret
}

// onStage runs a script on a stage of its own.
func (b *bench) onStage(ctx context.Context, binary testbed.Binary, label string, t trial, run script) (err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	s := &stage{bench: b, trial: t, binary: binary, label: label, abort: abort, figures: map[string]float64{}}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.open(ctx); err != nil {
		return err
	}
	if t.contender == eepStream {
		if err := s.subscribe(ctx, 0); err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
	}
	if err = run(ctx, s); err != nil && len(s.processes) > 0 {
		err = fmt.Errorf("%w\n%s", err, s.processes[0].Tail(15))
	}
	return err
}

func (b *bench) measure(ctx context.Context, binary testbed.Binary, label string, t trial) (r result, err error) {
	if t.contender == relay {
		if err := b.buildRelay(ctx); err != nil {
			return result{}, err
		}
	}
	err = b.onStage(ctx, binary, label, t, func(ctx context.Context, s *stage) (err error) {
		switch t.shape {
		case live:
			r, err = s.measureLive(ctx)
		case restart, firstStart:
			r, err = s.measureBacklog(ctx)
		case loading:
			r, err = s.measureLoading(ctx)
		}
		return err
	})
	return r, err
}

// expect plans the next traffic and tells the receiver.
func (s *stage) expect(events int) *ledger {
	// Only filters on a tenant reject every decoy. Live trials send decoys in the warm-up, so as not to dilute a light load.
	var decoys int
	if s.tenants > 1 && (s.shape != live || s.produced == 0) {
		decoys = decoysPerPartition
	}
	return s.announce(planTraffic(s.trial.corpus, s.produced, events, s.partitions, s.tenants, decoys))
}

func (s *stage) announce(t *traffic) *ledger {
	l := newLedger(t, s.copies(), s.batch, s.timed)
	l.order, l.trimmed = s.order, s.trimmed
	s.produced += len(l.tenants)
	s.receiver.ledger.Store(l)
	return l
}

// startServing starts the contender. For eep-stream it waits until every subscription and partition is served.
func (s *stage) startServing(ctx context.Context) error {
	if err := s.start(); err != nil || s.contender != eepStream {
		return err
	}
	if err := s.awaitReady(ctx); err != nil {
		return err
	}
	if err := s.awaitActive(ctx, -s.hanging, s.subscribers()); err != nil {
		return err
	}
	return s.awaitBalance(ctx)
}

// warmUp starts the contender and sends one event for each tenant on each partition through it.
func (s *stage) warmUp(ctx context.Context) error {
	l := s.expect(s.partitions * s.tenants)
	if err := s.startServing(ctx); err != nil {
		return err
	}
	if err := s.producer.produce(ctx, l, 0); err != nil {
		return err
	}
	s.producer.logBytes.Store(0)
	if err := s.awaitDelivery(ctx, l); err != nil {
		return err
	}
	return s.awaitCommit(ctx)
}

func (s *stage) measureLive(ctx context.Context) (result, error) {
	if err := s.warmUp(ctx); err != nil {
		return result{}, fmt.Errorf("warming up: %w", err)
	}
	l := s.expect(s.events)
	w, err := s.openWindow(ctx, nil)
	if err != nil {
		return result{}, err
	}
	stopChurn, newest := make(chan struct{}), make(chan int, 1)
	if s.changes > 0 {
		go func() { newest <- s.churn(ctx, stopChurn) }()
	}
	if err = s.producer.produce(ctx, l, s.rate); err == nil {
		err = s.awaitDelivery(ctx, l)
	}
	close(stopChurn)
	if s.changes > 0 {
		// The registrar answers in order, so a processor cannot look cheap by putting the changes off.
		if last := <-newest; err == nil {
			err = s.awaitActive(ctx, last, last+1)
		}
	}
	if err != nil {
		return result{}, err
	}
	if turnedAway := int(s.receiver.turnedAway.Load()); turnedAway < s.hanging {
		return result{}, fmt.Errorf("only %d requests went to the %d hanging subscribers", turnedAway, s.hanging)
	}
	return w.close(ctx, l)
}

func (s *stage) measureBacklog(ctx context.Context) (result, error) {
	if s.shape == restart && s.contender == eepStream {
		if err := s.warmUp(ctx); err != nil {
			return result{}, fmt.Errorf("warming up: %w", err)
		}
		if err := s.stop(); err != nil {
			return result{}, err
		}
	}
	l := s.expect(s.events)
	if err := s.producer.produce(ctx, l, 0); err != nil {
		return result{}, err
	}
	s.receiver.condition.Store(int32(s.outage))
	w, err := s.openWindow(ctx, s.start)
	if err != nil {
		return result{}, err
	}
	var down usage
	if s.outage != healthy {
		if down, err = s.endureOutage(ctx, l); err != nil {
			return result{}, err
		}
	}
	if err := s.awaitDelivery(ctx, l); err != nil {
		return result{}, err
	}
	r, err := w.close(ctx, l)
	r.peakBytesWhileDown = down.peakBytes
	return r, err
}

// endureOutage keeps the endpoints down until the whole backlog has been read and batches have been tried again.
// It returns the usage until then, and lets the subscribers recover.
func (s *stage) endureOutage(ctx context.Context, l *ledger) (usage, error) {
	// Long enough for the default request timeout, the first retry delay and the attempts themselves.
	untilRetry := map[condition]time.Duration{refusing: 7 * time.Second, hanging: 17 * time.Second}[s.outage]
	retried := time.Now().Add(untilRetry)
	if err := s.awaitRead(ctx, len(l.tenants)); err != nil {
		return usage{}, err
	}
	if err := sleep(ctx, time.Until(retried)); err != nil {
		return usage{}, err
	}
	down, err := readUsage(s.processes)
	if err != nil {
		return usage{}, err
	}
	if log := s.producer.logBytes.Load(); down.readBytes < log || s.receiver.turnedAway.Load() == 0 {
		return usage{}, fmt.Errorf("the processor read %d bytes of a log of %d, and made %d requests",
			down.readBytes, log, s.receiver.turnedAway.Load())
	}
	s.receiver.heal()
	return down, s.subscribe(ctx, 1) // an update retries at once
}
