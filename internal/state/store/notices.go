package store

import (
	"context"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// ClaimNotices follows Claim, and ties the positions among the notices to that topic. It gives up those in any other.
func (s *Store) ClaimNotices(ctx context.Context, topic logio.Topic) (checkpoint.ServedTopic, error) {
	if err := s.SyncCheckpoints(ctx); err != nil {
		return checkpoint.ServedTopic{}, err
	}
	identity := s.recorded().identity
	ours := &checkpoint.NoticesTopic{ID: checkpoint.IDOf(topic.ID), SubscriptionsID: identity.SubscriptionsID, StatusID: identity.StatusID}
	served := checkpoint.ServedTopic{Name: topic.Name, ID: ours.ID, Notices: ours}

	s.Checkpoints.mu.RLock()
	stored := s.Checkpoints.set.NoticesTopic()
	s.Checkpoints.mu.RUnlock()
	if stored != nil {
		ours.Version, ours.Generation = stored.Version, stored.Generation
		switch {
		case *ours == *stored:
			return served, nil
		case stored.ID.Differs(ours.ID) || stored.SubscriptionsID.Differs(ours.SubscriptionsID) || stored.StatusID.Differs(ours.StatusID):
			ours.Generation++
			s.Logger.Warn("the notices topic or a state topic was made again: every subscription to notices goes on from its own start", "topic", topic.Name)
		}
	}
	return served, s.writeRecord(ctx, ours.Key(), ours.Encode)
}
