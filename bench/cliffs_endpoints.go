package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/state"
)

func (r *round) openFiles() (rows []row) {
	for _, hanging := range []int{0, 150} {
		t := r.light()
		t.tenants, t.ports, t.hanging, t.openFiles = 2000, 2000, hanging, 1024
		how := "1,024 open files, 2,000 endpoints on different ports"
		if hanging > 0 {
			// One trial with the challenge is enough, and a processor that fails there still gets to deliver here.
			how, t.unverified = how+", beside 150 that hang", true
		}
		f := r.explore(how, t, serveManyPorts)
		rows = append(rows,
			f.row("events not delivered", f.get("missing"), atMost(0)),
			f.more("healthy subscriptions blamed in a status", f.get("blamed"), atMost(0)),
			f.more("failed checks of /healthz", f.get("unhealthy"), atMost(0)))
		if hanging > 0 {
			rows = append(rows, f.more("p99 in seconds", f.get("p99"), atMost(1)))
		}
	}
	return rows
}

// serveManyPorts sends each endpoint two events: all at once, or beside hanging ones for longer than those take to time out.
func serveManyPorts(ctx context.Context, s *stage) error {
	const patience = 35 * time.Second
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.startServing(starting); err != nil {
		return shortfall{err}
	}
	l, rate := s.plan(2*s.tenants, s.partitions, s.tenants), 0
	if s.hanging > 0 {
		rate = lightRate
	}
	serving, cancel := context.WithTimeoutCause(ctx, patience, shortfall{fmt.Errorf("%s passed", patience)})
	defer cancel()
	unhealthy := make(chan int)
	go func() { unhealthy <- s.checkHealth(serving) }()
	err := s.deliver(serving, l, rate)
	if err != nil {
		err = s.explain(serving, err)
	} else {
		s.figures["p99"] = l.delay(99).Seconds()
		err = sleep(ctx, 2*time.Second) // a failure reaches the status by way of a checkpoint
	}
	cancel()
	s.figures["missing"], s.figures["unhealthy"] = float64(l.read().missing), float64(<-unhealthy)
	return cmp.Or(err, s.noteBlamed(ctx))
}

// checkHealth asks as a kubelet does, on a new connection each time, and returns the number of failures.
func (s *stage) checkHealth(ctx context.Context) (failures int) {
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for {
		reply, err := client.Get("http://" + s.processors[0].AdminAddr + "/healthz")
		if err == nil {
			reply.Body.Close()
		}
		if err != nil || reply.StatusCode != http.StatusOK {
			failures++
		}
		if sleep(ctx, 250*time.Millisecond) != nil {
			return failures
		}
	}
}

// noteBlamed counts the tenants whose status has ever shown a failure.
func (s *stage) noteBlamed(ctx context.Context) error {
	ends, err := kadm.NewClient(s.client).ListCommittedOffsets(ctx, s.names.Status)
	if err != nil {
		return fmt.Errorf("finding the end of %s: %w", s.names.Status, err)
	}
	client, err := s.broker.Client(kgo.ConsumeTopics(s.names.Status), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	blamed := map[string]bool{}
	for next := int64(0); next < ends[s.names.Status][0].Offset; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s: %w", s.names.Status, err)
		}
		for record := range fetches.RecordsAll() {
			var status state.Status
			if next = record.Offset + 1; !record.Attrs.IsControl() && json.Unmarshal(record.Value, &status) == nil {
				blamed[status.SubscriptionID] = blamed[status.SubscriptionID] || status.LastError != "" || status.FailureCount > 0
			}
		}
	}
	s.figures["blamed"] = 0
	for tenant := range s.tenants {
		if blamed[subscriptionID(tenant)] {
			s.figures["blamed"]++
		}
	}
	return nil
}

func (r *round) slowBesideHanging() []row {
	t := r.light()
	t.tenants, t.batch, t.eager, t.endpointDelay = 1, standardBatch, true, 1200*time.Millisecond
	t.hanging, t.hangingInFlight = 10, 64
	f := r.explore("an endpoint that takes 1.2 s, beside ten that hang with 64 in flight", t, func(ctx context.Context, s *stage) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		// Long enough for their requests to pile up, time out and be tried again.
		return s.noteWait(ctx, "wait", func() error { return sleep(ctx, 16*time.Second) })
	})
	return []row{f.row("its longest wait in seconds", f.get("wait"), atMost(2))}
}

