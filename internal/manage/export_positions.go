package manage

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// Offsets mean nothing in another cluster, so a position is exported as a time. A start at a time begins each partition
// at its first record that is no older. So it misses nothing if no record that is owed is older, in whatever order and
// partitions they lie. Timestamps need not grow, which is why all that is owed is read. Every record there counts,
// selected or not: a command lacks the processors' gates and settings to tell.

const (
	partitionsScannedAtOnce = 8
	// nowAllowance exceeds that by which a processor looks back for a start at "now".
	nowAllowance = time.Second
)

// startWords returns start_from. A record without a timestamp is found by no time.
func startWords(oldest time.Time) string {
	if oldest.UnixMilli() <= 0 {
		return state.Earliest
	}
	return oldest.UTC().Format("2006-01-02T15:04:05.000Z")
}

// oldestOwed returns for each subscription a time that no record which it is owed precedes, and at the latest now.
// It also names the topics that an open transaction hides a part of.
func (c Caller) oldestOwed(ctx context.Context, all []stored, now time.Time, scanned Progress) (map[string]time.Time, []string, error) {
	const doing = "reading the positions"
	if err := c.loadCheckpoints(ctx, doing); err != nil {
		return nil, nil, err
	}
	if err := c.readUnanswered(ctx, all); err != nil {
		return nil, nil, kafkaconn.Explain(err, doing)
	}
	search := owedSearch{Caller: c, scanned: scanned, oldest: make(map[string]time.Time, len(all))}
	var ofEvents, ofNotices []stored
	for _, s := range all {
		switch search.oldest[s.ID] = now; {
		case s.isSaved():
			search.oldest[s.ID] = s.savedStart()
		case s.followsNotices():
			ofNotices = append(ofNotices, s)
		default:
			ofEvents = append(ofEvents, s)
		}
	}
	served := c.store.Checkpoints.Served()
	if len(served) == 0 {
		for _, name := range c.names.AllEvents {
			served = append(served, checkpoint.ServedTopic{Name: name})
		}
	}
	for _, topic := range served {
		if err := search.inTopic(ctx, topic, ofEvents); err != nil {
			return nil, nil, kafkaconn.Explain(err, doing)
		}
	}
	if len(ofNotices) > 0 {
		found, err := topics.FindNotices(ctx, c.store.Client(), c.names)
		if err == nil && found.ID == [16]byte{} && found.NoRead != "" {
			err = errors.New("a subscription receives notices, but " + found.NoRead)
		} else if err == nil {
			err = search.inTopic(ctx, checkpoint.ServedTopic{Name: c.names.Notices, Notices: new(checkpoint.NoticesTopic)}, ofNotices)
		}
		if err != nil {
			return nil, nil, kafkaconn.Explain(err, doing)
		}
	}
	return search.oldest, search.unsettled, nil
}

// owedSearch is one run of oldestOwed.
type owedSearch struct {
	Caller
	scanned   Progress
	unsettled []string

	mu     sync.Mutex
	oldest map[string]time.Time
}

func (o *owedSearch) inTopic(ctx context.Context, topic checkpoint.ServedTopic, all []stored) error {
	if len(all) == 0 {
		return nil
	}
	described, err := logio.Describe(ctx, o.store.Client(), logio.Topic{Name: topic.Name})
	if err != nil {
		return err
	}
	// In this order, a record written in between cannot look like one that is held back.
	written, err := logio.List(ctx, o.store.Client(), topic.Name, logio.Partitions(len(described.Partitions)), logio.LogEnd)
	if err != nil {
		return err
	}
	ends, err := logio.Ends(ctx, o.store.Client(), topic.Name)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partitionsScannedAtOnce)
	for partition, end := range ends {
		if end < written[partition].Offset && !slices.Contains(o.unsettled, topic.Name) {
			o.unsettled = append(o.unsettled, topic.Name)
		}
		group.Go(func() error { return o.inPartition(ctx, topic, partition, end, all) })
	}
	return group.Wait()
}

