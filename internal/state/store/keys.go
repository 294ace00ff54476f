package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/apikey"
)

// KeysFreshFor is how long after the keys topic was last seen at its end its keys are still honoured.
// It leaves half a second of the two in which a revocation must take effect.
const KeysFreshFor = 1500 * time.Millisecond

// KeysOffError means that the keys topic is missing or may not be used.
type KeysOffError struct{ Reason string }

func (e KeysOffError) Error() string { return "stored API keys are off: " + e.Reason }

// Keys holds the records of the keys topic. It is safe for concurrent use.
type Keys struct {
	mu   sync.RWMutex
	byID map[string]*apikey.Record
	// edits counts the changes to byID.
	edits int
	// loaded means that the reading in progress has reached the end once.
	loaded    bool
	next      int64
	seenAtEnd time.Time
	// off is why the last reading ended, unless that was an outage. readings counts those that have ended.
	off      string
	readings int
	changed  chan struct{}
	// wanted asks for another reading while the topic is off.
	wanted chan struct{}
}

// FollowKeys starts reading the keys topic, and does not wait.
func (s *Store) FollowKeys() { s.follow(&s.followKeys, s.readKeys) }

// SyncKeys returns once the store has every key record that was written before the call, or a KeysOffError.
func (s *Store) SyncKeys(ctx context.Context) error {
	s.FollowKeys()
	if err := s.Keys.await(ctx, 0, time.Time{}); err != nil {
		return err
	}
	asked := time.Now()
	end, err := s.end(ctx, s.Names.Keys, logio.LogEnd)
	if err != nil {
		return err
	}
	return s.Keys.await(ctx, end, asked)
}

// WriteKeys writes the records to the keys topic, in order.
func (s *Store) WriteKeys(ctx context.Context, records ...kgo.Record) error {
	for i := range records {
		records[i].Topic = s.Names.Keys
	}
	if _, err := joint.Write(ctx, s.client, records...); !errors.Is(err, kerr.UnknownTopicID) {
		return err
	}
	// A client keeps the id of a topic that was made again. Purging the topic from it would reuse sequence
	// numbers, and a broker could then drop a revocation as a duplicate.
	client, err := kafkaconn.NewClient(append(s.KafkaOptions, kgo.RecordDeliveryTimeout(writeTimeout), kgo.AllowIdempotentProduceCancellation())...)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = joint.Write(ctx, client, records...)
	return err
}

// await returns once every offset below end has been read. That was the topic's end at the time asked.
func (k *Keys) await(ctx context.Context, end int64, asked time.Time) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for before := k.readings; !k.loaded || k.next < end; {
		if k.off != "" && k.readings > before {
			return KeysOffError{k.off}
		}
		if k.off != "" {
			select {
			case k.wanted <- struct{}{}:
			default:
			}
		}
		changed := k.changed
		k.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		k.mu.Lock()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	k.sawEnd(asked)
	return nil
}

func (k *Keys) sawEnd(at time.Time) {
	if at.After(k.seenAtEnd) {
		k.seenAtEnd = at
	}
}

// update changes the keys under their lock, and wakes those who wait.
func (k *Keys) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	close(k.changed)
	k.changed = make(chan struct{})
}

// Get returns the record with that id, or nil. Unless fresh, it may have been replaced long ago.
func (k *Keys) Get(id string) (r *apikey.Record, fresh bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.byID[id], k.loaded && time.Since(k.seenAtEnd) < KeysFreshFor
}

// All returns the records in no order.
func (k *Keys) All() []*apikey.Record {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return slices.Collect(maps.Values(k.byID))
}

// Edits grows whenever All would return something else.
func (k *Keys) Edits() int {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.edits
}

// Off reports whether the topic was missing or forbidden when it was last tried.
func (k *Keys) Off() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.off != ""
}
