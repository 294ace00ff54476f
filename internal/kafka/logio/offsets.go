package logio

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

// Query asks for one offset of a partition.
type Query struct {
	timestamp int64
	committed bool
}

// The fixed places of a log.
var (
	// LogStart is the oldest offset that retention has left.
	LogStart = Query{timestamp: -2}
	// LogEnd lies past everything acknowledged, open transactions included.
	LogEnd = Query{timestamp: -1}
	// CommittedEnd is as far as a reader can get now.
	CommittedEnd = Query{timestamp: -1, committed: true}
)

// FirstAt asks for the first record stamped at or after the time. The offset is -1 if there is none.
func FirstAt(unixMilli int64) Query { return Query{timestamp: max(unixMilli, 0)} }

// Found answers a Query.
type Found struct {
	Offset    int64
	UnixMilli int64
}

// List answers the query for the partitions. With an error, it still returns the answers it got.
func List(ctx context.Context, cl *kgo.Client, topic string, partitions []int32, q Query) (map[int32]Found, error) {
	asked := kmsg.NewListOffsetsRequestTopic()
	asked.Topic = topic
	for _, partition := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = partition, q.timestamp
		asked.Partitions = append(asked.Partitions, p)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = append(req.Topics, asked)
	if q.committed {
		req.IsolationLevel = readCommitted
	}

	found := make(map[int32]Found, len(partitions))
	var failure error = kerr.UnknownTopicOrPartition
	for _, shard := range cl.RequestSharded(ctx, req) {
		resp, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if shard.Err != nil || !ok {
			failure = shard.Err
			continue
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					failure = err
					continue
				}
				found[p.Partition] = Found{Offset: p.Offset, UnixMilli: p.Timestamp}
			}
		}
	}
	if len(found) < len(partitions) {
		return found, fmt.Errorf("listing offsets of topic %s: %w", topic, failure)
	}
	return found, nil
}

// Offset answers the query for one partition.
func Offset(ctx context.Context, cl *kgo.Client, topic string, partition int32, q Query) (int64, error) {
	found, err := List(ctx, cl, topic, []int32{partition}, q)
	return found[partition].Offset, err
}

// AwaitOffset is Offset, tried until Kafka answers or waiting cannot help.
func AwaitOffset(ctx context.Context, cl *kgo.Client, log *slog.Logger, topic string, partition int32, q Query) (offset int64, err error) {
	err = kafkaconn.Ask(ctx, log, "listing the offsets of topic "+topic, func(ctx context.Context) error {
		offset, err = Offset(ctx, cl, topic, partition, q)
		return err
	})
	return offset, err
}

// Ends returns the CommittedEnd of each partition of the topic.
func Ends(ctx context.Context, cl *kgo.Client, topic string) (map[int32]int64, error) {
	described, err := Describe(ctx, cl, Topic{Name: topic})
	if err != nil {
		return nil, err
	}
	found, err := List(ctx, cl, topic, Partitions(len(described.Partitions)), CommittedEnd)
	if err != nil {
		return nil, err
	}
	ends := make(map[int32]int64, len(found))
	for partition, f := range found {
		ends[partition] = f.Offset
	}
	return ends, nil
}

// Partitions returns the numbers of a topic's n partitions.
func Partitions(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}
