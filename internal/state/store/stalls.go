package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/state/stall"
)

// stalls holds each processor's latest report, by its run.
type stalls struct {
	mu      sync.Mutex
	reports map[string]stall.Report
}

func (ss *stalls) apply(records []event.Record) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for i := range records {
		switch r, isReport := stall.Decode(&records[i]); {
		case !isReport:
		case len(r.Stalls) == 0:
			delete(ss.reports, r.Run)
		default:
			ss.reports[r.Run] = r
		}
	}
}

// StallReports returns those that have been read from the checkpoints topic, expired ones too.
func (s *Store) StallReports() []stall.Report {
	s.stalls.mu.Lock()
	defer s.stalls.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.stalls.reports), func(a, b stall.Report) int { return strings.Compare(a.Run, b.Run) })
}

// PutStallReport replaces the report of that run. One without stalls removes it.
func (s *Store) PutStallReport(ctx context.Context, r stall.Report) error {
	value, err := r.Encode()
	if err != nil {
		return err
	}
	_, err = joint.Write(ctx, s.client, kgo.Record{Topic: s.Names.Checkpoints, Key: r.Key(), Value: value})
	return err
}
