package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// recorded is what the checkpoints topic says of the deployment, with the ids that were learned later filled in.
type recorded struct {
	// identity is nil before the first processor has run.
	identity *checkpoint.Identity
	served   []checkpoint.ServedTopic
	added    []*checkpoint.AddedTopic
}

func (s *Store) recorded() recorded {
	s.Checkpoints.mu.RLock()
	defer s.Checkpoints.mu.RUnlock()
	set := &s.Checkpoints.set
	r := recorded{served: set.Served(), added: set.AddedTopics()}
	if set.Identity() != nil {
		id := *set.Identity()
		id.EventsID = set.BestID(id.EventsTopic, id.EventsID)
		id.SubscriptionsID, id.StatusID = set.BestID(s.Names.Subscriptions, id.SubscriptionsID), set.BestID(s.Names.Status, id.StatusID)
		r.identity = &id
	}
	return r
}

func (r recorded) serves(topic string) bool {
	return slices.ContainsFunc(r.served, func(t checkpoint.ServedTopic) bool { return t.Name == topic })
}

// nextRecord returns an empty record that would replace the topic's present one.
func (r recorded) nextRecord(topic string) *checkpoint.AddedTopic {
	next := &checkpoint.AddedTopic{Name: topic, Claim: rand.Text()}
	for _, t := range r.added {
		if t.Name == topic {
			next.Generation = t.Generation + 1
		}
	}
	return next
}

// ids has the stored id of each topic that the positions depend on.
func (s *Store) ids(r recorded) map[string]checkpoint.TopicID {
	ids := map[string]checkpoint.TopicID{s.Names.Subscriptions: r.identity.SubscriptionsID, s.Names.Status: r.identity.StatusID}
	for _, t := range r.served {
		ids[t.Name] = t.ID
	}
	return ids
}

// Claim records the identity if the prefix has none, and adds the events topics that are not served yet.
// It returns the identity that holds, unless the stored positions are not the deployment's.
func (s *Store) Claim(ctx context.Context, d Deployment) (*checkpoint.Identity, error) {
	if err := s.claimIdentity(ctx, d); err != nil {
		return nil, err
	}
	for _, t := range d.Events {
		// Another processor's record may be the one that holds, so each is followed by a check.
		stored := s.recorded()
		if err := d.check(stored); err != nil {
			return nil, err
		}
		if !stored.serves(t.Name) {
			if err := s.addTopic(ctx, d, t, stored); err != nil {
				return nil, err
			}
		}
	}
	if err := s.learnIDs(ctx, append([]Topic{d.Subscriptions, d.Status}, d.Events...)); err != nil {
		return nil, err
	}
	stored := s.recorded()
	return stored.identity, d.check(stored)
}

func (s *Store) claimIdentity(ctx context.Context, d Deployment) error {
	// The identity is written before any status, so in this order a status is never seen without it.
	statusEnd, err := logio.Offset(ctx, s.client, d.Status.Name, 0, logio.LogEnd)
	if err != nil {
		return err
	}
	if err := s.SyncCheckpoints(ctx); err != nil || s.Checkpoints.Identity() != nil {
		return err
	}
	if statusEnd > 0 {
		return refuse(fmt.Errorf("topic %s has statuses but topic %s has no positions: it was deleted and made again, or emptied",
			d.Status.Name, d.Checkpoints.Name))
	}

	ours := d.identity()
	if err := s.writeRecord(ctx, []byte(checkpoint.IdentityKey), ours.Encode); err != nil {
		return err
	}
	first := s.Checkpoints.Identity()
	if ours.Version = first.Version; ours != *first {
		// A processor with other settings got there first, and compaction would keep our record in place of theirs.
		if err := s.writeRecord(ctx, []byte(checkpoint.IdentityKey), first.Encode); err != nil {
			s.Logger.Error("could not put back the identity record of another processor", "error", err)
		}
	}
	return nil
}

// addTopic has the subscriptions that exist read the topic from where it ends now.
func (s *Store) addTopic(ctx context.Context, d Deployment, t Topic, stored recorded) error {
	statusEnd, err := logio.Offset(ctx, s.client, d.Status.Name, 0, logio.CommittedEnd)
	if err != nil {
		return err
	}
	record := stored.nextRecord(t.Name)
	if err := s.writeAdded(ctx, d, record, statusEnd, logio.CommittedEnd); err != nil {
		return err
	}
	if statusEnd > 0 {
		s.Logger.Info("events topic added: the subscriptions that exist read it from where it ends now", "topic", t.Name)
	}
	return nil
}

// writeAdded completes the record so that the subscriptions below statusEnd start at that place of its topic, and writes it.
func (s *Store) writeAdded(ctx context.Context, d Deployment, record *checkpoint.AddedTopic, statusEnd int64, from logio.Query) error {
	t, _ := d.EventsTopic(record.Name)
	partitions := logio.Partitions(int(t.Partitions))
	found, err := logio.List(ctx, s.client, t.Name, partitions, from)
	if err != nil {
		return err
	}
	record.ID, record.SubscriptionsID, record.StatusID, record.StatusEnd = t.id(), d.Subscriptions.id(), d.Status.id(), statusEnd
	for _, partition := range partitions {
		record.From = append(record.From, found[partition].Offset)
	}
	return s.writeRecord(ctx, record.Key(), record.Encode)
}

// learnIDs stores the id of each served or state topic that had none so far, so that its recreation is noticed.
func (s *Store) learnIDs(ctx context.Context, topics []Topic) error {
	stored := s.recorded()
	ids := s.ids(stored)
	for _, t := range topics {
		if was, matters := ids[t.Name]; matters && !was.Known() && t.id().Known() {
			learned := checkpoint.LearnedID{Serial: stored.identity.Serial, Topic: t.Name, ID: t.id()}
			if err := s.writeRecord(ctx, learned.Key(), learned.Encode); err != nil {
				return err
			}
		}
	}
	return nil
}

// Survey looks up, after Claim, every served events topic and the topics of the table, by name.
// One that was deleted and made again has a permanent Err.
func (s *Store) Survey(ctx context.Context) (map[string]Topic, error) {
	ids := s.ids(s.recorded())
	found, err := s.describe(ctx, slices.Sorted(maps.Keys(ids)))
	if err != nil {
		return nil, err
	}
	for name, t := range found {
		if ids[name].Differs(t.id()) {
			found[name] = Topic{Topic: logio.Topic{Name: name}, Err: refuse(madeAgain(name))}
		}
	}
	return found, s.learnIDs(ctx, slices.Collect(maps.Values(found)))
}

// writeRecord writes to the checkpoints topic, and returns once the store has read that back.
func (s *Store) writeRecord(ctx context.Context, key []byte, encode func() ([]byte, error)) error {
	value, err := encode()
	if err != nil {
		return err
	}
	offset, err := joint.Write(ctx, s.client, kgo.Record{Topic: s.Names.Checkpoints, Key: key, Value: value})
	if err != nil {
		return fmt.Errorf("writing to topic %s: %w", s.Names.Checkpoints, err)
	}
	return s.Checkpoints.await(ctx, offset+1)
}
