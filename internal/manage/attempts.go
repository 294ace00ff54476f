package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	firstWindow   = 256
	largestWindow = 64 << 10
	// mostHeld is how many attempts EachAttempt keeps in memory. For more, it reads the log twice.
	mostHeld = 100
	// Attempts are stamped by processors and subscriptions by the broker, whose clocks may differ.
	clockAllowance = 5 * time.Minute
	// Processors gather attempts for a moment before they write them.
	logDelay = 250 * time.Millisecond
)

// Attempt is one entry of the delivery log.
type Attempt = deliverylog.Attempt

// Log is the latest attempts of one subscription, oldest first.
type Log struct {
	SubscriptionID string    `json:"subscription_id"`
	Attempts       []Attempt `json:"attempts"`
	// SearchedBackTo is set if time ran out: there may be more attempts before it.
	SearchedBackTo time.Time `json:"searched_back_to,omitzero"`
}

// awaitLog gives an attempt that has just ended the time to reach the delivery log.
func awaitLog(ctx context.Context) { _ = kafkaconn.Sleep(ctx, logDelay) } // the search that follows reports ctx's error

// AttemptsQuery bounds a search of the delivery log.
type AttemptsQuery struct {
	Limit int
	// SearchFor is the time after which the search goes no further back.
	SearchFor time.Duration
	// The rest selects attempts, and a zero field selects all. Since is a time, or an age such as 2h.
	EventID, Outcome, Since string
}

// Attempts returns a subscription's latest attempts. It leaves out those of an earlier subscription with
// the same id, which may have been another owner's.
func (c Caller) Attempts(ctx context.Context, id string, q AttemptsQuery) (Log, error) {
	s, err := c.findGranted(ctx, id)
	if err != nil {
		return Log{}, err
	}
	end, err := c.beginSearch(ctx)
	if err != nil {
		return Log{}, err
	}
	defer end()
	log, err := c.ownAttempts(ctx, s, q)
	if err = cmp.Or(err, c.requireKey(ctx)); err != nil {
		return Log{}, err
	}
	return log, nil
}

func (c Caller) ownAttempts(ctx context.Context, s stored, q AttemptsQuery) (Log, error) {
	f, err := q.filter(time.Now())
	if err != nil {
		return Log{}, err
	}
	created, err := c.createdAt(ctx, s)
	if err != nil {
		return Log{}, err
	}
	if created.After(f.since) {
		f.since = created
	}
	if !c.grants.admin {
		// Hidden attempts must not count towards the limit, or a search by id could tell that they exist.
		r := s.reach()
		f.visible = func(a Attempt) bool { return c.maySee(a, r) }
	}
	log, err := c.selectAttempts(ctx, s.ID, f, q.Limit, q.SearchFor)
	return withoutGrants(log), err
}

func withoutGrants(log Log) Log {
	for i := range log.Attempts {
		log.Attempts[i].Grant = nil
	}
	return log
}

// AllAttempts returns the latest attempts under the id, also those of subscriptions that were deleted.
func (c Caller) AllAttempts(ctx context.Context, id string, q AttemptsQuery) (Log, error) {
	if err := c.requireAdmin(); err != nil {
		return Log{}, err
	}
	f, err := q.filter(time.Now())
	if err != nil {
		return Log{}, err
	}
	awaitLog(ctx)
	log, err := c.selectAttempts(ctx, id, f, q.Limit, q.SearchFor)
	// The log outlives a subscription, so an unknown id is a mistake only if it has no attempts.
	if err == nil && len(log.Attempts) == 0 {
		_, err = c.find(ctx, id)
	}
	return withoutGrants(log), err
}

// EachAttempt visits what AllAttempts would return, and returns its SearchedBackTo. Its memory does not grow with the limit.
func (c Caller) EachAttempt(ctx context.Context, id string, q AttemptsQuery, visit func(Attempt) error) (time.Time, error) {
	if q.Limit <= mostHeld {
		log, err := c.AllAttempts(ctx, id, q)
		for i := 0; err == nil && i < len(log.Attempts); i++ {
			err = visit(log.Attempts[i])
		}
		return log.SearchedBackTo, err
	}
	if err := c.requireAdmin(); err != nil {
		return time.Time{}, err
	}
	f, err := q.filter(time.Now())
	if err != nil {
		return time.Time{}, err
	}
	awaitLog(ctx)
	p, err := c.locateAttempts(ctx, id, f)
	if err != nil {
		return time.Time{}, err
	}
	first, searchedBackTo, err := p.firstOfLatest(ctx, q)
	if err != nil {
		return time.Time{}, err
	}
	if first == p.end {
		_, err = c.find(ctx, id)
		return searchedBackTo, err
	}
	_, err = p.scan(ctx, first, p.end, func(r *event.Record) error {
		if a, valid := p.decode(r.Value); valid {
			a.Grant = nil
			return visit(a)
		}
		return nil
	})
	return searchedBackTo, err
}

// SeveralTopics reports whether a partition's number alone does not say where an attempt's events came from.
func (c Caller) SeveralTopics(ctx context.Context) (bool, error) {
	if err := c.requireAdmin(); err != nil {
		return false, err
	}
	if err := c.loadCheckpoints(ctx, "reading which topics are served"); err != nil {
		return false, err
	}
	return len(c.store.Checkpoints.Served()) > 1, nil
}

