package devbroker

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	snapshotFile    = "snapshot.json"
	snapshotVersion = 1
)

// snapshot is what kfake saves of a partition when it stops cleanly. It trusts one that lists the segments as they are.
type snapshot struct {
	Version   int                  `json:"version"`
	End       int64                `json:"high_watermark"`
	StableEnd int64                `json:"last_stable_offset"`
	Start     int64                `json:"log_start_offset"`
	Epoch     int32                `json:"epoch"`
	CreatedAt time.Time            `json:"created_at"`
	Aborted   []abortedTransaction `json:"aborted_txns,omitempty"`
	Segments  []segment            `json:"segments"`
}

type abortedTransaction struct {
	Producer int64 `json:"producer_id"`
	First    int64 `json:"first_offset"`
	Last     int64 `json:"last_offset"`
}

// currentSnapshot returns nil if the partition has none, or has been written to since.
func currentSnapshot(dir string, segments []segment) *snapshot {
	var s snapshot
	stored, err := os.ReadFile(filepath.Join(dir, snapshotFile))
	if err != nil || json.Unmarshal(stored, &s) != nil || s.Version != snapshotVersion || !slices.Equal(s.Segments, segments) {
		return nil
	}
	return &s
}

func (s *snapshot) save(dir string) error {
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(dir, snapshotFile), encoded)
}

// replay works out the snapshot that a kill has kept kfake from saving, and cuts off a write that it interrupted.
// It returns nil if there is no batch, or a transaction is open: only kfake's own replay can fence that producer.
func replay(dir string, segments []segment) (*snapshot, error) {
	s := &snapshot{Version: snapshotVersion, Segments: segments}
	openSince := map[int64]int64{}
	for i, seg := range segments {
		whole, err := seg.eachBatch(dir, func(b *storedBatch) error {
			s.add(b, openSince)
			return nil
		})
		if err == nil && whole < seg.Size {
			if i < len(segments)-1 {
				return nil, errDamaged
			}
			segments[i].Size, err = whole, os.Truncate(seg.dataFile(dir), whole)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.End == 0 || len(openSince) > 0 {
		return nil, nil
	}
	return s, nil
}

// add takes in the partition's next batch. openSince has the first offset of each producer's open transaction.
func (s *snapshot) add(b *storedBatch, openSince map[int64]int64) {
	if s.End == 0 {
		s.Start, s.CreatedAt = b.FirstOffset, time.UnixMilli(b.FirstTimestamp)
	}
	s.End = b.FirstOffset + int64(b.LastOffsetDelta) + 1
	s.StableEnd, s.Epoch = s.End, b.epoch()

	first, open := openSince[b.ProducerID]
	switch isMarker := b.Attributes&controlBatch != 0; {
	case isMarker:
		if open && !commits(b) {
			s.Aborted = append(s.Aborted, abortedTransaction{b.ProducerID, first, b.FirstOffset})
		}
		delete(openSince, b.ProducerID)
	case b.inTransaction() && !open:
		openSince[b.ProducerID] = b.FirstOffset
	}
}

func commits(marker *storedBatch) bool {
	var (
		record kmsg.Record
		key    kmsg.ControlRecordKey
	)
	return record.ReadFrom(marker.Records) == nil && key.ReadFrom(record.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeCommit
}