func (o *owedSearch) inPartition(ctx context.Context, topic checkpoint.ServedTopic, partition int32, end int64, all []stored) error {
	positions, err := o.positions(ctx, topic, partition, all)
	if err != nil {
		return err
	}
	stretches := newStretches(positions)
	err = logio.NewScanner(o.store.Client(), topic.Name, partition, o.log).Scan(ctx, slices.Min(positions), end, func(r *event.Record) error {
		stretches.add(r.Offset, r.Time.UnixMilli())
		o.scanned(1)
		return nil
	})
	oldestFrom := stretches.oldestFrom()
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, s := range all {
		if oldest := oldestFrom[positions[i]]; oldest < o.oldest[s.ID].UnixMilli() {
			o.oldest[s.ID] = time.UnixMilli(oldest)
		}
	}
	return err
}

// positions returns for each subscription the lowest offset that it may be owed. Where a start is still to be obeyed,
// the present position counts too, as the record that asks may be rejected.
func (o *owedSearch) positions(ctx context.Context, topic checkpoint.ServedTopic, partition int32, all []stored) ([]int64, error) {
	latest, err := o.checkpointOf(topic, partition)
	if err != nil {
		return nil, err
	}
	positions, firstAt := make([]int64, len(all)), map[int64]int64{}
	for i, s := range all {
		positions[i] = math.MaxInt64
		starts, status := s.pendingStarts()
		if epoch, started := status.Epoch(); started {
			if position := latest.Find(epoch).Offset; position != checkpoint.Unstarted {
				positions[i] = position
			} else if start := *status.Tracking.Start; start.Kind == statusrecord.StartNow && !start.Had(topic.Place(partition).AddedTopic, partition) {
				positions[i] = 0
			} else {
				starts = append(starts, start)
			}
		}
		for _, start := range starts {
			at := start.At.UnixMilli()
			if start.Kind == statusrecord.StartEarliest {
				positions[i] = 0
				break
			} else if start.Kind == statusrecord.StartNow {
				// It is owed whatever has been appended since, however that is stamped.
				at, positions[i] = start.At.Add(-nowAllowance).Truncate(time.Second).UnixMilli(), min(positions[i], latest.Served)
			}
			if _, known := firstAt[at]; !known {
				if firstAt[at], err = logio.AwaitOffset(ctx, o.store.Client(), o.log, topic.Name, partition, logio.FirstAt(at)); err != nil {
					return nil, err
				}
			}
			if firstAt[at] >= 0 {
				positions[i] = min(positions[i], firstAt[at])
			}
		}
	}
	return positions, nil
}

// checkpointOf stands in for a missing checkpoint with the one that a processor would begin with.
func (o *owedSearch) checkpointOf(topic checkpoint.ServedTopic, partition int32) (*checkpoint.Checkpoint, error) {
	latest, err := o.store.Checkpoints.At(topic.Place(partition)).Decode()
	switch identity := o.store.Checkpoints.Identity(); {
	case latest != nil || err != nil:
		return latest, err
	case topic.Added != nil:
		return topic.Added.First(partition), nil
	case topic.Notices != nil:
		return &checkpoint.Checkpoint{}, nil
	case identity != nil && identity.AdoptedAt > 0:
		return &checkpoint.Checkpoint{StatusEnd: identity.AdoptedAt}, nil
	}
	return &checkpoint.Checkpoint{Served: math.MaxInt64}, nil
}

// stretches finds in one reading of a partition the oldest timestamp from each of many positions on.
type stretches struct {
	// starts is in order, and oldest has the timestamp of the records from each up to the next.
	starts, oldest []int64
	current        int
}

func newStretches(positions []int64) *stretches {
	starts := slices.Compact(slices.Sorted(slices.Values(positions)))
	return &stretches{starts: starts, oldest: slices.Repeat([]int64{math.MaxInt64}, len(starts))}
}

// add takes the records in order, from the lowest position on.
func (s *stretches) add(offset, unixMilli int64) {
	for s.current+1 < len(s.starts) && s.starts[s.current+1] <= offset {
		s.current++
	}
	s.oldest[s.current] = min(s.oldest[s.current], unixMilli)
}

// oldestFrom has math.MaxInt64 for a position with no record from there on.
func (s *stretches) oldestFrom() map[int64]int64 {
	from, oldest := make(map[int64]int64, len(s.starts)), int64(math.MaxInt64)
	for i, start := range slices.Backward(s.starts) {
		oldest = min(oldest, s.oldest[i])
		from[start] = oldest
	}
	return from
}
