package logio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

// A chunk ends at the first of these, so that its bytes are still in the cache when they are matched.
const (
	chunkRecords = 256
	chunkHeaders = 4096
	chunkBytes   = 256 << 10
)

var errChecksum = corrupt("it fails its checksum")

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// Decoder turns a fetch into chunks. It holds memory only between Start and Stop, and serves one goroutine.
type Decoder struct {
	// Lacks, if set, is given the records of each batch that is not compressed. If it reports that they lack what is looked
	// for, the batch is not checked, and only its first record is decoded, for its time.
	Lacks func(records []byte) bool

	// valueBytes is the length to which a longer value in a compressed batch may be cut.
	valueBytes int

	fetch *Fetch
	// batches begins with the open batch, if there is one.
	batches []byte
	aborted []abortedTransaction
	at      ReadPoint
	fault   error
	waiting bool

	batch    openBatch
	contents contents
	chunk    *scratch
	// spent counts the bytes that were gone through for this chunk, skipped ones included.
	spent int
}

// openBatch is the batch whose records are being read. Its size is 0 if there is none.
type openBatch struct {
	header
	left int32
	// time is what the records' own times count from, or with appendTime the time of them all.
	time       int64
	appendTime bool
	// In the old formats: whether the messages are all there, and what their offsets count from.
	whole bool
	base  int64
}

// NewDecoder returns a decoder that never waits for memory.
func NewDecoder() *Decoder { return &Decoder{valueBytes: defaultValueBytes} }

// NewEventDecoder is NewDecoder for a topic whose events may be that long.
func NewEventDecoder(eventBytes int) *Decoder { return &Decoder{valueBytes: valueBytesFor(eventBytes)} }

// Start replaces whatever was left with f, which must stay valid until Stop.
func (d *Decoder) Start(f *Fetch) { d.StartAt(f, f.From) }

// StartAt is Start for a fetch that has been decoded without fault up to the offset.
func (d *Decoder) StartAt(f *Fetch, offset int64) {
	d.Stop()
	d.fetch, d.batches, d.aborted = f, f.batches, slices.Clone(f.aborted)
	d.at, d.chunk = ReadPoint{Offset: offset, LeaderEpoch: f.fromEpoch}, newScratch()
	for offset > f.From {
		h, ok := readHeader(d.batches)
		if !ok || h.next > offset {
			break
		}
		d.hidden(h)
		d.batches = d.batches[h.size:]
	}
}

// Stop lets go of the fetch and of all memory. The last chunk is no longer valid.
func (d *Decoder) Stop() {
	d.contents.release()
	d.chunk.release()
	d.fetch, d.batches, d.aborted, d.chunk = nil, nil, nil, nil
	d.batch, d.fault, d.waiting = openBatch{}, nil, false
}

// More reports whether Next has anything to return.
func (d *Decoder) More() bool { return len(d.batches) > 0 }

// Waiting reports whether the last call of Next stopped for lack of memory.
func (d *Decoder) Waiting() bool { return d.waiting }

// At is where the next chunk begins.
func (d *Decoder) At() ReadPoint { return d.at }

// Next decodes the next few records. The chunk is valid until the next call, and may be empty.
// It returns every record in front of a fault before it returns the fault, which is a BadBatch.
func (d *Decoder) Next() (fetched.Chunk, error) {
	if d.fault != nil {
		return fetched.Chunk{}, d.fault
	}
	if d.batch.size == 0 && !d.waiting {
		d.contents.release()
	}
	from := d.at.Offset
	d.chunk.rewind()
	d.spent, d.contents.lent = 0, false
	err := d.decode(from)
	switch d.waiting = errors.Is(err, errNoMemory); {
	case d.waiting:
	case err == nil || errors.Is(err, errChunkFull):
		d.contents.settle()
	default:
		h, _ := readHeader(d.batches)
		d.fault = fmt.Errorf("decoding %s partition %d at offset %d, in the batch before offset %d: %w",
			d.fetch.topic, d.fetch.partition, d.at.Offset, h.next, err)
		if d.at.Offset == from {
			return fetched.Chunk{}, d.fault
		}
	}
	return fetched.Chunk{
		From: from, Next: d.at.Offset, LeaderEpoch: d.at.LeaderEpoch, Records: d.chunk.records, Arrived: d.fetch.Arrived,
	}, nil
}

func (d *Decoder) decode(from int64) error {
	for len(d.batches) > 0 {
		if d.batch.size == 0 {
			h, _ := readHeader(d.batches)
			if d.full() || (d.at.Offset > from && h.leaderEpoch != d.at.LeaderEpoch) {
				return errChunkFull
			}
			if err := d.open(h); err != nil {
				return err
			}
		}
		var err error
		if d.batch.old {
			err = d.readMessages()
		} else {
			err = d.readRecords()
		}
		if err != nil {
			return err
		}
		// Compaction may have removed the batch's last records.
		if d.batch.next > d.at.Offset {
			d.at = ReadPoint{Offset: d.batch.next, LeaderEpoch: d.batch.leaderEpoch}
		}
		d.contents.close()
		d.batches, d.batch = d.batches[d.batch.size:], openBatch{}
	}
	return nil
}

func (d *Decoder) full() bool {
	return len(d.chunk.records) >= chunkRecords || len(d.chunk.headers) >= chunkHeaders || d.spent >= chunkBytes
}

// open checks even a batch that it skips, as the reason to skip it may be the damage.
func (d *Decoder) open(h header) error {
	b := d.batches[:h.size]
	if h.old {
		return d.openMessage(h, b)
	}
	plain := h.attributes&(codecBits|controlBit) == 0
	passed := plain && d.Lacks != nil && d.Lacks(b[batchHeaderSize:])
	if !passed && crc32.Checksum(b[attributesAt:], castagnoli) != binary.BigEndian.Uint32(b[checksumAt:]) {
		return errChecksum
	}
	batch := openBatch{header: h, left: int32At(b, countAt), time: int64At(b, firstTimeAt), appendTime: h.attributes&appendTimeBit != 0}
	if passed {
		batch.left, d.spent = min(batch.left, 1), d.spent+h.size
	}
	if batch.appendTime {
		batch.time = int64At(b, lastTimeAt)
	}
	switch {
	case batch.left < 0:
		return corrupt("it counts fewer than no records")
	case d.hidden(h) || h.next <= d.at.Offset || batch.left == 0:
		batch.left = 0
		d.spent += h.size
	default:
		if err := d.contents.open(int(h.attributes&codecBits), b[batchHeaderSize:], len(d.batches)); err != nil {
			return err
		}
	}
	d.batch = batch
	return nil
}

// hidden reports whether the batch is aborted or is a transaction's marker. It must see every batch.
func (d *Decoder) hidden(h header) bool {
	within := func(t abortedTransaction) bool { return t.ProducerID == h.producer && t.FirstOffset <= h.first }
	if h.attributes&controlBit != 0 {
		// The marker ends its producer's transaction, so later batches must not be taken for part of it.
		d.aborted = slices.DeleteFunc(d.aborted, within)
		return true
	}
	return h.attributes&transactionalBit != 0 && slices.ContainsFunc(d.aborted, within)
}
