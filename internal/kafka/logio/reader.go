// Package logio reads the committed records of one partition, outside any consumer group, and writes records.
//
// It sends its own fetch requests because franz-go's consumer decompresses a whole response at
// once, which no setting bounds, has one position for each partition, and says nothing of a fetch
// that found no records or fell below the log's start.
package logio

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

const readCommitted = 1

// ReadPoint is the next offset to read, with the leader epoch of the record before it.
type ReadPoint struct {
	Offset      int64
	LeaderEpoch int32
}

// At returns a read point with no leader epoch.
func At(offset int64) ReadPoint { return ReadPoint{Offset: offset, LeaderEpoch: fetched.NoLeaderEpoch} }

// Reader fetches from one partition. It serves one goroutine.
// A client's fetches to a broker share a connection, so a Reader that waits needs a client of its own.
type Reader struct {
	client    *kgo.Client
	topic     Topic
	partition int32
	maxBytes  int32

	located     bool
	leader      int32
	leaderEpoch int32
	lastBatch   int
}

// NewReader returns a reader that asks for at most maxBytes, or one record batch, at a time.
func NewReader(cl *kgo.Client, topic Topic, partition int32, maxBytes int32) *Reader {
	return &Reader{client: cl, topic: topic, partition: partition, maxBytes: maxBytes}
}

// Fetch tries once to read from that point, and waits up to wait for a record to arrive.
func (r *Reader) Fetch(ctx context.Context, from ReadPoint, wait time.Duration) (*Fetch, error) {
	f, err := r.fetch(ctx, from, wait)
	if err != nil {
		r.located = false
		return nil, fmt.Errorf("reading %s partition %d at offset %d: %w", r.topic.Name, r.partition, from.Offset, err)
	}
	return f, nil
}

func (r *Reader) fetch(ctx context.Context, from ReadPoint, wait time.Duration) (*Fetch, error) {
	f := &Fetch{From: from.Offset, Next: from, Asked: time.Now(), topic: r.topic.Name}
	if !r.located {
		if err := r.locate(ctx); err != nil {
			return nil, err
		}
		cut, err := r.lastSharedOffset(ctx, from)
		if err != nil {
			return nil, err
		}
		if cut < from.Offset {
			f.Truncated, f.Next = true, At(cut)
			return f, nil
		}
		r.located = true
	}

	answer, err := r.request(ctx, from.Offset, wait)
	f.Arrived = time.Now()
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return f, r.explainOutOfRange(ctx, f)
	}
	if err != nil || answer == nil {
		return f, err
	}
	f.fill(answer)
	if f.lastBatch > 0 {
		r.lastBatch = f.lastBatch
	}
	return f, nil
}

func (r *Reader) locate(ctx context.Context) error {
	described, err := Describe(ctx, r.client, r.topic)
	if err != nil {
		return err
	}
	r.topic.ID = described.TopicID
	for _, p := range described.Partitions {
		if p.Partition != r.partition {
			continue
		}
		if p.Leader < 0 {
			return kerr.LeaderNotAvailable
		}
		r.leader, r.leaderEpoch = p.Leader, p.LeaderEpoch
		return nil
	}
	return kerr.UnknownTopicOrPartition
}

// lastSharedOffset asks a leader that is new to us how much of what we read it has.
func (r *Reader) lastSharedOffset(ctx context.Context, from ReadPoint) (int64, error) {
	if from.LeaderEpoch < 0 || from.LeaderEpoch == r.leaderEpoch {
		return from.Offset, nil
	}
	p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.LeaderEpoch = r.partition, r.leaderEpoch, from.LeaderEpoch
	t := kmsg.NewOffsetForLeaderEpochRequestTopic()
	t.Topic, t.Partitions = r.topic.Name, append(t.Partitions, p)
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID, req.Topics = -1, append(req.Topics, t)
	resp, err := req.RequestWith(ctx, r.client.Broker(int(r.leader)))
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, kerr.UnknownTopicOrPartition
	}
	answer := resp.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return 0, err
	}
	if answer.EndOffset < 0 {
		// Retention has removed every trace of that epoch.
		return from.Offset, nil
	}
	return min(answer.EndOffset, from.Offset), nil
}

// request returns nil when a quota made the broker answer with nothing.
func (r *Reader) request(ctx context.Context, offset int64, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.FetchOffset = r.partition, r.leaderEpoch, offset
	p.PartitionMaxBytes = r.maxBytes
	// A broker fills the response with the front of a batch that does not fit, which is then sent again.
	// It always sends the first batch whole, so large batches are asked for one at a time.
	if r.lastBatch > int(r.maxBytes)/8 {
		p.PartitionMaxBytes = int32(min(r.lastBatch, int(r.maxBytes)/8))
	}
	t := kmsg.NewFetchRequestTopic()
	t.Topic, t.TopicID, t.Partitions = r.topic.Name, r.topic.ID, append(t.Partitions, p)
	req := kmsg.NewPtrFetchRequest()
	// The partition's limit is the only one: the embedded broker leaves out the list of aborted
	// transactions from an answer that reaches the request's.
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(wait.Milliseconds()), 1, math.MaxInt32
	req.IsolationLevel, req.SessionEpoch, req.Topics = readCommitted, -1, append(req.Topics, t)

	resp, err := req.RequestWith(ctx, r.client.Broker(int(r.leader)))
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return nil, nil
	}
	answer := &resp.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}

func (r *Reader) explainOutOfRange(ctx context.Context, f *Fetch) error {
	start, err := Offset(ctx, r.client, r.topic.Name, r.partition, LogStart)
	if err != nil {
		return err
	}
	if f.From < start {
		f.Removed, f.Next = true, At(start)
		return nil
	}
	end, err := Offset(ctx, r.client, r.topic.Name, r.partition, LogEnd)
	if err != nil {
		return err
	}
	if f.From <= end {
		return kerr.OffsetOutOfRange
	}
	f.Truncated, f.Next = true, At(end)
	return nil
}
