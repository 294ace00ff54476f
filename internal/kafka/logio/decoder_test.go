package logio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

func describe(r *event.Record) string {
	sum := func(b []byte) string { return fmt.Sprintf("%t/%d/%x", b == nil, len(b), crc32.ChecksumIEEE(b)) }
	text := fmt.Sprint(r.Topic, " ", r.Offset, " ", r.Time.UnixMilli(), " ", sum(r.Key), " ", sum(r.Value))
	for _, h := range r.Headers {
		text += " " + h.Key + "=" + sum(h.Value)
	}
	return text
}

// decodeAll checks that the chunks follow each other to the fetch's end, and describes each one's records only once it is whole.
func decodeAll(t testing.TB, d *Decoder, f *Fetch) (records []string, err error) {
	t.Helper()
	defer d.Stop()
	at := f.From
	for d.Start(f); d.More(); {
		chunk, err := d.Next()
		if err != nil {
			return records, err
		}
		for i, r := range chunk.Records {
			if r.Offset < chunk.From || r.Offset >= chunk.Next || (i > 0 && r.Offset <= chunk.Records[i-1].Offset) {
				t.Fatalf("record %d is out of place in the chunk %d to %d", r.Offset, chunk.From, chunk.Next)
			}
			records = append(records, describe(&r))
		}
		if chunk.From != at {
			t.Fatalf("a chunk from %d follows one up to %d", chunk.From, at)
		}
		at = chunk.Next
	}
	if at != f.Next.Offset {
		t.Fatalf("the chunks end at %d and the fetch at %d", at, f.Next.Offset)
	}
	return records, nil
}

func decodeWithFranzGo(f *Fetch) (records []string, next int64, err error) {
	decoded, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: f.From, IsolationLevel: kgo.ReadCommitted(), Topic: f.topic},
		&kmsg.FetchResponseTopicPartition{RecordBatches: f.batches, AbortedTransactions: f.aborted}, franzGoCodecs, nil)
	for _, r := range decoded.Records {
		record := event.Record{Topic: r.Topic, Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, event.Header(h))
		}
		records = append(records, describe(&record))
	}
	return records, next, decoded.Err
}

var franzGoCodecs = kgo.DefaultDecompressor()

// randomLog has every format and codec, gaps as compaction leaves them, and two producers' transactions.
type randomLog struct {
	*rand.Rand
	batches []byte
	next    int64
	aborted []abortedTransaction
	open    map[int64]int64
}

func (l *randomLog) bytes() []byte {
	size := l.IntN(40)
	switch n := l.IntN(1000); {
	case n < 100:
		return nil
	case n < 101:
		size = l.IntN(2 * chunkBytes)
	case n < 200:
		size = l.IntN(3000)
	}
	return bytes.Repeat(fmt.Appendf(nil, "%08x", l.Uint32()), size/8+1)[:size]
}

func (l *randomLog) addMessages() {
	magic, p := int8(l.IntN(2)), oldPackings[l.IntN(len(oldPackings))]
	var set []byte
	first := l.next
	for range 1 + l.IntN(5) {
		offset := l.next + l.Int64N(2)
		if l.next = offset + 1; magic == 1 && p.codec != codecNone {
			offset -= first
		}
		set = append(set, messageOf(magic, codecNone, offset, l.bytes(), l.bytes())...)
	}
	if p.codec != codecNone {
		set = messageOf(magic, p.codec, l.next-1, nil, p.pack(set))
	}
	l.batches = append(l.batches, set...)
}

