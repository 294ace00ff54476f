package logio

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// locator answers questions about the cluster. Partitions that ask at about the same time share one answer.
type locator struct {
	client *kgo.Client

	mu     sync.Mutex
	topics map[string]*shared[kmsg.MetadataResponseTopic]
	epochs map[int32]*shared[bool]
}

func newLocator(cl *kgo.Client) *locator {
	return &locator{client: cl, topics: make(map[string]*shared[kmsg.MetadataResponseTopic]), epochs: make(map[int32]*shared[bool])}
}

// shared is the last answer to a question.
type shared[T any] struct {
	// turn is a lock that a context can give up on.
	turn  chan struct{}
	asked time.Time
	value T
	err   error
}

func sharedIn[K comparable, T any](mu *sync.Mutex, answers map[K]*shared[T], key K) *shared[T] {
	mu.Lock()
	defer mu.Unlock()
	if answers[key] == nil {
		answers[key] = &shared[T]{turn: make(chan struct{}, 1)}
	}
	return answers[key]
}

// get returns an answer that was asked for after that time.
func (s *shared[T]) get(ctx context.Context, after time.Time, ask func() (T, error)) (value T, err error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return value, ctx.Err()
	}
	defer func() { <-s.turn }()
	if s.asked.After(after) {
		return s.value, s.err
	}
	asked := time.Now()
	if value, err = ask(); !errors.Is(ctx.Err(), context.Canceled) {
		s.asked, s.value, s.err = asked, value, err
	}
	return value, err
}

func (l *locator) describe(ctx context.Context, t Topic, after time.Time) (kmsg.MetadataResponseTopic, error) {
	found, err := sharedIn(&l.mu, l.topics, t.Name).get(ctx, after, func() (kmsg.MetadataResponseTopic, error) {
		return Describe(ctx, l.client, Topic{Name: t.Name})
	})
	if err == nil {
		err = t.check(found)
	}
	return found, err
}

// checksEpochs reports whether the broker can tell where a leader epoch ended. If not, its epochs are not used.
func (l *locator) checksEpochs(ctx context.Context, broker int32, after time.Time) (bool, error) {
	// The first version that consumers may send.
	const key, leastVersion = int16(kmsg.OffsetForLeaderEpoch), 2
	if allowed, _ := l.client.OptValue(kgo.MaxVersions).(*kversion.Versions); allowed != nil {
		if version, _ := allowed.LookupMaxKeyVersion(key); version < leastVersion {
			return false, nil
		}
	}
	return sharedIn(&l.mu, l.epochs, broker).get(ctx, after, func() (bool, error) {
		answer, err := l.client.Broker(int(broker)).Request(ctx, plainVersionsRequest{kmsg.NewPtrApiVersionsRequest()})
		resp, ok := answer.(*kmsg.ApiVersionsResponse)
		if err != nil || !ok {
			return false, err
		}
		return slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
			return k.ApiKey == key && k.MaxVersion >= leastVersion
		}), kerr.ErrorForCode(resp.ErrorCode)
	})
}

// plainVersionsRequest is in the version that every broker answers.
type plainVersionsRequest struct{ *kmsg.ApiVersionsRequest }

func (plainVersionsRequest) MaxVersion() int16 { return 0 }
