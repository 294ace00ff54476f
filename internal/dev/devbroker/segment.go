package devbroker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kfake keeps a segment in two files, named after its base offset. The ".dat" holds record batches as Kafka sends
// them, and the ".idx" an entry for each: two bytes of checks, the leader epoch, a time, and a transaction flag.
const (
	indexEntryBytes = 15
	batchLengthEnd  = 12 // the length follows the first offset, and counts what comes after itself
	batchCRCEnd     = 21 // and so does the checksum
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type segment struct {
	Base int64 `json:"base_offset"`
	Size int64 `json:"size"`
}

func (s segment) dataFile(dir string) string {
	return filepath.Join(dir, strconv.FormatInt(s.Base, 10)+".dat")
}

func (s segment) indexFile(dir string) string {
	return filepath.Join(dir, strconv.FormatInt(s.Base, 10)+".idx")
}

type storedBatch struct {
	kmsg.RecordBatch
	bytes []byte
	// entry is zero if a kill came before it was written.
	entry [indexEntryBytes]byte
}

func (b *storedBatch) epoch() int32 { return int32(binary.LittleEndian.Uint32(b.entry[2:])) }

func (b *storedBatch) inTransaction() bool { return b.entry[indexEntryBytes-1]&1 != 0 }

// errDamaged leaves a partition to kfake, which cuts the damage off and says so.
var errDamaged = errors.New("a segment is damaged")

// eachBatch holds one batch at a time, which is valid only during its visit. It returns the bytes visited, which
// are fewer than s.Size if the last write was cut short. The files may be replaced during the visits.
func (s segment) eachBatch(dir string, visit func(*storedBatch) error) (int64, error) {
	index, err := os.ReadFile(s.indexFile(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	file, err := os.Open(s.dataFile(dir))
	if err != nil {
		return 0, err
	}
	defer file.Close()

	var (
		data    = bufio.NewReaderSize(file, 64<<10)
		b       storedBatch
		visited int64
	)
	for visited+batchLengthEnd <= s.Size {
		head, err := data.Peek(batchLengthEnd)
		if err != nil {
			return 0, err
		}
		size := batchLengthEnd + int64(binary.BigEndian.Uint32(head[batchLengthEnd-4:]))
		if visited+size > s.Size {
			break
		}
		b = storedBatch{bytes: slices.Grow(b.bytes[:0], int(size))[:size]}
		if _, err := io.ReadFull(data, b.bytes); err != nil {
			return 0, err
		}
		if b.ReadFrom(b.bytes) != nil || uint32(b.CRC) != crc32.Checksum(b.bytes[batchCRCEnd:], castagnoli) {
			return 0, errDamaged
		}
		if len(index) >= indexEntryBytes {
			index = index[copy(b.entry[:], index):]
		}
		if err := visit(&b); err != nil {
			return 0, err
		}
		visited += size
	}
	return visited, nil
}

// split replaces the segment's files by those of segments of at most limit bytes, or of one batch.
// It changes no file in place, so that the links of prepareUndo keep the old ones.
func (s segment) split(dir string, limit int) ([]segment, error) {
	var (
		pieces      []segment
		base        = s.Base
		data, index []byte
	)
	finishPiece := func() error {
		piece := segment{base, int64(len(data))}
		pieces = append(pieces, piece)
		return errors.Join(replaceFile(piece.dataFile(dir), data), replaceFile(piece.indexFile(dir), index))
	}
	visited, err := s.eachBatch(dir, func(b *storedBatch) error {
		if len(data) > 0 && len(data)+len(b.bytes) > limit {
			if err := finishPiece(); err != nil {
				return err
			}
			base, data, index = b.FirstOffset, data[:0], index[:0]
		}
		data, index = append(data, b.bytes...), append(index, b.entry[:]...)
		return nil
	})
	if err == nil && visited < s.Size {
		err = errDamaged
	}
	if err == nil {
		err = finishPiece()
	}
	return pieces, err
}

// replaceFile makes the file appear whole. kfake removes a ".tmp" that a kill leaves behind.
func replaceFile(path string, content []byte) error {
	draft, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
