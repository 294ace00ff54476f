package logio

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

const (
	// A follower that drops out of the in-sync set just goes quiet, so the leader is asked again this often.
	followFor = time.Minute
	// A partition that has not failed yet may use a description of this age.
	describedFor = time.Second

	// A broker may need time for records below the end, as when they are in tiered storage. It is given
	// none at first, then leastPatience, and twice as much after each empty answer.
	leastPatience = 500 * time.Millisecond
	mostPatience  = 8 * time.Second
	// After this long without an empty answer, it is tried with none again.
	patientFor = 30 * time.Second
)

var (
	errRedirected = errors.New("the brokers keep naming another replica to read from: check their replica.selector.class")
	errNoRecords  = errors.New("the broker has records there but sends none: check its tiered storage and this user's quota")
)

// source knows which broker to read a partition from, and what that broker's answers mean.
type source struct {
	locator   *locator
	topic     Topic
	partition int32

	located bool
	// failedAt is when the last try failed: what was known before then is in doubt.
	failedAt time.Time
	// id is what the brokers call the topic now. It is zero if they give none.
	id          [16]byte
	leader      int32
	leaderEpoch int32
	// broker is the leader, or until followUntil the replica that the leader has named.
	broker      int32
	followUntil time.Time

	patience     time.Duration
	patientUntil time.Time
}

func (s *source) newFetch(from ReadPoint, asked time.Time) *Fetch {
	return &Fetch{
		From: from.Offset, Next: from, Asked: asked, Arrived: time.Now(),
		topic: s.topic.Name, partition: s.partition, fromEpoch: from.LeaderEpoch,
	}
}

// lose makes the next try start by finding the leader.
func (s *source) lose() { s.located, s.failedAt = false, time.Now() }

// at says where err happened.
func (s *source) at(offset int64, err error) error {
	return fmt.Errorf("reading %s partition %d at offset %d: %w", s.topic.Name, s.partition, offset, err)
}

func (s *source) onFollower() bool { return s.broker != s.leader }

// leaveFollower goes back to the leader if it is time to, and reports whether it did.
func (s *source) leaveFollower(now time.Time) bool {
	due := s.onFollower() && now.After(s.followUntil)
	if due {
		s.broker = s.leader
	}
	return due
}

// wait is how long the broker should be given for records that are known to be there.
func (s *source) wait(now time.Time) time.Duration {
	if now.After(s.patientUntil) {
		s.patience = 0
	}
	return s.patience
}

func (s *source) bePatient(now time.Time) {
	s.patience, s.patientUntil = min(max(2*s.wait(now), leastPatience), mostPatience), now.Add(patientFor)
}

// locate finds the leader. It returns a fetch only if the leader's log was cut before that point.
func (s *source) locate(ctx context.Context, from ReadPoint) (*Fetch, error) {
	asked := time.Now()
	after := asked.Add(-describedFor)
	if s.failedAt.After(after) {
		after = s.failedAt
	}
	described, err := s.locator.describe(ctx, s.topic, after)
	if err != nil {
		return nil, err
	}
	if s.id = described.TopicID; s.id != [16]byte{} {
		s.topic.ID = s.id
	}
	at := slices.IndexFunc(described.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == s.partition })
	if at < 0 {
		return nil, kerr.UnknownTopicOrPartition
	}
	p := described.Partitions[at]
	if p.Leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	s.leader, s.broker, s.leaderEpoch = p.Leader, p.Leader, p.LeaderEpoch

	newLeader := from.LeaderEpoch >= 0 && from.LeaderEpoch != s.leaderEpoch
	if s.leaderEpoch >= 0 && (newLeader || !s.failedAt.IsZero()) {
		checks, err := s.locator.checksEpochs(ctx, s.leader, after)
		if err != nil {
			return nil, err
		}
		if !checks {
			s.leaderEpoch = fetched.NoLeaderEpoch
		}
	}
	cut := from.Offset
	if newLeader && s.leaderEpoch >= 0 {
		if cut, err = s.lastSharedOffset(ctx, from); err != nil {
			return nil, err
		}
	}
	s.located = true
	if cut == from.Offset {
		return nil, nil
	}
	f := s.newFetch(from, asked)
	f.Truncated, f.Next = true, At(cut)
	return f, nil
}

// lastSharedOffset asks a leader that is new to us how much of what we read it has.
func (s *source) lastSharedOffset(ctx context.Context, from ReadPoint) (int64, error) {
	p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.LeaderEpoch = s.partition, s.leaderEpoch, from.LeaderEpoch
	t := kmsg.NewOffsetForLeaderEpochRequestTopic()
	t.Topic, t.Partitions = s.topic.Name, append(t.Partitions, p)
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID, req.Topics = -1, append(req.Topics, t)
	resp, err := req.RequestWith(ctx, s.locator.client.Broker(int(s.leader)))
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, kerr.UnknownTopicOrPartition
	}
	answer := resp.Topics[0].Partitions[0]
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case errors.Is(err, kerr.UnsupportedVersion), errors.Is(err, kerr.UnsupportedForMessageFormat):
		return from.Offset, nil
	case err != nil:
		return 0, err
	case answer.EndOffset < 0 || (answer.EndOffset == 0 && answer.LeaderEpoch < 0):
		// The broker has no trace of that epoch. If its log is shorter, the fetch will tell.
		return from.Offset, nil
	}
	return min(answer.EndOffset, from.Offset), nil
}

// accept fills f from the answer. It reports false if the fetch must be made again, at another broker.
func (s *source) accept(f *Fetch, answer *kmsg.FetchResponseTopicPartition) (bool, error) {
	err := kerr.ErrorForCode(answer.ErrorCode)
	switch named := answer.PreferredReadReplica; {
	case errors.Is(err, kerr.CorruptMessage):
		return false, corrupt("the broker cannot read it")
	case errors.Is(err, kerr.OffsetOutOfRange) && s.onFollower():
		// Only the leader knows where the log starts and ends.
		return false, fmt.Errorf("replica %d does not have that offset", s.broker)
	case err != nil:
		return false, err
	case named < 0 || named == s.broker || (s.onFollower() && len(answer.RecordBatches) > 0):
	case s.onFollower():
		return false, errRedirected
	default:
		s.broker, s.followUntil = named, f.Arrived.Add(followFor)
		return false, nil
	}
	if f.fill(answer); f.count > 0 && !f.moved() {
		return false, corrupt("it ends before the offset that was asked for")
	}
	return true, nil
}

// whyEmpty explains an answer without a whole batch, from below the end and with room for one.
func whyEmpty(f *Fetch) error {
	if f.Bytes > 0 {
		return corrupt("the broker sends less of it than its length says")
	}
	return errNoRecords
}

// explainOutOfRange asks the leader on which side of its log the point lies.
func (s *source) explainOutOfRange(ctx context.Context, from ReadPoint) (*Fetch, error) {
	f, cl := s.newFetch(from, time.Now()), s.locator.client
	start, err := Offset(ctx, cl, s.topic.Name, s.partition, LogStart)
	if err != nil {
		return nil, err
	}
	if f.From < start {
		f.Removed, f.Next = true, At(start)
		return f, nil
	}
	end, err := Offset(ctx, cl, s.topic.Name, s.partition, LogEnd)
	if err != nil {
		return nil, err
	}
	if f.From <= end {
		return nil, kerr.OffsetOutOfRange
	}
	f.Truncated, f.Next = true, At(end)
	return f, nil
}
