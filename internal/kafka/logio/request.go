package logio

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	readCommitted = 1
	// The last version that names topics, and the last that answerReader knows.
	lastVersionByName = 12
	lastVersion       = 18
	noSession         = -1
)

// fetchRequest is a fetch in a version that its topics allow.
type fetchRequest struct {
	*kmsg.FetchRequest
	// byName is set if some topic has no id.
	byName bool
}

// newFetchRequest returns a request that only its partitions' limits bound.
func newFetchRequest(wait time.Duration, rack string) *fetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(wait.Milliseconds()), 1, math.MaxInt32
	req.IsolationLevel, req.SessionEpoch, req.Rack = readCommitted, noSession, rack
	return &fetchRequest{FetchRequest: req}
}

func (r *fetchRequest) MaxVersion() int16 {
	if r.byName {
		return lastVersionByName
	}
	return lastVersion
}

// Timeout and SetTimeout make the client allow for the wait.
func (r *fetchRequest) Timeout() int32          { return r.MaxWaitMillis }
func (r *fetchRequest) SetTimeout(millis int32) { r.MaxWaitMillis = millis }

func (r *fetchRequest) wait() time.Duration { return time.Duration(r.MaxWaitMillis) * time.Millisecond }

func (r *fetchRequest) add(s *source, offset int64, maxBytes int) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = s.partition, s.leaderEpoch, offset, int32(maxBytes)
	r.byName = r.byName || s.id == [16]byte{}
	for i := range r.Topics {
		if t := &r.Topics[i]; t.Topic == s.topic.Name {
			t.Partitions = append(t.Partitions, p)
			return
		}
	}
	r.Topics = append(r.Topics, kmsg.FetchRequestTopic{Topic: s.topic.Name, TopicID: s.id, Partitions: []kmsg.FetchRequestTopicPartition{p}})
}

func (r *fetchRequest) forget(t Topic, partition int32) {
	for i := range r.ForgottenTopics {
		if forgotten := &r.ForgottenTopics[i]; forgotten.Topic == t.Name {
			forgotten.Partitions = append(forgotten.Partitions, partition)
			return
		}
	}
	r.ForgottenTopics = append(r.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: t.Name, TopicID: t.ID, Partitions: []int32{partition}})
}

func (r *fetchRequest) send(ctx context.Context, cl *kgo.Client, broker int32) (*kmsg.FetchResponse, error) {
	resp, err := cl.Broker(int(broker)).Request(ctx, r)
	answer, _ := resp.(*kmsg.FetchResponse)
	return answer, err
}

// rackOf returns the client's kgo.Rack.
func rackOf(cl *kgo.Client) string {
	rack, _ := cl.OptValue(kgo.Rack).(string)
	return rack
}
