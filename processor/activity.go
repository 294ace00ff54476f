package processor

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/activity"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

const (
	// An event that is younger is on its way, and is not reported as owed.
	owedAfter = time.Second
	// What a report says is owed holds this much longer than the next should take, as clocks differ and writes take time.
	owedSlack = 20 * time.Second
)

// reportEvery grows with the size of the last report. Each value divides a minute, so no report spans two.
func reportEvery(entries int) time.Duration {
	switch {
	case entries <= 2_000:
		return 5 * time.Second
	case entries <= 10_000:
		return 15 * time.Second
	case entries <= 30_000:
		return 30 * time.Second
	}
	return time.Minute
}

// tally is what the workers have counted since the last report.
type tally struct {
	// off spares them the counting.
	off     atomic.Bool
	mu      sync.Mutex
	byRoute map[*table.Route]activity.Counts
}

// count takes the lock once for all the outcomes.
func (t *tally) count(outcomes []outbound.Outcome, requests map[uint64]*openRequest, now time.Time) {
	if len(outcomes) == 0 || t.off.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byRoute == nil {
		t.byRoute = make(map[*table.Route]activity.Counts)
	}
	for i := range outcomes {
		o := &outcomes[i]
		r := requests[o.Token]
		if r == nil || o.Cut {
			continue
		}
		c := t.byRoute[r.route]
		c.Requests++
		c.Reply += o.Result.Duration
		if !o.Result.Delivered() {
			c.Failures++
		} else if c.Events += int64(r.events); r.Produced.Unix() > 0 {
			c.Delay = max(c.Delay, now.Sub(r.Produced))
		}
		t.byRoute[r.route] = c
	}
}

func (t *tally) take() map[*table.Route]activity.Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.byRoute
	t.byRoute = nil
	return taken
}

// owed is the age of the oldest event that a lane is known to owe.
type owed struct {
	route *table.Route
	age   time.Duration
}

// reporter writes this processor's counts to the activity topic. Counts that cannot be written are dropped.
type reporter struct {
	p      *Processor
	client *kgo.Client
	run    uint64
	since  time.Time
	every  time.Duration
	// owed is what the last report said.
	owed map[*table.Route]time.Duration
	// off is why nothing is written, or empty.
	off string
}

// reportActivity returns only when ctx ends: the topic is optional, so no fault of it stops the processor.
func (p *Processor) reportActivity(ctx context.Context) error {
	// A client of its own keeps a write that hangs or is refused away from the checkpoints.
	client, err := p.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.AllowIdempotentProduceCancellation())
	if err != nil {
		return err
	}
	defer client.Close()
	r := &reporter{p: p, client: client, run: rand.Uint64(), since: time.Now(), every: reportEvery(0)}
	r.lookUp(ctx, true)
	for kafkaconn.Sleep(ctx, time.Until(time.Now().Truncate(r.every).Add(r.every))) == nil {
		if r.off != "" {
			r.lookUp(ctx, false)
		} else if err := r.report(ctx, kafkaconn.AskTimeout); err != nil && ctx.Err() == nil {
			if r.lookUp(ctx, false); r.off == "" {
				p.log.Warn("some counts are missing from the activity", "cause", kafkaconn.Explain(err, "writing to topic "+p.names.Activity))
			}
		}
	}
	if r.off == "" {
		_ = r.report(context.WithoutCancel(ctx), goodbyeFor/3) // a stop does not wait for counts
	}
	return nil
}

// lookUp turns the counting off or on. While Kafka does not answer, that stays as it is.
func (r *reporter) lookUp(ctx context.Context, atStart bool) {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
	defer cancel()
	p := r.p
	found, err := topics.FindActivity(ctx, p.client, p.names)
	switch {
	case err != nil || found.NoWrite == r.off:
		return
	case found.NoWrite == "":
		r.since = time.Now()
		r.client.PurgeTopicsFromProducing(p.names.Activity) // it may be a new topic of that name
		p.log.Info("a feature is on again", "feature", "activity", "topic", p.names.Activity)
	case !atStart || found.NoWrite != found.NoRead: // the check of the topics has told of one that cannot be seen
		p.log.Warn("a feature is off", "feature", "activity", "topic", p.names.Activity, "reason", found.NoWrite)
	}
	r.off = found.NoWrite
	p.tally.off.Store(r.off != "")
	if r.off != "" {
		p.tally.take()
		r.owed, r.every = nil, reportEvery(0)
	}
}

func (r *reporter) report(ctx context.Context, within time.Duration) error {
	ages := make(map[*table.Route]time.Duration)
	for _, w := range r.p.group.owned() {
		for _, o := range w.review.foundOwed() {
			ages[o.route] = max(ages[o.route], o.age)
		}
	}
	var records []*kgo.Record
	for _, value := range r.encode(r.p.tally.take(), ages, time.Now()) {
		records = append(records, &kgo.Record{Topic: r.p.names.Activity, Value: value})
	}
	if len(records) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	return logio.Produce(ctx, r.client, records...)
}

// encode ends the span of one report, and begins that of the next.
func (r *reporter) encode(counts map[*table.Route]activity.Counts, ages map[*table.Route]time.Duration, now time.Time) [][]byte {
	r.every = reportEvery(max(len(counts), len(ages)))
	encoder := activity.NewEncoder(r.run, r.since, now.Add(r.every+owedSlack))
	add := func(route *table.Route) {
		e := activity.Entry{
			Subscription: activity.Subscription{ID: route.ID, Life: route.Life},
			Access:       activity.Access{Owner: route.Endpoint.Owner, Grant: route.Endpoint.Grant},
			Counts:       counts[route],
			Owed:         ages[route],
		}
		e.Delay = max(e.Delay, e.Owed)
		encoder.Add(e)
	}
	// A subscription has two routes around an update, and the last entry says what is owed. So those that owe come last.
	for route := range r.owed {
		if counts[route].Requests == 0 && ages[route] == 0 {
			add(route)
		}
	}
	for route := range counts {
		if ages[route] == 0 {
			add(route)
		}
	}
	for route := range ages {
		add(route)
	}
	r.since, r.owed = now, ages
	return encoder.Values()
}