func (r *round) staggeredRecovery() []row {
	t := r.light()
	t.batch, t.timed = standardBatch, false
	f := r.explore("100 subscribers recover 120 ms apart, 240 MB behind", t, func(ctx context.Context, s *stage) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		s.receiver.down.Store(int64(s.tenants))
		s.producer.logBytes.Store(0)
		l := s.plan(400_000, s.partitions, s.tenants)
		waits := &waits{since: make([]time.Time, s.tenants)}
		l.onArrival = waits.served
		if err := s.producer.produce(ctx, l, 0); err != nil {
			return err
		}
		if err := s.awaitRead(ctx, s.produced); err != nil {
			return err
		}
		w, err := s.openWindow(ctx, nil)
		if err != nil {
			return err
		}
		for tenant := s.tenants - 1; tenant >= 0; tenant-- {
			waits.begin(tenant)
			s.receiver.down.Store(int64(tenant))
			s.write(ctx, tenant, s.subscription(tenant, 1)) // an update retries at once
			if err := sleep(ctx, time.Until(w.opened.Add(time.Duration(s.tenants-tenant)*120*time.Millisecond))); err != nil {
				return err
			}
		}
		if err := s.awaitDelivery(ctx, l); err != nil {
			return err
		}
		measured, err := w.close(ctx, l)
		if err == nil {
			s.figures["logs"], s.figures["wait"] = float64(measured.kafkaBytes)/float64(measured.logBytes), waits.longest.Seconds()
		}
		return err
	})
	return []row{
		f.row("bytes read ÷ log", f.get("logs"), atMost(8)),
		f.more("longest wait of a recovered one for its next event, in seconds", f.get("wait"), atMost(10)),
	}
}

// waits finds the longest time that a subscriber went without a new event while it was owed one.
type waits struct {
	mu      sync.Mutex
	since   []time.Time
	longest time.Duration
}

func (w *waits) begin(subscriber int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since[subscriber] = time.Now()
}

func (w *waits) served(subscriber int, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.longest, w.since[subscriber] = max(w.longest, now.Sub(w.since[subscriber])), now
}

func (r *round) handshakes() []row {
	const requests, rate = 2000, 500
	t := r.light()
	t.tls = true
	f := r.explore("TLS without keep-alive", t, func(ctx context.Context, s *stage) error {
		s.receiver.server.SetKeepAlivesEnabled(false)
		if err := s.begin(ctx); err != nil {
			return err
		}
		before, l := s.receiver.resumed.Load(), s.plan(requests, s.partitions, s.tenants)
		cpu, _, err := s.spend(ctx, l, rate)
		if err == nil {
			made := float64(l.read().requests)
			s.figures["resumed"], s.figures["µs"] = 100*float64(s.receiver.resumed.Load()-before)/made, float64(cpu.Microseconds())/made
		}
		return err
	})
	return []row{
		f.row("% of the handshakes that resume a session", f.get("resumed"), atLeast(95)),
		f.more("CPU µs a request", f.get("µs"), goal{}),
	}
}

func (r *round) handover() []row {
	run := func(how string, slow int) finding {
		t := r.light()
		t.processorCount, t.hanging, t.hangFor = 2, slow, 8*time.Second
		return r.explore("one of two processors is replaced, "+how, t, func(ctx context.Context, s *stage) error {
			if err := s.startServing(ctx); err != nil {
				return err
			}
			return s.noteWait(ctx, "wait", func() error { return s.replaceProcessor(ctx) })
		})
	}
	prompt, slow := run("all subscribers prompt", 0), run("one subscriber takes 8 s", 1)
	return []row{
		prompt.row("longest wait in seconds", prompt.get("wait"), goal{}),
		slow.row("the others' longest wait in seconds", slow.get("wait"), goal{}),
		// The other processor learns of a rebalance from a heartbeat, which it sends once a second.
		slow.more("seconds above that with all prompt", slow.get("wait")-prompt.get("wait"), atMost(1)),
	}
}

// replaceProcessor is one step of a rolling restart: a processor gives up its partitions, and then another a share of them.
func (s *stage) replaceProcessor(ctx context.Context) error {
	if int(s.receiver.turnedAway.Load()) < s.hanging {
		return errors.New("the slow subscriber has no request open")
	}
	if err := s.processes[0].Stop(20 * time.Second); err != nil {
		return shortfall{err}
	}
	s.processes, s.processors = slices.Delete(s.processes, 0, 1), slices.Delete(s.processors, 0, 1)
	if err := s.awaitBalance(ctx); err != nil {
		return err
	}
	if err := s.startProcessor(); err != nil {
		return err
	}
	return s.awaitBalance(ctx)
}