func (l *randomLog) addBatch() {
	p := packings[l.IntN(len(packings))]
	batch := kmsg.RecordBatch{
		FirstOffset: l.next, PartitionLeaderEpoch: l.Int32N(2), Attributes: int16(p.codec | l.IntN(2)*appendTimeBit),
		FirstTimestamp: 1 << 40, MaxTimestamp: 1 << 41, ProducerID: l.Int64N(4),
	}
	var records []kmsg.Record
	for range []int{1, 2, 10, 0, 300}[l.IntN(5)] {
		r := kmsg.Record{OffsetDelta: batch.LastOffsetDelta, TimestampDelta64: l.Int64N(1<<35) - 1000, Key: l.bytes(), Value: l.bytes()}
		for range l.IntN(3) {
			r.Headers = append(r.Headers, kmsg.Header{Key: fmt.Sprint("key", l.IntN(400)), Value: l.bytes()})
		}
		records, batch.LastOffsetDelta = append(records, r), batch.LastOffsetDelta+1+l.Int32N(2)
	}
	if batch.ProducerID < 2 {
		batch.Attributes |= transactionalBit
		first, open := l.open[batch.ProducerID]
		if !open {
			l.open[batch.ProducerID] = l.next
		} else if commit := byte(l.IntN(2)); l.IntN(2) == 0 {
			p, records = plainly, []kmsg.Record{{Key: []byte{0, 0, 0, commit}}}
			batch.Attributes, batch.LastOffsetDelta = transactionalBit|controlBit, 0
			if delete(l.open, batch.ProducerID); commit == 0 {
				l.aborted = append(l.aborted, abortedTransaction{ProducerID: batch.ProducerID, FirstOffset: first})
			}
		}
	}
	batch.NumRecords, batch.Records = int32(len(records)), p.pack(encodeRecords(records...))
	l.batches, l.next = append(l.batches, seal(batch)...), l.next+int64(batch.LastOffsetDelta)+1
}

func newRandomLog(seed uint64, batches int) *randomLog {
	l := &randomLog{Rand: rand.New(rand.NewPCG(seed, 1)), next: 1, open: make(map[int64]int64)}
	for range batches {
		if l.IntN(5) == 0 {
			l.addMessages()
		} else {
			l.addBatch()
		}
	}
	return l
}

func TestDecodingAgreesWithFranzGo(t *testing.T) {
	d := NewDecoder()
	for seed := range uint64(40) {
		l := newRandomLog(seed, 20)
		first, _ := readHeader(l.batches)
		f := fetchOf(l.Int64N(first.next), l.batches[:len(l.batches)-l.IntN(2)], l.aborted...)
		want, next, err := decodeWithFranzGo(f)
		if err != nil {
			t.Fatalf("seed %d: franz-go: %v", seed, err)
		}
		if got, err := decodeAll(t, d, f); err != nil || !slices.Equal(got, want) || next != f.Next.Offset {
			t.Fatalf("seed %d: %d records up to %d and the error %v, but franz-go has %d up to %d", seed, len(got), f.Next.Offset, err, len(want), next)
		}
	}
}

