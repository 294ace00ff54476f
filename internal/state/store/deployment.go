package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Topic is a topic as the cluster has it now.
type Topic struct {
	logio.Topic
	Partitions int32
	// Err is set, and the id and the partitions are not, if the topic could not be looked up.
	Err error
}

func (t Topic) id() checkpoint.TopicID { return checkpoint.IDOf(t.ID) }

// describe asks a broker about all the topics in one request.
func (s *Store) describe(ctx context.Context, names []string) (map[string]Topic, error) {
	req := kmsg.NewPtrMetadataRequest()
	found := make(map[string]Topic, len(names))
	for _, name := range names {
		asked := kmsg.NewMetadataRequestTopic()
		asked.Topic = &name
		req.Topics = append(req.Topics, asked)
		found[name] = Topic{Topic: logio.Topic{Name: name}, Err: fmt.Errorf("looking up topic %s: the broker left it out of its answer", name)}
	}
	resp, err := req.RequestWith(ctx, s.client)
	if err != nil {
		return nil, fmt.Errorf("looking up the topics: %w", err)
	}
	for _, answer := range resp.Topics {
		if answer.Topic == nil {
			continue
		}
		t := Topic{Topic: logio.Topic{Name: *answer.Topic}}
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			t.Err = fmt.Errorf("looking up topic %s: %w", t.Name, err)
		} else {
			t.ID, t.Partitions = answer.TopicID, int32(len(answer.Partitions))
		}
		found[t.Name] = t
	}
	return found, nil
}

// Deployment is the group and the topics as the cluster has them now. A topic prefix is tied to one
// group and to these very topics, as the stored positions mean nothing for any other.
type Deployment struct {
	Group string
	// Events is in the order of the settings.
	Events                             []Topic
	Subscriptions, Status, Checkpoints Topic
}

// FindDeployment looks the topics up.
func (s *Store) FindDeployment(ctx context.Context, group string) (Deployment, error) {
	n := s.Names
	names := append([]string{n.Subscriptions, n.Status, n.Checkpoints}, n.AllEvents...)
	found, err := s.describe(ctx, names)
	if err != nil {
		return Deployment{}, err
	}
	for _, name := range names {
		if err := found[name].Err; err != nil {
			return Deployment{}, err
		}
	}
	d := Deployment{Group: group, Subscriptions: found[n.Subscriptions], Status: found[n.Status], Checkpoints: found[n.Checkpoints]}
	for _, name := range n.AllEvents {
		d.Events = append(d.Events, found[name])
	}
	return d, nil
}

// EventsTopic returns false for a topic that the settings do not list.
func (d *Deployment) EventsTopic(name string) (Topic, bool) {
	if i := slices.IndexFunc(d.Events, func(t Topic) bool { return t.Name == name }); i >= 0 {
		return d.Events[i], true
	}
	return Topic{}, false
}

func (d *Deployment) identity() checkpoint.Identity {
	return checkpoint.Identity{
		Group: d.Group, EventsTopic: d.Events[0].Name,
		EventsID: d.Events[0].id(), SubscriptionsID: d.Subscriptions.id(), StatusID: d.Status.id(),
	}
}

// check returns a permanent error unless the stored positions are the deployment's. A topic that
// is not served yet is no fault.
func (d *Deployment) check(stored recorded) error {
	var faults []string
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	if group := stored.identity.Group; group != d.Group {
		fault("these topics belong to group %q, not %q: give that --group, or another --topic-prefix", group, d.Group)
	}
	if len(stored.served) == 0 {
		fault("an adoption was cut short, and left no events topic")
	}
	sameState := !stored.identity.SubscriptionsID.Differs(d.Subscriptions.id()) && !stored.identity.StatusID.Differs(d.Status.id())
	for _, served := range stored.served {
		switch t, listed := d.EventsTopic(served.Name); {
		case !listed:
			fault("events topic %s is served, but left out of --events-topic (%s): add it, or what subscriptions are owed from it is given up",
				served.Name, d.eventsList())
		case served.ID.Differs(t.id()):
			fault("%v", madeAgain(t.Name))
		case sameState && d.outdates(served.Added):
			fault("the positions in events topic %s are from before topic %s or %s was made again", t.Name, d.Subscriptions.Name, d.Status.Name)
		}
	}
	if stored.identity.SubscriptionsID.Differs(d.Subscriptions.id()) {
		fault("%v", madeAgain(d.Subscriptions.Name))
	}
	if stored.identity.StatusID.Differs(d.Status.id()) {
		fault("%v", madeAgain(d.Status.Name))
	}
	if len(faults) == 0 {
		return nil
	}
	return refuse(errors.New(strings.Join(faults, "; ")))
}

// outdates reports whether the added topic's epochs are those of other state topics. t may be nil.
func (d *Deployment) outdates(t *checkpoint.AddedTopic) bool {
	return t != nil && (t.SubscriptionsID.Differs(d.Subscriptions.id()) || t.StatusID.Differs(d.Status.id()))
}

func (d *Deployment) eventsList() string {
	names := make([]string, len(d.Events))
	for i, t := range d.Events {
		names[i] = t.Name
	}
	return strings.Join(names, ",")
}

func madeAgain(topic string) error { return fmt.Errorf("topic %s was deleted and made again", topic) }

func refuse(cause error) error {
	return kafkaconn.Refusal(fmt.Errorf(
		"%w. If the change is meant, stop the processors and run `eep-stream topics adopt` with these same settings", cause))
}
