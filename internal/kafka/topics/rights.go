package topics

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Rights is what a client can do with an optional topic now.
type Rights struct {
	ID [16]byte
	// NoRead and NoWrite say why it cannot do that, and what to do. They are empty if it can.
	NoRead, NoWrite string
}

// FindNotices asks a broker, in one request. It also asks for the client's rights, as a refused write would
// take the statuses of its transaction with it. An error says nothing of the topic.
func FindNotices(ctx context.Context, cl *kgo.Client, names Names) (Rights, error) {
	return findRights(ctx, cl, names.Notices, names.Prefix()+"notices")
}

// FindActivity is FindNotices for the activity topic.
func FindActivity(ctx context.Context, cl *kgo.Client, names Names) (Rights, error) {
	return findRights(ctx, cl, names.Activity, names.Prefix()+"activity")
}

// findRights takes an empty name if an events topic has the usual one.
func findRights(ctx context.Context, cl *kgo.Client, topicName, usual string) (Rights, error) {
	unusable := func(why string) (Rights, error) { return Rights{NoRead: why, NoWrite: why}, nil }
	if topicName == "" {
		return unusable(takenReason(usual))
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: &topicName}}, true
	response, err := request.RequestWith(ctx, cl)
	if err == nil && len(response.Topics) != 1 {
		err = errors.New("the broker left it out of its answer")
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return unusable(missingReason(topicName))
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return unusable(forbiddenReason(topicName))
	case err != nil:
		return Rights{}, fmt.Errorf("looking up topic %s: %w", topicName, err)
	}

	topic := response.Topics[0]
	lacks := func(right kmsg.ACLOperation, name string) string {
		// A broker that does not say gives a negative number or, though it has just described the topic, no right at all.
		if rights := topic.AuthorizedOperations; rights <= 0 || rights&(1<<right|1<<kmsg.ACLOperationAll) != 0 {
			return ""
		}
		return fmt.Sprintf("this Kafka user lacks the %s right on topic %s: grant those that docs/acls.md lists", name, topicName)
	}
	found := Rights{ID: topic.TopicID, NoRead: lacks(kmsg.ACLOperationRead, "Read"), NoWrite: lacks(kmsg.ACLOperationWrite, "Write")}
	for _, partition := range topic.Partitions {
		if partition.Partition == 0 && partition.Leader < 0 && found.NoWrite == "" {
			found.NoWrite = fmt.Sprintf("topic %s has no leader: check its brokers", topicName)
		}
	}
	return found, nil
}
