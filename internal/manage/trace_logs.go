package manage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/trace"
)

const (
	// mostTraced is how many attempts of one event and subscription are held.
	mostTraced = 10 * mostHeld
	// A reading is paced, and looks at the clock, once for this many bytes.
	evidenceStep = 1 << 20
)

var errEvidenceTime = errors.New("the time for reading the topic is up")

// readPart visits a range of a partition as the caller's limits allow, and reports whether it got to the end in time.
func (t *tracer) readPart(ctx context.Context, topic string, partition int32, from, to int64, until time.Time, visit func(*event.Record)) (bool, error) {
	read := 0
	err := logio.NewScanner(t.store.Client(), topic, partition, t.log).Scan(ctx, from, to, func(r *event.Record) error {
		if read >= evidenceStep {
			if time.Now().After(until) {
				return errEvidenceTime
			}
			if err := t.pace(ctx, read/scanDiscount); err != nil {
				return err
			}
			read = 0
		}
		read += len(r.Key) + len(r.Value) + 1
		visit(r)
		return nil
	})
	if err != nil && !errors.Is(err, errEvidenceTime) {
		return false, err
	}
	return err == nil, t.pace(ctx, read/scanDiscount)
}

// readSince is readPart for all that was written since the event, in the key's partition or, without a key, in each.
func (t *tracer) readSince(ctx context.Context, topic, key string, visit func(*event.Record)) (whole bool, err error) {
	ends, err := logio.Ends(ctx, t.store.Client(), topic)
	if err != nil {
		return false, kafkaconn.Explain(err, "reading topic "+topic)
	}
	partitions := logio.Partitions(len(ends))
	if key != "" {
		partitions = []int32{partitionOfKey(topic, key, len(ends))}
	}
	starts, err := logio.List(ctx, t.store.Client(), topic, partitions, logio.FirstAt(max(t.since().UnixMilli(), 0)))
	if err != nil {
		return false, kafkaconn.Explain(err, "reading topic "+topic)
	}
	whole = true
	for _, partition := range partitions {
		if starts[partition].Offset < 0 {
			continue
		}
		reached, err := t.readPart(ctx, topic, partition, starts[partition].Offset, ends[partition], time.Now().Add(t.readFor/time.Duration(len(partitions))), visit)
		if whole = whole && reached; err != nil {
			return false, err
		}
	}
	return whole, nil
}

// readAttempts reads the delivery log for one subscription.
func (t *tracer) readAttempts(ctx context.Context, s *traced) error {
	mention, e := deliverylog.Mention(t.found.ID), &s.evidence
	whole, err := t.readSince(ctx, t.names.Deliveries, s.ID, func(r *event.Record) {
		var a Attempt
		if string(r.Key) == s.ID && (e.Overtaken.IsZero() || bytes.Contains(r.Value, mention)) && json.Unmarshal(r.Value, &a) == nil {
			t.addAttempt(s, a)
		}
	})
	e.LogCutShort = !whole
	return err
}

func (t *tracer) addAttempt(s *traced, a Attempt) {
	switch e := &s.evidence; {
	case a.SubscriptionID != s.ID || a.Timestamp.Before(e.Created) || !t.maySee(a, s.within):
	case a.Topic != t.event.Topic || a.Partition != t.event.Place.Partition:
	case t.heldBy(a):
		e.Attempts = withAttempt(e.Attempts, a, mostTraced)
	case a.Outcome == deliverylog.Delivered && a.LastOffset > t.event.Offset && e.Overtaken.IsZero():
		e.Overtaken = a.Timestamp
	}
}

// withAttempt makes room by dropping the oldest failure, as a delivery decides the verdict.
func withAttempt(attempts []Attempt, a Attempt, most int) []Attempt {
	if len(attempts) == most {
		i := max(slices.IndexFunc(attempts, func(a Attempt) bool { return a.Outcome != deliverylog.Delivered }), 0)
		attempts = slices.Delete(attempts, i, i+1)
	}
	return append(attempts, a)
}

// heldBy goes by the place too, as an id is unique only within a source.
func (t *tracer) heldBy(a Attempt) bool {
	return a.Topic == t.event.Topic && a.Partition == t.event.Place.Partition &&
		a.FirstOffset <= t.event.LastOffset && t.event.Offset <= a.LastOffset && a.Names(t.found.ID)
}

// readLetters finds the event's dead letters for these subscriptions. It needs their attempts.
func (t *tracer) readLetters(ctx context.Context, subscriptions map[string]*traced) error {
	whole, err := t.readSince(ctx, t.names.DeadLetters, "", func(r *event.Record) {
		l, foreign := t.parseLetter(r)
		// The time tells the event from one that had its offset before the topic was made again.
		if of := l.Record; foreign != nil || of.Topic != t.event.Topic || of.Partition != t.event.Place.Partition ||
			of.Offset != t.event.Offset || !of.Time.IsZero() && of.Time.UnixMilli() != t.event.Time.UnixMilli() {
			return
		}
		if l.Subscription == "" {
			t.refusal = &trace.Letter{Time: l.Time, Reason: l.Reason}
		} else if s := subscriptions[l.Subscription]; s != nil && !l.Time.Before(s.evidence.Created) {
			s.evidence.Letter = t.shownLetter(s, l)
		}
	})
	t.lettersMissing = !whole || !t.lettersKept(ctx)
	return err
}

// shownLetter gives a customer no reason that names the operator's flags, or repeats attempts that it may not see.
func (t *tracer) shownLetter(s *traced, l Letter) *trace.Letter {
	shown := &trace.Letter{Time: l.Time, Reason: l.Reason, Resolved: l.Resolved}
	switch {
	case t.grants.admin:
	case l.Code == "template_too_large":
		shown.Reason = "the filled template is too large, so make it name fewer or smaller values"
	case len(s.evidence.Attempts) == 0:
		shown.Reason = "the endpoint did not accept it"
	}
	return shown
}

// lettersKept reports whether retention can have removed no letter that is younger than the event.
func (t *tracer) lettersKept(ctx context.Context) bool {
	cl, topic := t.store.Client(), t.names.DeadLetters
	ends, err := logio.Ends(ctx, cl, topic)
	if err != nil {
		return false
	}
	starts, err := logio.List(ctx, cl, topic, logio.Partitions(len(ends)), logio.LogStart)
	if err == nil && !slices.ContainsFunc(slices.Collect(maps.Values(starts)), func(start logio.Found) bool { return start.Offset > 0 }) {
		return true
	}
	described, err := kadm.NewClient(cl).DescribeTopicConfigs(ctx, topic)
	if err != nil || len(described) != 1 {
		return false
	}
	limits := make(map[string]int64)
	for _, config := range described[0].Configs {
		limits[config.Key], _ = strconv.ParseInt(config.MaybeValue(), 10, 64) // zero keeps nothing
	}
	age := limits["retention.ms"]
	return limits["retention.bytes"] < 0 && (age < 0 || age > time.Since(t.since()).Milliseconds())
}
