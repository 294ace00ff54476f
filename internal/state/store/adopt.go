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
	stored := s.Checkpoints.Identity()
	if (stored == nil && statusEnd == 0) || (stored != nil && found.check(stored) == nil) {
		return nil, nil
	}
	next, changes := nextIdentity(stored, found, statusEnd)
	oldGroup := group
	if stored != nil {
		oldGroup = stored.Group
	}
	if err := requireStopped(ctx, s.client, oldGroup); err != nil {
		return nil, err
	}
	// The identity comes last, so that an adoption that fails halfway can simply be run again.
	if stored != nil && stored.SubscriptionsID != next.SubscriptionsID {
		if err := s.clearStatuses(ctx); err != nil {
			return nil, err
		}
	}
	if _, err := s.writeIdentity(ctx, next); err != nil {
		return nil, err
	}
	return changes, nil
}

// nextIdentity returns the identity that follows the stored one, which is nil if it was lost.
func nextIdentity(stored *checkpoint.Identity, found Deployment, statusEnd int64) (checkpoint.Identity, []string) {
	const ownStart = "every subscription goes on from its own start, which repeats events"
	next := found.identity()
	if stored == nil {
		return next, []string{fmt.Sprintf("topic %s is new: %s", found.Checkpoints.Name, ownStart)}
	}
	next.Serial, next.Generation, next.AdoptedAt = stored.Serial+1, stored.Generation, stored.AdoptedAt
	var changes []string
	if stored.Group != next.Group {
		changes = append(changes, fmt.Sprintf("group %q takes over from %q", next.Group, stored.Group))
	}
	if stored.EventsTopic != next.EventsTopic || stored.EventsID != next.EventsID {
		next.Generation, next.AdoptedAt = stored.Generation+1, statusEnd
		changes = append(changes, fmt.Sprintf("events topic %s is new: every subscription reads it from its start", next.EventsTopic))
	}
	if stored.SubscriptionsID != next.SubscriptionsID {
		next.Generation, next.AdoptedAt = stored.Generation+1, 0
		changes = append(changes, fmt.Sprintf("topic %s is new: the old statuses are removed, and each record in it is a new subscription",
			found.Subscriptions.Name))
	}
	if stored.StatusID != next.StatusID {
		next.Generation, next.AdoptedAt = stored.Generation+1, 0
		changes = append(changes, fmt.Sprintf("topic %s is new: %s", found.Status.Name, ownStart))
	}
	return next, changes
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
