package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// The partitions save at different moments, and those within this time share a commit request.
	commitEvery = 100 * time.Millisecond
	// The client holds commits back while the group is being joined, and checkpoints must not wait for that.
	commitFor = 2 * time.Second
)

// membership is what the workers need of the group: its offsets, in one request for all who ask.
type membership struct {
	commits *joint.Calls[offsetToCommit, commitResult]
	fetches *joint.Calls[topicPartition, fetchResult]
}

type offsetToCommit struct {
	topicPartition
	offset int64
}

type commitResult struct {
	err      error
	answered map[topicPartition]error
}

type fetchResult struct {
	err      error
	answered map[topicPartition]kmsg.OffsetFetchResponseTopicPartition
}

var errLeftOut = errors.New("the broker left the partition out of its answer")

// marker is the metadata of our commits. A committed offset without its marker was set by an operator.
func marker(offset int64) string { return fmt.Sprintf("eep-stream/1 %d", offset) }

// newMembership commits through member, the client that is in the group, and reads through other.
func newMembership(member, other *kgo.Client, group string) *membership {
	return &membership{
		commits: joint.New(commitEvery, func(ctx context.Context, offsets []offsetToCommit) commitResult {
			return commitAll(ctx, member, offsets)
		}),
		fetches: joint.New(0, func(ctx context.Context, asked []topicPartition) fetchResult {
			return fetchAll(ctx, other, group, asked)
		}),
	}
}

func (m *membership) commit(ctx context.Context, at topicPartition, offset int64) error {
	result, err := m.commits.Ask(ctx, offsetToCommit{at, offset})
	if err = cmp.Or(err, result.err); err != nil {
		return err
	}
	err, answered := result.answered[at]
	if !answered {
		return errLeftOut
	}
	return err
}

// operatorsOffset returns the group's offset for the partition, if it has one that is not ours.
func (m *membership) operatorsOffset(ctx context.Context, at topicPartition) (offset int64, found bool, err error) {
	result, err := m.fetches.Ask(ctx, at)
	answer, answered := result.answered[at]
	switch err = cmp.Or(err, result.err, kerr.ErrorForCode(answer.ErrorCode)); {
	case errors.Is(err, kerr.GroupIDNotFound):
		return 0, false, nil
	case err != nil:
		return 0, false, err
	case !answered:
		return 0, false, errLeftOut
	}
	return answer.Offset, answer.Offset >= 0 && (answer.Metadata == nil || *answer.Metadata != marker(answer.Offset)), nil
}

// fetchAll names the partitions. The answer for a whole group may give only the topics' ids, which not every broker has.
func fetchAll(ctx context.Context, cl *kgo.Client, group string, asked []topicPartition) fetchResult {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
	defer cancel()
	byTopic := make(map[string][]int32)
	for _, at := range asked {
		byTopic[at.topic] = append(byTopic[at.topic], at.partition)
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group = group
	for topic, partitions := range byTopic {
		t := kmsg.NewOffsetFetchRequestTopic()
		t.Topic, t.Partitions = topic, partitions
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, cl)
	if err != nil {
		return fetchResult{err: err}
	}
	result := fetchResult{kerr.ErrorForCode(resp.ErrorCode), make(map[topicPartition]kmsg.OffsetFetchResponseTopicPartition, len(asked))}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			result.answered[topicPartition{t.Topic, p.Partition}] = p
		}
	}
	return result
}

func commitAll(ctx context.Context, cl *kgo.Client, offsets []offsetToCommit) (result commitResult) {
	ctx, cancel := context.WithTimeout(ctx, commitFor)
	defer cancel()
	byTopic := make(map[string]map[int32]kgo.EpochOffset)
	for _, o := range offsets {
		if byTopic[o.topic] == nil {
			byTopic[o.topic] = make(map[int32]kgo.EpochOffset)
		}
		byTopic[o.topic][o.partition] = kgo.EpochOffset{Epoch: -1, Offset: o.offset}
	}
	ctx = kgo.PreCommitFnContext(ctx, func(req *kmsg.OffsetCommitRequest) error {
		for _, t := range req.Topics {
			for i := range t.Partitions {
				t.Partitions[i].Metadata = new(marker(t.Partitions[i].Offset))
			}
		}
		return nil
	})
	cl.CommitOffsetsSync(ctx, byTopic, func(_ *kgo.Client, req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
		if result.err = err; err != nil {
			return
		}
		// From version 10 on, the answer names a topic only by its id.
		names := make(map[[16]byte]string)
		for _, t := range req.Topics {
			names[t.TopicID] = t.Topic
		}
		result.answered = make(map[topicPartition]error, len(offsets))
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				result.answered[topicPartition{cmp.Or(t.Topic, names[t.TopicID]), p.Partition}] = kerr.ErrorForCode(p.ErrorCode)
			}
		}
	})
	return result
}
