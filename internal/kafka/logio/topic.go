package logio

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

// Topic names a topic and its id. A topic that is recreated gets another id.
// With a zero ID, any topic of that name will do.
type Topic struct {
	Name string
	ID   [16]byte
}

// Describe asks a broker, not the client's cache, about the topic.
// It fails for good if the topic is no longer the one that t names.
func Describe(ctx context.Context, cl *kgo.Client, t Topic) (kmsg.MetadataResponseTopic, error) {
	asked := kmsg.NewMetadataRequestTopic()
	asked.Topic = &t.Name
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = append(req.Topics, asked)
	resp, err := req.RequestWith(ctx, cl)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, fmt.Errorf("looking up topic %s: %w", t.Name, err)
	}
	if len(resp.Topics) != 1 {
		return kmsg.MetadataResponseTopic{}, fmt.Errorf("looking up topic %s: the broker left it out of its answer", t.Name)
	}
	found := resp.Topics[0]
	if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
		return found, fmt.Errorf("looking up topic %s: %w", t.Name, err)
	}
	return found, t.check(found)
}

// check passes a topic without an id: a broker that gives none says nothing of which topic this is.
func (t Topic) check(found kmsg.MetadataResponseTopic) error {
	if t.ID == [16]byte{} || found.TopicID == [16]byte{} || found.TopicID == t.ID {
		return nil
	}
	return kafkaconn.Final(fmt.Errorf(
		"topic %s was deleted and made again, so the stored positions are wrong: run `eep-stream topics adopt` to go on with it", t.Name))
}
