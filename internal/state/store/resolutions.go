package store

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

// IsResolved reports whether a dead letter that was written at that time has been delivered since, as far as
// the checkpoints topic has been read.
func (s *Store) IsResolved(d request.Delivery, written time.Time) bool {
	s.requests.mu.Lock()
	defer s.requests.mu.Unlock()
	return s.requests.resolved.Has(d, written)
}

// ResolutionsBefore returns the ids of those that are older than the time.
func (s *Store) ResolutionsBefore(t time.Time) []string {
	s.requests.mu.Lock()
	defer s.requests.mu.Unlock()
	return s.requests.resolved.Before(t)
}

// PutResolution writes a new resolution, or one that has grown.
func (s *Store) PutResolution(ctx context.Context, r request.Resolution) error {
	value, err := r.Encode()
	if err != nil {
		return kafkaconn.Final(err)
	}
	_, err = joint.Write(ctx, s.client, kgo.Record{Topic: s.Names.Checkpoints, Key: request.ResolutionKey(r.ID), Value: value})
	return err
}

// DropResolutions writes their tombstones.
func (s *Store) DropResolutions(ctx context.Context, ids []string) error {
	const atOnce = 500
	for some := range slices.Chunk(ids, atOnce) {
		records := make([]kgo.Record, len(some))
		for i, id := range some {
			records[i] = kgo.Record{Topic: s.Names.Checkpoints, Key: request.ResolutionKey(id)}
		}
		if _, err := joint.Write(ctx, s.client, records...); err != nil {
			return err
		}
	}
	return nil
}