func allocatedBy(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestACompressedBatchIsReadAsAStream(t *testing.T) {
	records := slices.Repeat([]kmsg.Record{{Value: make([]byte, 500_000)}}, 32)
	for _, p := range packings {
		if p.codec == codecNone || p.name == "snappy" {
			continue
		}
		f, budget := fetchOf(0, batchOf(p, 0, records...)), &account{limit: 1}
		d := NewDecoder()
		d.contents.claim.account = budget
		var read int
		var charged int64
		allocated := allocatedBy(func() {
			for d.Start(f); d.More(); {
				read += len(must(d.Next()).Records)
				charged = max(charged, budget.held.Load())
			}
			d.Stop()
		})
		if read != len(records) || allocated > 4<<20 || charged < 500_000 || charged > 3<<20 || budget.held.Load() != 0 {
			t.Errorf("%s: %d records read, %d bytes allocated, %d charged and %d left", p.name, read, allocated, charged, budget.held.Load())
		}
	}
}

func TestAValueTooLongToHoldIsCutAndReadingGoesOn(t *testing.T) {
	const keep = 1000
	headers := []kmsg.Header{{Key: "content-type", Value: []byte("text/plain")}}
	for _, size := range []int{mostBesideValue + keep + 10, mostBesideValue + 2*chunkBytes + chunkBytes/2 + keep, 5 << 20} {
		long := append([]byte("{}"), bytes.Repeat([]byte(" "), size-2)...)
		d := &Decoder{valueBytes: keep}
		var got []string
		for d.Start(fetchOf(0, batchOf(zstdStream, 0,
			kmsg.Record{Value: []byte("before")}, kmsg.Record{Key: []byte("k"), Value: long, Headers: headers}, kmsg.Record{Value: []byte("after")},
		))); d.More(); {
			for _, r := range must(d.Next()).Records {
				got = append(got, fmt.Sprintf("%s %d %s", r.Key, len(r.Value), r.Headers))
				if _, err := (&event.Decoder{MaxBytes: keep - 1}).Envelope(&r); len(r.Value) == keep && !strings.Contains(fmt.Sprint(err), "limit") {
					t.Errorf("the cut value is not too large for an event: %v", err)
				}
			}
		}
		middle := fmt.Sprintf("k %d [{content-type text/plain} {%s %d}]", keep, CutHeader, size)
		if size < mostBesideValue+chunkBytes {
			middle = fmt.Sprintf("k %d [{content-type text/plain}]", size)
		}
		if want := []string{" 6 []", middle, " 5 []"}; !slices.Equal(got, want) {
			t.Errorf("a value of %d bytes: got %q", size, got)
		}
	}
}

func TestABadBatchIsRefusedInLittleMemoryAfterTheRecordsBeforeIt(t *testing.T) {
	one := kmsg.Record{Value: []byte("one")}
	damaged := func(b []byte, at int) []byte { b[(at+len(b))%len(b)] ^= 0x80; return b }
	// A frame with a window of 2^(10+exponent) bytes and one empty block.
	zstdFrame := func(exponent byte) []byte { return []byte{0x28, 0xb5, 0x2f, 0xfd, 0, exponent << 3, 1, 0, 0} }
	hugeSnappy := binary.AppendUvarint(nil, mostSnappyBlock+1)
	for name, c := range map[string]struct {
		batch []byte
		want  error
		words string
	}{
		"a flipped bit":             {damaged(batchOf(plainly, 1, one), -2), ErrCorrupt, "checksum"},
		"a flipped last offset":     {damaged(batchOf(plainly, 1, one), lastOffsetDeltaAt), ErrCorrupt, "checksum"},
		"a flipped bit, old format": {damaged(messageOf(1, codecNone, 1, nil, []byte("one")), -2), ErrCorrupt, "checksum"},
		"an unknown format":         {damaged(batchOf(plainly, 1, one), magicAt), ErrCorrupt, "format version"},
		"an unknown codec":          {rawBatch(7, 1, 1, []byte("x")), ErrCorrupt, "codec 7"},
		"missing records":           {rawBatch(codecGzip, 1, 1<<30, gzipped.pack(nil)), ErrCorrupt, "ends before"},
		"a record that lies":        {rawBatch(codecNone, 1, 1, binary.AppendVarint(nil, 1<<30)), ErrCorrupt, "ends before"},
		"an offset past its end":    {rawBatch(codecNone, 1, 1, encodeRecords(kmsg.Record{OffsetDelta: 1})), ErrCorrupt, "malformed"},
		"no gzip":                   {rawBatch(codecGzip, 1, 1, []byte("plain text, really")), ErrCorrupt, "decompressed"},
		"a snappy block that lies":  {rawBatch(codecSnappy, 1, 1, binary.AppendUvarint(nil, 100<<20)), ErrCorrupt, "snappy"},
		"a huge snappy block":       {rawBatch(codecSnappy, 1, 1, hugeSnappy), ErrOverLimit, "snappy block"},
		"a huge xerial block":       {rawBatch(codecSnappy, 1, 1, append([]byte(xerialMagic+"00000000"), framed(hugeSnappy)...)), ErrOverLimit, "snappy block"},
		"a huge zstd window":        {rawBatch(codecZstd, 1, 1, zstdFrame(18)), ErrOverLimit, "zstd window"},
		"a huge second zstd window": {rawBatch(codecZstd, 1, 1, append(zstdFrame(1), zstdFrame(21)...)), ErrOverLimit, "zstd window"},
		"a huge key":                {batchOf(zstdStream, 1, kmsg.Record{Key: make([]byte, 8<<20)}), ErrOverLimit, "key and headers"},
	} {
		f := fetchOf(0, slices.Concat(batchOf(plainly, 0, one), c.batch, batchOf(plainly, 2, one)))
		var (
			got []string
			err error
		)
		allocated := allocatedBy(func() { got, err = decodeAll(t, &Decoder{valueBytes: 1000}, f) })
		if len(got) != 1 || !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.words) ||
			!strings.Contains(err.Error(), "log partition 0 at offset 1") || allocated > 4<<20 {
			t.Errorf("%s: %d records, %d bytes allocated, and the error %v", name, len(got), allocated, err)
		}
	}
}

