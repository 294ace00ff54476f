package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Deployment is the group and the topics as the cluster has them now. A topic prefix is tied to one
// group and to these very topics, as the stored positions mean nothing for any other.
type Deployment struct {
	Group                                      string
	Events, Subscriptions, Status, Checkpoints logio.Topic
	Partitions                                 int
}

// FindDeployment looks the topics up.
func (s *Store) FindDeployment(ctx context.Context, group string) (Deployment, error) {
	d, names := Deployment{Group: group}, s.Names
	d.Events.Name, d.Subscriptions.Name, d.Status.Name, d.Checkpoints.Name = names.Events, names.Subscriptions, names.Status, names.Checkpoints
	for _, topic := range []*logio.Topic{&d.Events, &d.Subscriptions, &d.Status, &d.Checkpoints} {
		described, err := logio.Describe(ctx, s.client, *topic)
		if err != nil {
			return Deployment{}, err
		}
		topic.ID = described.TopicID
		if topic == &d.Events {
			d.Partitions = len(described.Partitions)
		}
	}
	return d, nil
}

func (d *Deployment) identity() checkpoint.Identity {
	id := func(t logio.Topic) checkpoint.TopicID { return checkpoint.IDOf(t.ID) }
	return checkpoint.Identity{
		Group: d.Group, EventsTopic: d.Events.Name,
		EventsID: id(d.Events), SubscriptionsID: id(d.Subscriptions), StatusID: id(d.Status),
	}
}

// check returns a permanent error for an identity that is not the deployment's.
func (d *Deployment) check(stored *checkpoint.Identity) error {
	now := d.identity()
	var faults []string
	if stored.Group != now.Group {
		faults = append(faults, fmt.Sprintf(
			"these topics belong to group %q, not %q: give that --group, or another --topic-prefix", stored.Group, now.Group))
	}
	madeAgain := func(t logio.Topic, was, is checkpoint.TopicID) {
		if was != is {
			faults = append(faults, fmt.Sprintf("topic %s was deleted and made again", t.Name))
		}
	}
	if stored.EventsTopic != now.EventsTopic {
		faults = append(faults, fmt.Sprintf("the stored positions are in events topic %s, not %s", stored.EventsTopic, now.EventsTopic))
	} else {
		madeAgain(d.Events, stored.EventsID, now.EventsID)
	}
	madeAgain(d.Subscriptions, stored.SubscriptionsID, now.SubscriptionsID)
	madeAgain(d.Status, stored.StatusID, now.StatusID)
	if len(faults) == 0 {
		return nil
	}
	return refuse(strings.Join(faults, "; "))
}

func refuse(cause string) error {
	return kafkaconn.Refusal(fmt.Errorf(
		"%s. If the change is meant, stop the processors and run `eep-stream topics adopt` with these same settings", cause))
}

// Claim records the identity if the prefix has none, and returns the one that holds unless check refuses it.
func (s *Store) Claim(ctx context.Context, d Deployment) (*checkpoint.Identity, error) {
	// The identity is written before any status, so in this order a status is never seen without it.
	statusEnd, err := logio.Offset(ctx, s.client, d.Status.Name, 0, logio.LogEnd)
	if err != nil {
		return nil, err
	}
	if err := s.SyncCheckpoints(ctx); err != nil {
		return nil, err
	}
	if stored := s.Checkpoints.Identity(); stored != nil {
		return stored, d.check(stored)
	}
	if statusEnd > 0 {
		return nil, refuse(fmt.Sprintf("topic %s has statuses but topic %s has no positions: it was deleted and made again, or emptied",
			d.Status.Name, d.Checkpoints.Name))
	}

	offset, err := s.writeIdentity(ctx, d.identity())
	if err != nil {
		return nil, err
	}
	if err := s.Checkpoints.await(ctx, offset+1); err != nil {
		return nil, err
	}
	first := s.Checkpoints.Identity()
	refusal := d.check(first)
	if refusal != nil {
		// Another group got there first, and compaction would keep our record in place of theirs.
		if _, err := s.writeIdentity(ctx, *first); err != nil {
			s.Logger.Error("could not put back the identity record of another group", "error", err)
		}
	}
	return first, refusal
}

func (s *Store) writeIdentity(ctx context.Context, id checkpoint.Identity) (int64, error) {
	value, err := id.Encode()
	if err != nil {
		return 0, err
	}
	record := &kgo.Record{Topic: s.Names.Checkpoints, Key: []byte(checkpoint.IdentityKey), Value: value}
	return logio.Write(ctx, s.client, record)
}
