package request

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

// Resolutions are in the checkpoints topic, where every release ignores a key that it does not know. In the
// dead-letters topic its other readers would take them for letters.
const resolutionPrefix = "resolved/"

// Delivery stands for one event and one subscription, in little memory. Its making is part of the stored format.
type Delivery [12]byte

// DeliveryOf takes the place and the time of the event's record. The time tells a recreated topic's offsets from the old one's.
func DeliveryOf(subscription, topic string, partition int32, offset int64, at time.Time) Delivery {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d %d", subscription, topic, partition, offset, at.UnixMilli()))
	return Delivery(sum[:len(Delivery{})])
}

// Resolution says that events were delivered on demand. That resolves their dead letters up to its time.
type Resolution struct {
	Version int      `json:"v"`
	Needs   []string `json:"needs,omitempty"`
	// ID is in the record's key.
	ID string    `json:"-"`
	At time.Time `json:"at"`
	// Deliveries has one Delivery after another.
	Deliveries []byte `json:"deliveries"`
}

// NewResolution returns one that is empty.
func NewResolution() Resolution { return Resolution{Version: format.Version, ID: rand.Text()} }

// Add notes a delivery.
func (r *Resolution) Add(d Delivery, at time.Time) {
	if r.Deliveries = append(r.Deliveries, d[:]...); at.After(r.At) {
		r.At = at.UTC()
	}
}

// ResolutionKey returns the key of a resolution's records.
func ResolutionKey(id string) []byte { return []byte(resolutionPrefix + id) }

// Encode returns the value of the resolution's record.
func (r Resolution) Encode() ([]byte, error) {
	value, err := json.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("encoding resolution %s: %w", r.ID, err)
	}
	return value, nil
}

// Resolved holds the resolutions of a checkpoints topic. The zero value is empty.
type Resolved struct {
	byID map[string]Resolution
	// latest is in Unix milliseconds.
	latest map[Delivery]int64
}

// Apply takes the topic's next record, of any kind. One that it cannot read resolves nothing.
func (rs *Resolved) Apply(record *event.Record) {
	id, is := bytes.CutPrefix(record.Key, []byte(resolutionPrefix))
	if !is {
		return
	}
	if rs.byID == nil {
		rs.byID, rs.latest = make(map[string]Resolution), make(map[Delivery]int64)
	}
	const size = len(Delivery{})
	if len(record.Value) == 0 {
		// Resolutions are removed by their age, so an older one of the same delivery is no longer needed either.
		old := rs.byID[string(id)]
		for d := range slices.Chunk(old.Deliveries, size) {
			if rs.latest[Delivery(d)] <= old.At.UnixMilli() {
				delete(rs.latest, Delivery(d))
			}
		}
		delete(rs.byID, string(id))
		return
	}
	var r Resolution
	if json.Unmarshal(record.Value, &r) != nil || r.Version < 1 || format.Check(r.Version, r.Needs) != nil || len(r.Deliveries)%size != 0 {
		return
	}
	rs.byID[string(id)] = r
	for d := range slices.Chunk(r.Deliveries, size) {
		if !rs.Has(Delivery(d), r.At) {
			rs.latest[Delivery(d)] = r.At.UnixMilli()
		}
	}
}

// Has reports whether a dead letter that was written at that time is resolved.
func (rs *Resolved) Has(d Delivery, written time.Time) bool {
	at, found := rs.latest[d]
	return found && written.UnixMilli() <= at
}

// Before returns the ids of the resolutions that are older than the time.
func (rs *Resolved) Before(t time.Time) (ids []string) {
	for id, r := range rs.byID {
		if r.At.Before(t) {
			ids = append(ids, id)
		}
	}
	return ids
}
