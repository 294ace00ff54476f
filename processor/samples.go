package processor

import (
	"context"
	"maps"
	"slices"
	"sort"
	"sync"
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
	began time.Time
	// ends has, by topic and partition, an offset or unlisted. It never changes.
	ends             map[string][]int64
	subscriptionsEnd int64
	// outdated is when a later record was first seen, or zero.
	outdated time.Time
}

// samples turns the start "now" into offsets without trusting any timestamp.
// Of samples with the same subscriptionsEnd it keeps only the last.
type samples struct {
	logEnds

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
	began := time.Now()
	heads := make(map[topicPartition]int64)
	for _, w := range p.group.owned() {
		if w.shown.loaded.Load() {
			heads[w.topicPartition()] = w.shown.head.Load()
		}
	}
	var listing sync.WaitGroup
	// The end of the notices is for their lag. It stays out of the sample, which would outlive a topic that is made again.
	if _, read := heads[topicPartition{p.names.Notices, 0}]; read {
		listing.Go(func() { _ = p.listLogEnds(ctx, p.names.Notices, []int32{0}, time.Second) })
	}
	for _, t := range p.events {
		if due := p.samples.due(t.Name, t.partitions.Load(), heads, began); len(due) > 0 {
			// A partition without a leader does not spoil the sample for the others. Its reader reports it.
			listing.Go(func() { _ = p.listLogEnds(ctx, t.Name, due, time.Second) })
		}
	}
	listing.Wait()
	if err := p.listLogEnds(ctx, p.names.Subscriptions, []int32{0}, sampleServesFor); err != nil {
		return err
	}
	next := sample{began: began, ends: make(map[string][]int64, len(p.events)), subscriptionsEnd: p.samples.all(p.names.Subscriptions)[0]}
	for _, t := range p.events {
		next.ends[t.Name] = p.samples.all(t.Name)
	}
	p.samples.add(next, time.Now())
	return nil
}

func (p *Processor) listLogEnds(ctx context.Context, topic string, partitions []int32, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	began := time.Now()
	found, err := logio.List(ctx, p.client, topic, partitions, logio.LogEnd)
	p.samples.listed(topic, partitions, found, began)
	return err
}

func (s *samples) add(next sample, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.kept); n > 0 {
		last := &s.kept[n-1]
		if sameEnds(next.ends, last.ends) {
			next.ends = last.ends
		}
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

func sameEnds(a, b map[string][]int64) bool { return maps.EqualFunc(a, b, slices.Equal) }

// before returns the partition's end just before the subscription record at that revision was written.
func (s *samples) before(revision int64, at topicPartition, now time.Time) (int64, bool) {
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
	ends := last.ends[at.topic]
	if int(at.partition) >= len(ends) || ends[at.partition] == unlisted {
		return 0, false
	}
	return ends[at.partition], writtenBy.Sub(last.began) <= sampleServesFor
}

func (s *samples) pause() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.kept); n > 1 && s.kept[n-1].began.Sub(s.kept[n-2].began) < sampleOftenFor && !sameEnds(s.kept[n-1].ends, s.kept[n-2].ends) {
		return sampleOftenEvery
	}
	return sampleEvery
}

func (s *samples) answering(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.kept) > 0 && now.Sub(s.kept[len(s.kept)-1].began) < 5*time.Second
}
