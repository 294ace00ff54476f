package logio

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

const (
	chunkRecords = 256
	// A larger buffer is left to the collector, so that one huge batch is not paid for for ever.
	keptBufferBytes = 2 << 20
)

// Decoder turns a fetch into chunks, and holds at most one decompressed batch at a time.
// It serves one goroutine.
type Decoder struct {
	fetch   *Fetch
	at      int64
	records []event.Record
	headers []event.Header
	// So many of each may still point into the fetch.
	usedRecords, usedHeaders int
	scratch                  scratch
	pools                    []kgo.Pool
}

// NewDecoder returns a decoder with nothing to decode.
func NewDecoder() *Decoder {
	d := new(Decoder)
	d.scratch.codecs = kgo.DefaultDecompressor(&d.scratch)
	d.pools = []kgo.Pool{&d.scratch}
	return d
}

// Start replaces whatever was left with f.
func (d *Decoder) Start(f *Fetch) { d.fetch, d.at = f, f.From }

// Stop lets go of the fetch.
func (d *Decoder) Stop() {
	d.fetch = nil
	d.rewind()
	clear(d.records[:d.usedRecords])
	clear(d.headers[:d.usedHeaders])
	clear(d.scratch.records)
	d.usedRecords, d.usedHeaders = 0, 0
}

func (d *Decoder) rewind() {
	d.usedRecords, d.usedHeaders = max(d.usedRecords, len(d.records)), max(d.usedHeaders, len(d.headers))
	d.records, d.headers = d.records[:0], d.headers[:0]
}

// More reports whether Next has anything to return.
func (d *Decoder) More() bool { return d.fetch != nil && len(d.fetch.batches) > 0 }

// Next decodes the next few batches. The chunk is valid until the next call.
func (d *Decoder) Next() (fetched.Chunk, error) {
	f := d.fetch
	chunk := fetched.Chunk{From: d.at, Arrived: f.Arrived}
	d.rewind()
	for first := true; len(f.batches) > 0 && len(d.records) < chunkRecords; first = false {
		h, _ := readHeader(f.batches)
		if !first && h.leaderEpoch != chunk.LeaderEpoch {
			break
		}
		if err := d.decodeBatch(f.batches[:h.size]); err != nil {
			return fetched.Chunk{}, fmt.Errorf("decoding %s partition %d at offset %d: %w", f.topic, f.partition, d.at, err)
		}
		f.batches, d.at, chunk.LeaderEpoch = f.batches[h.size:], max(d.at, h.next), h.leaderEpoch
		if h.compressed {
			break
		}
	}
	chunk.Next, chunk.Records = d.at, d.records
	return chunk, nil
}

func (d *Decoder) decodeBatch(batch []byte) error {
	f := d.fetch
	decoded, _ := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{
			KeepControlRecords: true, Offset: d.at, IsolationLevel: kgo.ReadCommitted(),
			Topic: f.topic, Partition: f.partition, Pools: d.pools,
		},
		&kmsg.FetchResponseTopicPartition{Partition: f.partition, RecordBatches: batch, AbortedTransactions: f.aborted},
		&d.scratch, nil)
	if decoded.Err != nil {
		return decoded.Err
	}
	for _, r := range decoded.Records {
		if r.Attrs.IsControl() {
			// The marker ends its producer's transaction, so later batches must not be taken for part of it.
			f.aborted = slices.DeleteFunc(f.aborted, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
				return t.ProducerID == r.ProducerID && t.FirstOffset <= r.Offset
			})
			continue
		}
		firstHeader := len(d.headers)
		for _, h := range r.Headers {
			d.headers = append(d.headers, event.Header(h))
		}
		d.records = append(d.records, event.Record{
			Topic: f.topic, Partition: f.partition, Offset: r.Offset, Time: r.Timestamp,
			Key: r.Key, Value: r.Value, Headers: slices.Clip(d.headers[firstHeader:]),
		})
	}
	return nil
}

// scratch lends franz-go the same memory for every batch.
type scratch struct {
	codecs  kgo.Decompressor
	bytes   []byte
	records []kgo.Record
}

func (s *scratch) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	out, err := s.codecs.Decompress(src, codec)
	if cap(out) > cap(s.bytes) && cap(out) <= keptBufferBytes {
		s.bytes = out
	}
	return out, err
}

func (s *scratch) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return s.bytes[:0] }
func (*scratch) PutDecompressBytes([]byte)                                    {}

func (s *scratch) GetRecords(n int) []kgo.Record {
	clear(s.records)
	s.records = slices.Grow(s.records[:0], n)[:n]
	return s.records
}
func (*scratch) PutRecords([]kgo.Record) {}
