package store

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

// RequestUpdate is the latest record of an on-demand request.
type RequestUpdate struct {
	ID      string
	Request request.Request
	// Err is set, in place of Request, if the record cannot be read.
	Err error
	// Ended means that the request is finished or withdrawn.
	Ended bool
	// Earlier means that the record was read before the watcher began.
	Earlier bool
}

// requests holds the open on-demand requests.
type requests struct {
	mu       sync.Mutex
	open     map[string]RequestUpdate
	watchers map[*requestWatcher]bool
	// resolved is what the redrives and redeliveries have left behind.
	resolved request.Resolved
}

type requestWatcher func(RequestUpdate)

func (rs *requests) apply(records []event.Record) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for i := range records {
		r := &records[i]
		rs.resolved.Apply(r)
		id, isRequest := request.IDOf(r)
		if !isRequest {
			continue
		}
		update := RequestUpdate{ID: id, Ended: len(r.Value) == 0}
		update.Request, update.Err = request.Decode(r)
		if rs.open[id] = update; update.Ended {
			delete(rs.open, id)
		}
		for watch := range rs.watchers {
			(*watch)(update)
		}
	}
}

// WatchRequests gives watch the open requests, oldest first, and then every update until stop is
// called. watch is called for one update at a time, and must not block. The checkpoints must have been loaded.
func (s *Store) WatchRequests(watch func(RequestUpdate)) (stop func()) {
	rs, watcher := &s.requests, requestWatcher(watch)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	oldestFirst := func(a, b RequestUpdate) int { return a.Request.RequestedAt.Compare(b.Request.RequestedAt) }
	for _, update := range slices.SortedFunc(maps.Values(rs.open), oldestFirst) {
		update.Earlier = true
		watch(update)
	}
	rs.watchers[&watcher] = true
	return func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		delete(rs.watchers, &watcher)
	}
}

// OpenResends counts the open redrives and redeliveries, by subscription.
func (s *Store) OpenResends() map[string]int {
	s.requests.mu.Lock()
	defer s.requests.mu.Unlock()
	counts := make(map[string]int)
	for _, update := range s.requests.open {
		if len(update.Request.Places()) > 0 {
			counts[update.Request.Subscription]++
		}
	}
	return counts
}

// PutRequest writes a new request, or the progress of one.
func (s *Store) PutRequest(ctx context.Context, r request.Request) error {
	value, err := r.Encode()
	if err != nil {
		return kafkaconn.Final(err)
	}
	_, err = joint.Write(ctx, s.client, kgo.Record{Topic: s.Names.Checkpoints, Key: r.Key(), Value: value})
	return err
}

// EndRequest writes the request's tombstone with the results in a header, so that one record both
// ends the request and reports on it.
func (s *Store) EndRequest(ctx context.Context, r request.Request) error {
	value, err := r.Encode()
	if err != nil {
		return kafkaconn.Final(err)
	}
	headers := []kgo.RecordHeader{{Key: request.FinalHeader, Value: value}}
	_, err = joint.Write(ctx, s.client, kgo.Record{Topic: s.Names.Checkpoints, Key: r.Key(), Headers: headers})
	return err
}