func (c Caller) attemptsSince(ctx context.Context, id string, since time.Time, limit int, searchFor time.Duration) (Log, error) {
	return c.selectAttempts(ctx, id, attemptFilter{since: since}, limit, searchFor)
}

func (c Caller) selectAttempts(ctx context.Context, id string, f attemptFilter, limit int, searchFor time.Duration) (Log, error) {
	p, err := c.locateAttempts(ctx, id, f)
	if err != nil {
		return Log{}, err
	}
	found := Log{SubscriptionID: id, Attempts: []Attempt{}}
	found.SearchedBackTo, err = p.searchBack(searchFor, func(from, to int64) (time.Time, bool, error) {
		attempts, reached, err := p.latest(ctx, from, to, limit-len(found.Attempts))
		found.Attempts = slices.Insert(found.Attempts, 0, attempts...)
		return reached, len(found.Attempts) == limit, err
	})
	if err != nil {
		return Log{}, err
	}
	return found, nil
}

// attemptsPartition is the partition of the delivery log that has one id's attempts, among others'.
type attemptsPartition struct {
	id         string
	filter     attemptFilter
	scanner    *logio.Scanner
	start, end int64
	// pace is told how many bytes each scan has read.
	pace func(context.Context, int) error
}

func (c Caller) locateAttempts(ctx context.Context, id string, f attemptFilter) (attemptsPartition, error) {
	cl, topic := c.store.Client(), c.names.Deliveries
	described, err := logio.Describe(ctx, cl, logio.Topic{Name: topic})
	if err != nil {
		return attemptsPartition{}, kafkaconn.Explain(err, "reading the delivery log")
	}
	partition := partitionOfKey(topic, id, len(described.Partitions))
	p := attemptsPartition{id: id, filter: f, scanner: logio.NewScanner(cl, topic, partition, c.log), pace: c.pace}
	if p.start, err = logio.Offset(ctx, cl, topic, partition, logio.LogStart); err == nil {
		p.end, err = logio.Offset(ctx, cl, topic, partition, logio.CommittedEnd)
	}
	return p, kafkaconn.Explain(err, "reading the delivery log")
}

// partitionOfKey hashes a key as the writer's default partitioner does.
func partitionOfKey(topic, key string, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(&kgo.Record{Key: []byte(key)}, partitions))
}

// searchBack has search read growing windows, from the end backwards, until it is done. It starts no further
// window after searchFor, and then returns the time that was reached.
func (p attemptsPartition) searchBack(
	searchFor time.Duration, search func(from, to int64) (reached time.Time, done bool, err error),
) (time.Time, error) {
	giveUpAt := time.Now().Add(searchFor)
	for window, to := int64(firstWindow), p.end; to > p.start; window = min(4*window, largestWindow) {
		from := max(p.start, to-window)
		reached, done, err := search(from, to)
		if err != nil || done || from == p.start || !reached.IsZero() && reached.Before(p.filter.since.Add(-clockAllowance)) {
			return time.Time{}, err
		}
		if !reached.IsZero() && time.Now().After(giveUpAt) {
			return reached.UTC(), nil
		}
		to = from
	}
	return time.Time{}, nil
}

// firstOfLatest returns the offset at which the latest attempts begin, which is p.end if there are none.
func (p attemptsPartition) firstOfLatest(ctx context.Context, q AttemptsQuery) (first int64, searchedBackTo time.Time, err error) {
	first, missing := p.end, q.Limit
	searchedBackTo, err = p.searchBack(q.SearchFor, func(from, to int64) (time.Time, bool, error) {
		var offsets []int64
		reached, err := p.scan(ctx, from, to, func(r *event.Record) error {
			offsets = append(offsets, r.Offset)
			return nil
		})
		if taken := min(missing, len(offsets)); taken > 0 {
			first, missing = offsets[len(offsets)-taken], missing-taken
		}
		return reached, missing == 0, err
	})
	return first, searchedBackTo, err
}

// latest returns the last attempts in the range, and the time of the range's first record.
func (p attemptsPartition) latest(ctx context.Context, from, to int64, limit int) ([]Attempt, time.Time, error) {
	var values [][]byte
	reached, err := p.scan(ctx, from, to, func(r *event.Record) error {
		values = append(values, slices.Clone(r.Value))
		values = values[max(0, len(values)-limit):]
		return nil
	})
	var attempts []Attempt
	for _, value := range values {
		if a, valid := p.decode(value); valid {
			attempts = append(attempts, a)
		}
	}
	return attempts, reached, err
}

// scan visits the id's selected records in the range, and returns the time of the range's first record.
func (p attemptsPartition) scan(ctx context.Context, from, to int64, visit func(*event.Record) error) (oldest time.Time, err error) {
	read := 0
	err = p.scanner.Scan(ctx, from, to, func(r *event.Record) error {
		if read += len(r.Value); oldest.IsZero() {
			oldest = r.Time
		}
		if string(r.Key) != p.id || !p.filter.selects(r.Value) {
			return nil
		}
		return visit(r)
	})
	if err != nil {
		return oldest, err
	}
	return oldest, p.pace(ctx, read/scanDiscount)
}

func (p attemptsPartition) decode(value []byte) (a Attempt, valid bool) {
	err := json.Unmarshal(value, &a)
	return a, err == nil && a.SubscriptionID == p.id
}
