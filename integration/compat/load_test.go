package compat

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	loadType     = "com.example.load"
	loadInterval = 40 * time.Millisecond
	// loadID has an event's partition, and its place among the load's events there.
	loadID = "p%d-%d"
)

// load produces rounds of one event to each partition.
type load struct {
	d      *deployment
	rounds atomic.Int64
}

func (l *load) produceRound(ctx context.Context) error {
	var records []*kgo.Record
	for partition := range partitions {
		records = append(records, eventRecord(partition, loadType, fmt.Sprintf(loadID, partition, l.rounds.Load())))
	}
	if err := l.d.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("producing the load: %w", err)
	}
	l.rounds.Add(1)
	return nil
}

// produce produces one round.
func (l *load) produce() {
	l.d.t.Helper()
	must(l.d.t, l.produceRound(bounded(l.d.t)))
}

// start produces until stop is called, which lets the last round finish.
func (l *load) start() (stop func()) {
	t := l.d.t
	stopping := make(chan struct{})
	var producer sync.WaitGroup
	producer.Go(func() {
		for {
			select {
			case <-stopping:
				return
			case <-time.After(loadInterval):
			}
			if err := l.produceRound(t.Context()); err != nil {
				if t.Context().Err() == nil {
					t.Error(err)
				}
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopping)
		producer.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// ids returns those of all events produced so far.
func (l *load) ids() []string {
	var ids []string
	for round := range l.rounds.Load() {
		for partition := range partitions {
			ids = append(ids, fmt.Sprintf(loadID, partition, round))
		}
	}
	return ids
}

// byPartition sorts out the requests of a subscriber to the load.
func (s *subscriber) byPartition(requests []testbed.Request) (sorted [partitions][]testbed.Request) {
	s.d.t.Helper()
	for _, request := range requests {
		var partition, round int
		if len(request.EventIDs) == 0 {
			s.d.t.Fatalf("subscriber %s got a request without events: %s", s.id, request.Body)
		}
		if _, err := fmt.Sscanf(request.EventIDs[0], loadID, &partition, &round); err != nil {
			s.d.t.Fatalf("subscriber %s got %s, which it does not select", s.id, request.EventIDs[0])
		}
		sorted[partition] = append(sorted[partition], request)
	}
	return sorted
}

// requireOrderAndSameRetries checks all requests so far. In each partition, one that failed is followed by the same
// request, and one that was acknowledged by the very next events. As every stop is clean, nothing may be repeated.
func (s *subscriber) requireOrderAndSameRetries() {
	t := s.d.t
	t.Helper()
	for partition, requests := range s.byPartition(s.Requests()) {
		next := 0
		for i, request := range requests {
			if i > 0 && !requests[i-1].Acknowledged() {
				if failed := requests[i-1]; request.WebhookID() != failed.WebhookID() || !bytes.Equal(request.Body, failed.Body) {
					t.Fatalf("subscriber %s failed %s, and the retry is %s", s.id, describe(failed), describe(request))
				}
				continue
			}
			for _, id := range request.EventIDs {
				if want := fmt.Sprintf(loadID, partition, next); id != want {
					t.Fatalf("subscriber %s got %s where %s was next, in %s", s.id, id, want, describe(request))
				}
				next++
			}
		}
	}
}

func describe(r testbed.Request) string {
	return fmt.Sprintf("request %s with events %s to %s", r.WebhookID(), r.EventIDs[0], r.EventIDs[len(r.EventIDs)-1])
}
