package devbroker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	recoveryTimeout = time.Minute
	readCommitted   = 1
	controlBatch    = 0x20 // in a record batch's attributes
)

// abortCutTransactions writes the abort marker of a transaction that a kill left open at the end of a partition.
// kfake counts such a transaction as aborted but writes no marker, and until a reader meets one it drops all that the
// same producer writes: every later status.
func abortCutTransactions(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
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
	ends, err := admin.ListEndOffsets(ctx, topics.Names()...)
	if err != nil {
		return fmt.Errorf("listing the partitions' ends: %w", err)
	}
	broker := cl.SeedBrokers()[0]
	for topic, partitions := range ends {
		for _, end := range partitions {
			if end.Offset <= 0 {
				continue
			}
			if err := abortIfCut(ctx, broker, topics[topic], end); err != nil {
				return fmt.Errorf("topic %s, partition %d: %w", topic, end.Partition, err)
			}
		}
	}
	return nil
}

func abortIfCut(ctx context.Context, broker *kgo.Broker, topic kadm.TopicDetail, end kadm.ListedOffset) error {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = end.Partition, end.Offset-1, 1
	fetch := kmsg.NewPtrFetchRequest()
	fetch.IsolationLevel = readCommitted
	fetch.Topics = []kmsg.FetchRequestTopic{{
		Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{partition},
	}}
	fetched, err := fetch.RequestWith(ctx, broker)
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

	abort := kmsg.NewPtrWriteTxnMarkersRequest()
	abort.Markers = []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: last.ProducerID, ProducerEpoch: last.ProducerEpoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic.Topic, Partitions: []int32{end.Partition}}},
	}}
	written, err := abort.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(written.Markers[0].Topics[0].Partitions[0].ErrorCode)
}
