package devbroker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// segmentBytes is small because kfake loads all partitions at once, and reads each segment whole.
const segmentBytes = 2 << 20

// partitionFiles is one partition's folder.
type partitionFiles struct {
	dir      string
	segments []segment
	// snapshot is nil if kfake has to replay the partition, which it does with all its segments in memory.
	snapshot *snapshot
}

// prepareLoad puts the partitions in the form that kfake loads with little memory: segments of about limit bytes,
// and a current snapshot. After an error the folder still loads, once undoCompaction has run.
func (f *folder) prepareLoad(limit int) error {
	entries, err := os.ReadDir(f.partitions())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var oversized []partitionFiles
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		p, err := openPartition(filepath.Join(f.partitions(), entry.Name()))
		switch {
		case errors.Is(err, errDamaged):
		case err != nil:
			return fmt.Errorf("partition %s: %w", entry.Name(), err)
		case p.snapshot != nil && slices.ContainsFunc(p.segments, func(s segment) bool { return p.isOversized(s, limit) }):
			oversized = append(oversized, p)
		}
	}
	if oversized == nil {
		return nil
	}
	if err := f.prepareUndo(); err != nil {
		return err
	}
	for _, p := range oversized {
		if err := p.splitSegments(limit); err != nil {
			return fmt.Errorf("partition %s: %w", filepath.Base(p.dir), err)
		}
	}
	return f.discardUndo()
}

func openPartition(dir string) (p partitionFiles, err error) {
	p.dir = dir
	if p.segments, err = listSegments(dir); err != nil {
		return p, err
	}
	if p.snapshot = currentSnapshot(dir, p.segments); p.snapshot != nil {
		return p, nil
	}
	if p.snapshot, err = replay(dir, p.segments); p.snapshot != nil {
		err = p.snapshot.save(dir)
	}
	return p, err
}

func listSegments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []segment
	for _, entry := range entries {
		name, isData := strings.CutSuffix(entry.Name(), ".dat")
		base, err := strconv.ParseInt(name, 10, 64)
		if !isData || err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		segments = append(segments, segment{base, info.Size()})
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.Base, b.Base) })
	return segments, nil
}

// isOversized leaves room for the batch by which kfake passes the limit before it starts a new segment.
func (p partitionFiles) isOversized(s segment, limit int) bool {
	if s.Size <= 2*int64(limit) {
		return false
	}
	index, err := os.Stat(s.indexFile(p.dir))
	return err == nil && index.Size() > indexEntryBytes
}

func (p partitionFiles) splitSegments(limit int) (err error) {
	var segments []segment
	for _, s := range p.segments {
		pieces := []segment{s}
		if p.isOversized(s, limit) {
			if pieces, err = s.split(p.dir, limit); err != nil {
				return err
			}
		}
		segments = append(segments, pieces...)
	}
	p.snapshot.Segments = segments
	return p.snapshot.save(p.dir)
}