func TestAHugeMessageSetIsRefused(t *testing.T) {
	bomb := bytes.Repeat(gzipped.pack(make([]byte, 1<<20)), 2000)
	var err error
	allocated := allocatedBy(func() { _, err = decodeAll(t, NewDecoder(), fetchOf(0, messageOf(1, codecGzip, 5, nil, bomb))) })
	if !errors.Is(err, ErrOverLimit) || allocated > 4*mostMessageSet {
		t.Errorf("%d bytes allocated, and the error %v", allocated, err)
	}
}

func usualFetch(p packing, headers int) *Fetch {
	r := kmsg.Record{Key: []byte("order-1"), Value: bytes.Repeat([]byte("0123456789"), 60)}
	for i := range headers {
		r.Headers = append(r.Headers, kmsg.Header{Key: fmt.Sprint("ce_", i), Value: []byte("value")})
	}
	var batches []byte
	for first := int64(0); first < 1600; first += 100 {
		batches = append(batches, batchOf(p, first, slices.Repeat([]kmsg.Record{r}, 100)...)...)
	}
	return fetchOf(0, batches)
}

func TestNothingIsAllocatedForARecord(t *testing.T) {
	f, d := usualFetch(plainly, 5), NewDecoder()
	// The race detector empties pools at random.
	if allocations := testing.AllocsPerRun(20, func() {
		for d.Start(f); d.More(); {
			must(d.Next())
		}
	}); allocations > 30 {
		t.Errorf("%v allocations for %d records", allocations, f.Next.Offset)
	}
}

func TestDecodersTakeTurnsWhenMemoryIsShort(t *testing.T) {
	// Each has its window when it finds that it needs more for a record.
	f := fetchOf(0, batchOf(zstdStream, 0, slices.Repeat([]kmsg.Record{{Value: []byte("small")}, {Value: make([]byte, 3<<20)}}, 2)...))
	budget, read := &account{limit: 4 << 20}, 0
	decoders, awake := make([]*Decoder, 5), make([]bool, 5)
	for i := range decoders {
		decoders[i], awake[i] = NewDecoder(), true
		decoders[i].contents.claim = claim{account: budget, wake: func() { awake[i] = true }}
		decoders[i].Start(f)
	}
	for slices.Contains(awake, true) {
		for i, d := range decoders {
			if !awake[i] {
				continue
			}
			read += len(must(d.Next()).Records)
			if held := budget.held.Load(); held > budget.limit+5<<20 {
				t.Fatalf("%d bytes are held", held)
			}
			if awake[i] = d.More() && !d.Waiting(); !d.More() {
				d.Stop()
			}
		}
	}
	if read != 4*len(decoders) || budget.held.Load() != 0 || budget.short.Load() {
		t.Errorf("%d records were read, and %d bytes are still held", read, budget.held.Load())
	}
}

