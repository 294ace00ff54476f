// Package identity ties a topic prefix to one group and one life of each topic, as the stored
// positions mean nothing for any other.
package identity

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Found is what the cluster has now.
type Found struct {
	Group                                      string
	Events, Subscriptions, Status, Checkpoints logio.Topic
	Partitions                                 int
}

// Find looks the topics up.
func Find(ctx context.Context, cl *kgo.Client, names topics.Names, group string) (Found, error) {
	f := Found{Group: group}
	f.Events.Name, f.Subscriptions.Name, f.Status.Name, f.Checkpoints.Name = names.Events, names.Subscriptions, names.Status, names.Checkpoints
	for _, topic := range f.Topics() {
		described, err := logio.Describe(ctx, cl, *topic)
		if err != nil {
			return Found{}, err
		}
		topic.ID = described.TopicID
		if topic == &f.Events {
			f.Partitions = len(described.Partitions)
		}
	}
	return f, nil
}

// Topics returns the topics that positions depend on.
func (f *Found) Topics() []*logio.Topic {
	return []*logio.Topic{&f.Events, &f.Subscriptions, &f.Status, &f.Checkpoints}
}

func (f *Found) identity() checkpoint.Identity {
	// This is how Kafka's own tools print an id.
	id := func(t logio.Topic) string { return base64.RawURLEncoding.EncodeToString(t.ID[:]) }
	return checkpoint.Identity{
		Group: f.Group, EventsTopic: f.Events.Name,
		EventsID: id(f.Events), SubscriptionsID: id(f.Subscriptions), StatusID: id(f.Status),
	}
}

// Check refuses, for good, an identity that is not that of what was found.
func (f *Found) Check(stored *checkpoint.Identity) error {
	now := f.identity()
	var faults []string
	if stored.Group != now.Group {
		faults = append(faults, fmt.Sprintf(
			"these topics belong to group %q, not %q: give that --group, or another --topic-prefix", stored.Group, now.Group))
	}
	madeAgain := func(t logio.Topic, was, is string) {
		if was != is {
			faults = append(faults, fmt.Sprintf("topic %s was deleted and made again", t.Name))
		}
	}
	if stored.EventsTopic != now.EventsTopic {
		faults = append(faults, fmt.Sprintf("the stored positions are in events topic %s, not %s", stored.EventsTopic, now.EventsTopic))
	} else {
		madeAgain(f.Events, stored.EventsID, now.EventsID)
	}
	madeAgain(f.Subscriptions, stored.SubscriptionsID, now.SubscriptionsID)
	madeAgain(f.Status, stored.StatusID, now.StatusID)
	if len(faults) == 0 {
		return nil
	}
	return refuse(strings.Join(faults, "; "))
}

func refuse(cause string) error {
	return kafkaconn.Refusal(fmt.Errorf(
		"%s. If the change is meant, stop the processors and run `eep-stream topics adopt` with these same settings", cause))
}

// Claim records the identity if the prefix has none, and returns the one that holds unless Check refuses it.
func (f *Found) Claim(ctx context.Context, cl *kgo.Client, records *checkpoint.Follower, log *slog.Logger) (*checkpoint.Identity, error) {
	// A status follows its writer's identity, so looking in this order finds the one only with the other.
	statusEnd, err := logio.Offset(ctx, cl, f.Status.Name, 0, logio.LogEnd)
	if err != nil {
		return nil, err
	}
	end, err := logio.Offset(ctx, cl, f.Checkpoints.Name, 0, logio.LogEnd)
	if err != nil {
		return nil, err
	}
	if err := records.Await(ctx, end); err != nil {
		return nil, err
	}
	if stored := records.Identity(); stored != nil {
		return stored, f.Check(stored)
	}
	if statusEnd > 0 {
		return nil, refuse(fmt.Sprintf("topic %s has statuses but topic %s has no positions: it was deleted and made again, or emptied",
			f.Status.Name, f.Checkpoints.Name))
	}

	offset, err := write(ctx, cl, f.Checkpoints.Name, f.identity())
	if err != nil {
		return nil, err
	}
	if err := records.Await(ctx, offset+1); err != nil {
		return nil, err
	}
	first := records.Identity()
	refusal := f.Check(first)
	if refusal != nil {
		// Another group got there first, and compaction would keep our record in place of theirs.
		if _, err := write(ctx, cl, f.Checkpoints.Name, *first); err != nil {
			log.Error("could not put back the identity record of another group", "error", err)
		}
	}
	return first, refusal
}

func write(ctx context.Context, cl *kgo.Client, topic string, id checkpoint.Identity) (int64, error) {
	value, err := id.Encode()
	if err != nil {
		return 0, err
	}
	record := &kgo.Record{Topic: topic, Key: []byte(checkpoint.IdentityKey), Value: value}
	return logio.Write(ctx, cl, record)
}
