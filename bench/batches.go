package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// encodeBatch returns the traffic's events from first up to end as one record batch. A client's producer
// would choose the size itself, and hold the events uncompressed.
func encodeBatch(t *traffic, first, end int, compressed bool) ([]byte, error) {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(end - first), LastOffsetDelta: int32(end - first - 1),
	}
	var records bytes.Buffer
	if compressed {
		const zstdCodec = 4
		batch.Attributes = zstdCodec
		encoder, err := zstd.NewWriter(&records)
		if err != nil {
			return nil, err
		}
		if err := writeRecords(encoder, t, first, end); err != nil {
			return nil, err
		}
		if err := encoder.Close(); err != nil {
			return nil, err
		}
	} else if err := writeRecords(&records, t, first, end); err != nil {
		return nil, err
	}
	batch.Records = records.Bytes()

	const lengthAt, checksumAt = 8, 17
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded[lengthAt+4:])))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded, nil
}

func writeRecords(w io.Writer, t *traffic, first, end int) error {
	var encoded []byte
	for i := first; i < end; i++ {
		record := kmsg.Record{OffsetDelta: int32(i - first), Value: t.corpus.event(t.first+i, t.tenants[i])}
		// A length of 0 takes one byte, and the real length counts the rest.
		encoded = record.AppendTo(encoded[:0])
		record.Length = int32(len(encoded) - 1)
		encoded = record.AppendTo(encoded[:0])
		if _, err := w.Write(encoded); err != nil {
			return err
		}
	}
	return nil
}

// produceBatches writes encoded batches to partition 0, one after the other.
func (s *stage) produceBatches(ctx context.Context, batches ...[]byte) error {
	topics, err := kadm.NewClient(s.client).ListTopics(ctx, s.names.Events)
	if err != nil {
		return fmt.Errorf("describing topic %s: %w", s.names.Events, err)
	}
	topic := topics[s.names.Events]
	leader := s.client.Broker(int(topic.Partitions[0].Leader))
	for _, batch := range batches {
		request := kmsg.NewPtrProduceRequest()
		request.Acks, request.TimeoutMillis = -1, int32(stallLimit.Milliseconds())
		request.Topics = []kmsg.ProduceRequestTopic{{
			Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
		}}
		answer, err := request.RequestWith(ctx, leader)
		if err == nil {
			err = kerr.ErrorForCode(answer.Topics[0].Partitions[0].ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("producing a batch of %s bytes: %w", grouped(len(batch)), err)
		}
	}
	return nil
}
