package logio

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// packing is one way in which a producer compresses.
type packing struct {
	name  string
	codec int
	pack  func([]byte) []byte
}

func through(open func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		must(w.Write(plain))
		must(0, w.Close())
		return out.Bytes()
	}
}

var (
	gzipWriter = must(gzip.NewWriterLevel(nil, gzip.BestSpeed))
	zstdWriter = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20)))

	plainly    = packing{"none", codecNone, func(plain []byte) []byte { return plain }}
	gzipped    = packing{"gzip", codecGzip, through(func(w io.Writer) io.WriteCloser { gzipWriter.Reset(w); return gzipWriter })}
	zstdStream = packing{"zstd", codecZstd, through(func(w io.Writer) io.WriteCloser { zstdWriter.Reset(w); return zstdWriter })}

	packings = []packing{
		plainly, gzipped,
		{"snappy", codecSnappy, func(plain []byte) []byte { return s2.EncodeSnappy(nil, plain) }},
		{"xerial", codecSnappy, func(plain []byte) []byte {
			out := []byte(xerialMagic + "\x00\x00\x00\x01\x00\x00\x00\x01")
			for first := true; first || len(plain) > 0; first = false {
				n := min(len(plain), 32<<10)
				out, plain = append(out, framed(s2.EncodeSnappy(nil, plain[:n]))...), plain[n:]
			}
			return out
		}},
		{"lz4", codecLZ4, through(func(w io.Writer) io.WriteCloser {
			packer := lz4.NewWriter(w)
			must(0, packer.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
			return packer
		})},
		zstdStream,
		{"zstd in two frames", codecZstd, func(plain []byte) []byte {
			return zstdWriter.EncodeAll(plain[len(plain)/2:], zstdWriter.EncodeAll(plain[:len(plain)/2], nil))
		}},
	}
	// The old formats have no zstd.
	oldPackings = packings[:5]
)

func encodeRecords(records ...kmsg.Record) (plain []byte) {
	for _, r := range records {
		body := r.AppendTo(nil)[1:]
		plain = append(binary.AppendVarint(plain, int64(len(body))), body...)
	}
	return plain
}

// seal completes a batch's length and checksum.
func seal(batch kmsg.RecordBatch) []byte {
	batch.Magic, batch.Length = batchMagic, int32(batchHeaderSize-leaderEpochAt+len(batch.Records))
	b := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
	return b
}

// batchOf numbers the records from first on.
func batchOf(p packing, first int64, records ...kmsg.Record) []byte {
	for i := range records {
		records[i].OffsetDelta = int32(i)
	}
	return rawBatch(p.codec, first, len(records), p.pack(encodeRecords(records...)))
}

func rawBatch(codec int, first int64, count int, data []byte) []byte {
	return seal(kmsg.RecordBatch{
		FirstOffset: first, Attributes: int16(codec), LastOffsetDelta: int32(count - 1), NumRecords: int32(count), Records: data,
	})
}

func messageOf(magic int8, codec int, offset int64, key, value []byte) []byte {
	b := (&kmsg.MessageV0{Offset: offset, Attributes: int8(codec), Key: key, Value: value}).AppendTo(nil)
	if magic == 1 {
		b = (&kmsg.MessageV1{Offset: offset, Magic: 1, Attributes: int8(codec), Timestamp: 1000 + offset, Key: key, Value: value}).AppendTo(nil)
	}
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	binary.BigEndian.PutUint32(b[messageChecksumAt:], crc32.ChecksumIEEE(b[magicAt:]))
	return b
}

func fetchOf(from int64, batches []byte, aborted ...abortedTransaction) *Fetch {
	f := &Fetch{From: from, Next: At(from), topic: "log"}
	f.fill(&kmsg.FetchResponseTopicPartition{RecordBatches: batches, AbortedTransactions: aborted})
	return f
}
