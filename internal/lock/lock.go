// Package lock lets the processors take turns at changing a subscription.
//
// Kafka has no compare-and-set, so two that read a record and write it back would lose one change.
// The order of a topic decides instead: each contender writes a claim, the earliest claim on a name
// holds it, and a tombstone gives it up.
package lock

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	// LongestHold is the most time that a caller may take from asking for a lock to giving it up.
	LongestHold = 10 * time.Second

	keyPrefix  = "lock/"
	claimValue = `{"v":1}`
	followWait = 5 * time.Second
	// A release that takes longer is left to the next contender.
	releaseTimeout = 2 * time.Second
)

// Set is one processor's view of all locks. It is safe for concurrent use.
type Set struct {
	client *kgo.Client
	topic  string
	// abandonedAfter is when a claim is taken for that of a processor that died.
	abandonedAfter time.Duration

	mu      sync.Mutex
	claims  map[string][]claim
	end     int64
	changed chan struct{}
}

type claim struct {
	key string
	// seen is by this machine's clock, so that no other clock matters.
	seen time.Time
}

// NewSet returns locks that live in a compacted topic of one partition. They work while Follow runs.
func NewSet(cl *kgo.Client, topic string) *Set {
	return &Set{
		client: cl, topic: topic, abandonedAfter: LongestHold + 5*time.Second,
		claims: make(map[string][]claim), changed: make(chan struct{}),
	}
}

// Follow reads the claims until ctx ends or waiting cannot help.
func (s *Set) Follow(ctx context.Context, opts []kgo.Opt, log *slog.Logger) error {
	tail, err := logio.NewTail(opts, s.topic, log)
	if err != nil {
		return err
	}
	defer tail.Close()
	for {
		if _, err := tail.Read(ctx, followWait, s.apply); err != nil {
			return err
		}
	}
}

func (s *Set) apply(records []event.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		key := string(r.Key)
		nameAndToken, isClaim := strings.CutPrefix(key, keyPrefix)
		if !isClaim {
			continue
		}
		name, _, _ := strings.Cut(nameAndToken, "/")
		if len(r.Value) > 0 {
			s.claims[name] = append(s.claims[name], claim{key: key, seen: time.Now()})
		} else if s.claims[name] = slices.DeleteFunc(s.claims[name], func(c claim) bool { return c.key == key }); len(s.claims[name]) == 0 {
			delete(s.claims, name)
		}
		close(s.changed)
		s.end, s.changed = r.Offset+1, make(chan struct{})
	}
	return nil
}

// Acquire waits for the lock of that name, which must not hold a slash. The caller's work under the
// lock must be bound by ctx, and ctx must end within LongestHold.
func (s *Set) Acquire(ctx context.Context, name string) (release func(), err error) {
	key := keyPrefix + name + "/" + rand.Text()
	mine := &kgo.Record{Topic: s.topic, Key: []byte(key), Value: []byte(claimValue)}
	release = func() { s.withdraw(context.WithoutCancel(ctx), key) }
	if err = logio.Produce(ctx, s.client, mine); err == nil {
		err = s.awaitTurn(ctx, name, key, mine.Offset)
	}
	if err != nil {
		release()
		return nil, kafkaconn.Explain(err, "taking a lock in topic "+s.topic)
	}
	return release, nil
}

func (s *Set) awaitTurn(ctx context.Context, name, key string, offset int64) error {
	for {
		var holder claim
		s.mu.Lock()
		if s.end > offset && len(s.claims[name]) > 0 {
			holder = s.claims[name][0]
		}
		changed := s.changed
		s.mu.Unlock()

		var abandoned <-chan time.Time
		if holder.key == key {
			return nil
		} else if holder.key != "" {
			abandoned = time.After(s.abandonedAfter - time.Since(holder.seen))
		}
		select {
		case <-changed:
		case <-abandoned:
			s.withdraw(ctx, holder.key)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Set) withdraw(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	// A claim that stays is abandoned in time.
	_ = logio.Produce(ctx, s.client, &kgo.Record{Topic: s.topic, Key: []byte(key)})
}
