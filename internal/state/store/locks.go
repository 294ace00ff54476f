package store

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// LongestHold is the most time that a caller may take from asking for a lock to releasing it.
	LongestHold = 10 * time.Second

	lockPrefix = "lock/"
	claimValue = `{"v":1}`
	// A release that takes longer is left to the next contender.
	releaseTimeout = 2 * time.Second
)

// locks lets the processors take turns at changing a subscription.
//
// Kafka has no compare-and-set, so two that read a record and write it back would lose one change.
// The order of the checkpoints topic decides instead: each contender writes a claim, the earliest
// claim on a name holds the lock, and a tombstone releases it.
type locks struct {
	// abandonedAfter is when a claim is taken to be that of a processor that died.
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

func (l *locks) apply(records []event.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range records {
		key := string(r.Key)
		nameAndToken, isClaim := strings.CutPrefix(key, lockPrefix)
		if !isClaim {
			continue
		}
		name, _, _ := strings.Cut(nameAndToken, "/")
		if len(r.Value) > 0 {
			l.claims[name] = append(l.claims[name], claim{key: key, seen: time.Now()})
		} else if l.claims[name] = slices.DeleteFunc(l.claims[name], func(c claim) bool { return c.key == key }); len(l.claims[name]) == 0 {
			delete(l.claims, name)
		}
		close(l.changed)
		l.end, l.changed = r.Offset+1, make(chan struct{})
	}
}

// holder returns the claim that holds the lock, or none until the record at the offset has been read.
func (l *locks) holder(name string, offset int64) (holder claim, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end > offset && len(l.claims[name]) > 0 {
		holder = l.claims[name][0]
	}
	return holder, l.changed
}

// WithLock calls work while it holds the lock of that name, which must not contain a slash.
// work's context ends within LongestHold of this call.
func (s *Store) WithLock(ctx context.Context, name string, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, LongestHold)
	defer cancel()
	release, err := s.acquire(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	return work(ctx)
}

func (s *Store) acquire(ctx context.Context, name string) (release func(), err error) {
	s.follow(&s.followCheckpoints, s.readCheckpoints)
	key := lockPrefix + name + "/" + rand.Text()
	release = func() { s.withdrawClaim(context.WithoutCancel(ctx), key) }
	offset, err := joint.Write(ctx, s.client, kgo.Record{Topic: s.Names.Checkpoints, Key: []byte(key), Value: []byte(claimValue)})
	if err == nil {
		err = s.awaitTurn(ctx, name, key, offset)
	}
	if err != nil {
		release()
		return nil, kafkaconn.Explain(err, "taking a lock in topic "+s.Names.Checkpoints)
	}
	return release, nil
}

func (s *Store) awaitTurn(ctx context.Context, name, key string, offset int64) error {
	for {
		holder, changed := s.locks.holder(name, offset)
		var abandoned <-chan time.Time
		if holder.key == key {
			return nil
		} else if holder.key != "" {
			abandoned = time.After(s.locks.abandonedAfter - time.Since(holder.seen))
		}
		select {
		case <-changed:
		case <-abandoned:
			s.withdrawClaim(ctx, holder.key)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Store) withdrawClaim(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	// A claim that stays counts as abandoned in time.
	_, _ = joint.Write(ctx, s.client, kgo.Record{Topic: s.Names.Checkpoints, Key: []byte(key)})
}
