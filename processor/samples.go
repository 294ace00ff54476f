package processor

import (
	"context"
	"maps"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	sampleEvery = 250 * time.Millisecond
	// The log between a new subscription's sample and the head is read twice, so samples come
	// closer together while both subscriptions and events keep coming.
	sampleOftenEvery = 25 * time.Millisecond
	sampleOftenFor   = 2 * time.Second
	// A sample may be this much older than a record when Kafka answers slowly. A few events too
	// many are better than relying on timestamps, which producers may set wrongly.
	sampleServesFor = 3 * time.Second
	// This covers well over a minute in which subscriptions never stop changing.
	keptSamples = 4096
)

// sample holds the ends of the events partitions, listed before the end of the subscriptions topic. So a
// subscription record at or past subscriptionsEnd was written after every event below those ends.
type sample struct {
	began            time.Time
	ends             map[int32]logio.Found
	subscriptionsEnd int64
	// outdated is when a later record was first seen, or zero.
	outdated time.Time
}

// samples turns the start "now" into offsets without trusting any timestamp.
// Of samples with the same subscriptionsEnd it keeps only the last.
type samples struct {
	partitions atomic.Int32

	mu   sync.Mutex
	kept []sample
}

func (p *Processor) sampleEnds(ctx context.Context) error {
	for {
		err := kafkaconn.Retry(ctx, p.log, "listing the ends of the topics", func() error { return p.takeSample(ctx) })
		if err != nil {
			return err
		}
		if err := kafkaconn.Sleep(ctx, p.samples.pause()); err != nil {
			return err
		}
	}
}

func (p *Processor) takeSample(ctx context.Context) error {
	list := func(topic string, partitions int32, within time.Duration) (map[int32]logio.Found, error) {
		ctx, cancel := context.WithTimeout(ctx, within)
		defer cancel()
		return logio.List(ctx, p.client, topic, logio.Partitions(int(partitions)), logio.LogEnd)
	}
	began := time.Now()
	// A partition without a leader does not spoil the sample for the others. Its reader reports it.
	ends, _ := list(p.names.Events, p.samples.partitions.Load(), time.Second)
	subscriptions, err := list(p.names.Subscriptions, 1, sampleServesFor)
	if err != nil {
		return err
	}
	p.samples.add(sample{began: began, ends: ends, subscriptionsEnd: subscriptions[0].Offset}, time.Now())
	return nil
}

func (s *samples) add(next sample, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.kept); n > 0 {
		last := &s.kept[n-1]
		switch {
		case next.subscriptionsEnd < last.subscriptionsEnd:
			// A new leader has not caught up yet.
			return
		case next.subscriptionsEnd == last.subscriptionsEnd:
			*last = next
			return
		}
		last.outdated = now
	}
	if len(s.kept) == keptSamples {
		s.kept = slices.Delete(s.kept, 0, keptSamples/4)
	}
	s.kept = append(s.kept, next)
}

// before returns the partition's end just before the subscription record at that revision was written.
func (s *samples) before(revision int64, partition int32, now time.Time) (int64, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	later := sort.Search(len(s.kept), func(i int) bool { return s.kept[i].subscriptionsEnd > revision })
	if later == 0 {
		return 0, false
	}
	last := s.kept[later-1]
	writtenBy := last.outdated
	if writtenBy.IsZero() {
		writtenBy = now
	}
	end, listed := last.ends[partition]
	return end.Offset, listed && writtenBy.Sub(last.began) <= sampleServesFor
}

func (s *samples) pause() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.kept); n > 1 && s.kept[n-1].began.Sub(s.kept[n-2].began) < sampleOftenFor && !maps.Equal(s.kept[n-1].ends, s.kept[n-2].ends) {
		return sampleOftenEvery
	}
	return sampleEvery
}

func (s *samples) newest() sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.kept) == 0 {
		return sample{}
	}
	return s.kept[len(s.kept)-1]
}

func (s *samples) end(partition int32) (int64, bool) {
	end, listed := s.newest().ends[partition]
	return end.Offset, listed
}

func (s *samples) answering(now time.Time) bool { return now.Sub(s.newest().began) < 5*time.Second }
