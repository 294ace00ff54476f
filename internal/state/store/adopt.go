package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Adopt makes the prefix accept the group and the topics as they are now, and says in words what
// that changed. Where positions are lost, subscriptions go back rather than skip anything.
func (s *Store) Adopt(ctx context.Context, group string) ([]string, error) {
	changes, err := s.adopt(ctx, group)
	return changes, kafkaconn.Explain(err, "adopting the topics")
}

func (s *Store) adopt(ctx context.Context, group string) ([]string, error) {
	found, err := s.FindDeployment(ctx, group)
	if err != nil {
		return nil, err
	}
	if err := s.SyncCheckpoints(ctx); err != nil {
		return nil, err
	}
	statusEnd, err := logio.Offset(ctx, s.client, s.Names.Status, 0, logio.LogEnd)
	if err != nil {
		return nil, err
	}
	stored := s.recorded()
	if (stored.identity == nil && statusEnd == 0) || (stored.identity != nil && found.check(stored) == nil) {
		return nil, nil
	}
	a := planAdoption(stored, found, statusEnd)
	if stored.identity != nil {
		group = stored.identity.Group
	}
	if err := requireStopped(ctx, s.client, group); err != nil {
		return nil, err
	}
	// The identity comes last, so that an adoption that fails halfway can simply be run again.
	if a.clearStatuses {
		if err := s.clearStatuses(ctx); err != nil {
			return nil, err
		}
	}
	for _, topic := range a.renewed {
		// With no subscription that starts there, the head need not go back.
		from := logio.LogStart
		if a.statusEnd == 0 {
			from = logio.CommittedEnd
		}
		if err := s.writeAdded(ctx, found, stored.nextRecord(topic), a.statusEnd, from); err != nil {
			return nil, err
		}
	}
	for _, topic := range a.dropped {
		record := stored.nextRecord(topic)
		record.Dropped = true
		if err := s.writeRecord(ctx, record.Key(), record.Encode); err != nil {
			return nil, err
		}
	}
	if err := s.writeRecord(ctx, []byte(checkpoint.IdentityKey), a.identity.Encode); err != nil {
		return nil, err
	}
	return a.changes, s.learnIDs(ctx, found.Events)
}

func requireStopped(ctx context.Context, cl *kgo.Client, group string) error {
	described, err := kadm.NewClient(cl).DescribeGroups(ctx, group)
	if err == nil {
		err = described[group].Err
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("describing group %q: %w", group, err)
	}
	if n := len(described[group].Members); n > 0 {
		return fmt.Errorf("group %q still has %d running processor(s): stop them first, and wait out --session-timeout for any that were killed", group, n)
	}
	return nil
}

// clearStatuses reads the topic for itself, as the table leaves out records that it cannot decode.
func (s *Store) clearStatuses(ctx context.Context) error {
	topic := s.Names.Status
	tail, err := logio.NewTail(s.KafkaOptions, topic, s.Logger)
	if err != nil {
		return err
	}
	defer tail.Close()
	live := make(map[string]bool)
	_, err = tail.ReadToEnd(ctx, 0, func(records []event.Record) error {
		for i := range records {
			live[string(records[i].Key)] = len(records[i].Value) > 0
		}
		return nil
	})
	if err != nil {
		return err
	}
	var tombstones []*kgo.Record
	for id, has := range live {
		if has {
			tombstones = append(tombstones, &kgo.Record{Topic: topic, Key: []byte(id)})
		}
	}
	if err := s.client.ProduceSync(ctx, tombstones...).FirstErr(); err != nil {
		return fmt.Errorf("removing the old statuses from topic %s: %w", topic, err)
	}
	return nil
}
