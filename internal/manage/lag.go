package manage

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Lag says how far a subscription was from the ends of the events topics, or of the notices topic, at its last checkpoints.
// It counts records, whether or not the subscription selects them.
type Lag struct {
	Records    int64          `json:"lag"`
	Partitions []PartitionLag `json:"partitions"`
	// MissingTopics lists those of the topics that do not exist.
	MissingTopics []string `json:"missing_topics,omitempty"`
	// noNotices says why the notices topic is among them.
	noNotices string
}

// explainMissing says what to do about the missing topics. It is empty if there are none.
func (l *Lag) explainMissing() string {
	if len(l.MissingTopics) == 0 {
		return ""
	}
	if l.noNotices != "" {
		return "It receives notices, but " + l.noNotices + "."
	}
	var words strings.Builder
	for _, topic := range l.MissingTopics {
		fmt.Fprintf(&words, "Events topic %s does not exist. ", topic)
	}
	return words.String() + "Stop the processors, make it again or leave it out of --events-topic, and run `eep-stream topics adopt`."
}

// PartitionLag has no Position and no Records until the subscription has started on the partition.
type PartitionLag struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Position  *int64 `json:"position"`
	End       int64  `json:"end"`
	Records   *int64 `json:"lag"`
}

func (c Caller) viewWithLag(ctx context.Context, s stored) (View, error) {
	if s.isSaved() {
		return s.view(), nil
	}
	const doing = "reading the positions"
	if err := c.loadCheckpoints(ctx, doing); err != nil {
		return View{}, err
	}
	// The positions are offsets of the processors' topics, whatever a command's --events-topic says.
	served := c.store.Checkpoints.Served()
	if len(served) == 0 {
		for _, name := range c.names.AllEvents {
			served = append(served, checkpoint.ServedTopic{Name: name})
		}
	}
	view := s.view()
	view.Lag = &Lag{Partitions: []PartitionLag{}}
	if s.followsNotices() {
		return view, kafkaconn.Explain(c.addNoticesLag(ctx, view.Lag, s), doing)
	}
	for _, topic := range served {
		if err := c.addLag(ctx, view.Lag, s, topic); err != nil {
			return View{}, kafkaconn.Explain(err, doing)
		}
	}
	return view, nil
}

func (c Caller) addNoticesLag(ctx context.Context, total *Lag, s stored) error {
	found, err := topics.FindNotices(ctx, c.store.Client(), c.names)
	if err != nil || found.ID == [16]byte{} && found.NoRead != "" {
		total.MissingTopics, total.noNotices = []string{c.names.Prefix() + "notices"}, found.NoRead
		return err
	}
	return c.addLag(ctx, total, s, checkpoint.ServedTopic{Name: c.names.Notices, Notices: new(checkpoint.NoticesTopic)})
}

func (c Caller) addLag(ctx context.Context, total *Lag, s stored, topic checkpoint.ServedTopic) error {
	ends, err := logio.Ends(ctx, c.store.Client(), topic.Name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		total.MissingTopics = append(total.MissingTopics, topic.Name)
		return nil
	}
	if err != nil {
		return err
	}
	partitions := logio.Partitions(len(ends))
	if topic.Notices != nil {
		partitions = logio.Partitions(1) // any others are not used
	}
	for _, partition := range partitions {
		position, err := c.position(s, topic, partition)
		if err != nil {
			return err
		}
		lag := PartitionLag{Topic: topic.Name, Partition: partition, End: ends[partition]}
		if position != checkpoint.Unstarted {
			lag.Position, lag.Records = &position, new(max(lag.End-position, 0))
			total.Records += *lag.Records
		}
		total.Partitions = append(total.Partitions, lag)
	}
	return nil
}

func (c Caller) position(s stored, topic checkpoint.ServedTopic, partition int32) (int64, error) {
	epoch, started := s.Status.Epoch()
	if !started {
		return checkpoint.Unstarted, nil
	}
	latest, err := c.store.Checkpoints.At(topic.Place(partition)).DecodeEpoch(epoch)
	if latest == nil {
		return checkpoint.Unstarted, err
	}
	return latest.Find(epoch).Offset, nil
}