func FuzzFetchEndsWhereItsChunksDo(f *testing.F) {
	for _, p := range oldPackings {
		batch := batchOf(p, 0, kmsg.Record{Value: []byte("one")})
		f.Add(append(bytes.Clone(batch), batch[:30]...))
		f.Add(messageOf(1, p.codec, 3, nil, p.pack(messageOf(1, codecNone, 0, nil, []byte("one")))))
	}
	f.Fuzz(func(t *testing.T, batches []byte) {
		// With their checksums made right, the damage reaches what lies behind those.
		batches = bytes.Clone(batches)
		for rest := batches; ; {
			h, ok := readHeader(rest)
			if !ok {
				break
			}
			if h.old {
				binary.BigEndian.PutUint32(rest[messageChecksumAt:], crc32.ChecksumIEEE(rest[magicAt:h.size]))
			} else {
				binary.BigEndian.PutUint32(rest[checksumAt:], crc32.Checksum(rest[attributesAt:h.size], castagnoli))
			}
			rest = rest[h.size:]
		}
		if _, err := decodeAll(t, &Decoder{valueBytes: 100}, fetchOf(0, batches)); err != nil && !BadBatch(err) {
			t.Errorf("the error is no BadBatch: %v", err)
		}
	})
}

// FuzzRecordsAgreeWithFranzGo damages the records before they are compressed.
func FuzzRecordsAgreeWithFranzGo(f *testing.F) {
	for i := range packings {
		f.Add(uint8(i), uint8(2), encodeRecords(
			kmsg.Record{Key: []byte("k"), Headers: []kmsg.Header{{Key: "a"}}}, kmsg.Record{OffsetDelta: 1, Value: []byte("v")}))
	}
	f.Fuzz(func(t *testing.T, packed, count uint8, plain []byte) {
		p := packings[int(packed)%len(packings)]
		fetch := fetchOf(0, rawBatch(p.codec, 0, int(count), p.pack(plain)))
		got, err := decodeAll(t, &Decoder{valueBytes: 100}, fetch)
		// franz-go stops without a word at a number in more bytes than it needs, and wraps times round.
		want, _, _ := decodeWithFranzGo(fetch)
		untimed := func(record string) []string { return slices.Delete(strings.SplitN(record, " ", 4), 2, 3) }
		for i := range min(len(got), len(want)) {
			if !slices.Equal(untimed(got[i]), untimed(want[i])) {
				t.Fatalf("got %q, but franz-go has %q", got[i], want[i])
			}
		}
		if err == nil && len(got) < len(want) {
			t.Errorf("got %d records, but franz-go has %d", len(got), len(want))
		}
	})
}

// FuzzCompressedData damages the records after they are compressed.
func FuzzCompressedData(f *testing.F) {
	for _, p := range packings {
		f.Add(uint8(p.codec), p.pack(encodeRecords(kmsg.Record{Value: make([]byte, 300)})))
	}
	f.Add(uint8(codecZstd), zstdStream.pack(encodeRecords(kmsg.Record{Value: make([]byte, 2<<20)})))
	f.Fuzz(func(t *testing.T, codec uint8, data []byte) {
		budget, d := &account{limit: 1}, &Decoder{valueBytes: 100}
		d.contents.claim.account = budget
		if _, err := decodeAll(t, d, fetchOf(0, rawBatch(int(codec&codecBits), 0, 1, data))); (err != nil && !BadBatch(err)) || budget.held.Load() != 0 {
			t.Errorf("%d bytes are still held after the error %v", budget.held.Load(), err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for _, p := range packings[:6] {
		for _, headers := range []int{0, 5} {
			b.Run(fmt.Sprintf("%s/%d headers", p.name, headers), func(b *testing.B) {
				f, d := usualFetch(p, headers), NewDecoder()
				b.ReportAllocs()
				for b.Loop() {
					for d.Start(f); d.More(); {
						must(d.Next())
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(f.Next.Offset), "ns/record")
			})
		}
	}
}

func TestARecordWithTooManyHeadersIsHandedOnWithoutTheRest(t *testing.T) {
	d := NewDecoder()
	d.Start(fetchOf(0, batchOf(gzipped, 0, kmsg.Record{Headers: make([]kmsg.Header, 4*fetched.MostHeaders)})))
	defer d.Stop()
	if chunk, err := d.Next(); err != nil || len(chunk.Records) != 1 || len(chunk.Records[0].Headers) != fetched.MostHeaders+1 {
		t.Errorf("got %d records and %v", len(chunk.Records), err)
	}
}
