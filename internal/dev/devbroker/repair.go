package devbroker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	repairTimeout = time.Minute
	readCommitted = 1
	controlBatch  = 0x20 // in a record batch's attributes
)

// storedPartition is a partition that has ever held a record.
type storedPartition struct {
	broker     *kgo.Broker
	topic      kadm.TopicDetail
	number     int32
	start, end int64
}

func eachPartition(ctx context.Context, address string, repair func(context.Context, storedPartition) error) error {
	ctx, cancel := context.WithTimeout(ctx, repairTimeout)
	defer cancel()
	cl, err := kgo.NewClient(kgo.SeedBrokers(address))
	if err != nil {
		return err
	}
	defer cl.Close()

	admin := kadm.NewClient(cl)
	topics, err := admin.ListTopics(ctx)
	if err != nil || len(topics) == 0 {
		return err
	}
	starts, startsErr := admin.ListStartOffsets(ctx, topics.Names()...)
	ends, endsErr := admin.ListEndOffsets(ctx, topics.Names()...)
	if err := errors.Join(startsErr, endsErr); err != nil {
		return fmt.Errorf("listing the partitions' offsets: %w", err)
	}
	for topic, partitions := range ends {
		for number, end := range partitions {
			if end.Offset <= 0 {
				continue
			}
			partition := storedPartition{cl.SeedBrokers()[0], topics[topic], number, starts[topic][number].Offset, end.Offset}
			if err := repair(ctx, partition); err != nil {
				return fmt.Errorf("topic %s, partition %d: %w", topic, number, err)
			}
		}
	}
	return nil
}

// anchorIfEmptied writes a marker, which readers skip, to a partition that retention has emptied.
// kfake would otherwise start it again at offset 0 after a restart, below every stored position.
func anchorIfEmptied(ctx context.Context, p storedPartition) error {
	if p.start < p.end {
		return nil
	}
	return p.writeAbortMarker(ctx, math.MaxInt64, 0)
}

// abortIfCut writes the marker of a transaction that a kill left open at the partition's end. kfake counts such a
// transaction as aborted but writes no marker, and until a reader meets one it drops all that the same producer
// writes: every later status.
func abortIfCut(ctx context.Context, p storedPartition) error {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.number, p.end-1, 1
	fetch := kmsg.NewPtrFetchRequest()
	fetch.IsolationLevel = readCommitted
	fetch.Topics = []kmsg.FetchRequestTopic{{
		Topic: p.topic.Topic, TopicID: p.topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{partition},
	}}
	fetched, err := fetch.RequestWith(ctx, p.broker)
	if err != nil || len(fetched.Topics) == 0 || len(fetched.Topics[0].Partitions) == 0 {
		return err
	}
	tail := fetched.Topics[0].Partitions[0]
	var last kmsg.RecordBatch
	cut := last.ReadFrom(tail.RecordBatches) == nil && last.Attributes&controlBatch == 0 &&
		slices.ContainsFunc(tail.AbortedTransactions, func(aborted kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
			return aborted.ProducerID == last.ProducerID
		})
	if !cut {
		return nil
	}
	return p.writeAbortMarker(ctx, last.ProducerID, last.ProducerEpoch)
}

func (p storedPartition) writeAbortMarker(ctx context.Context, producer int64, epoch int16) error {
	abort := kmsg.NewPtrWriteTxnMarkersRequest()
	abort.Markers = []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: producer, ProducerEpoch: epoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.topic.Topic, Partitions: []int32{p.number}}},
	}}
	written, err := abort.RequestWith(ctx, p.broker)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(written.Markers[0].Topics[0].Partitions[0].ErrorCode)
}
