package logio

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

var (
	errShortRecord     = corrupt("it ends before its last record does")
	errMalformedRecord = corrupt("a record in it is malformed")
)

// varint reads the zigzag number at b[at:] and returns the place after it.
// After a failure that place is past the end of b, and it stays there.
func varint(b []byte, at int) (value int64, next int) {
	var u uint64
	switch {
	case at < len(b) && b[at] < 0x80:
		u, next = uint64(b[at]), at+1
	case at+1 < len(b) && b[at+1] < 0x80:
		u, next = uint64(b[at]&0x7f)|uint64(b[at+1])<<7, at+2
	default:
		var n int
		if u, n = binary.Uvarint(b[min(at, len(b)):]); n <= 0 {
			return 0, len(b) + 1
		}
		next = at + n
	}
	return int64(u>>1) ^ -int64(u&1), next
}

// varbytes reads bytes that follow their length, and fails as varint does. A negative length means nil.
func varbytes(b []byte, at int) (value []byte, next int) {
	length, at := varint(b, at)
	if length < 0 {
		return nil, at
	}
	if length > int64(len(b)-at) {
		return nil, len(b) + 1
	}
	next = at + int(length)
	return b[at:next:next], next
}

// readRecords adds the open batch's records to the chunk. It returns nil when none is left.
func (d *Decoder) readRecords() error {
	c := &d.contents
	for d.batch.left > 0 {
		if d.full() {
			return errChunkFull
		}
		length, start := varint(c.unread, 0)
		var err error
		switch {
		case length < 0 || length > math.MaxInt32-binary.MaxVarintLen64:
			return errMalformedRecord
		case int(length) <= len(c.unread)-start:
			end := start + int(length)
			err = d.addRecord(c.unread[start:end], 0)
			c.unread = c.unread[end:]
		case c.stream == nil:
			return errShortRecord
		case start > len(c.unread) && len(c.unread) >= binary.MaxVarintLen64:
			return errMalformedRecord
		case int(length)-mostBesideValue > d.valueBytes:
			err = d.cutRecord(start, int(length))
		default:
			err = c.extend(start + int(length))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addRecord takes a record without its length. So many bytes are missing from the end of its value.
func (d *Decoder) addRecord(b []byte, missing int) error {
	batch, s := &d.batch, d.chunk
	sinceFirst, at := varint(b, 1)
	delta, at := varint(b, at)
	key, at := varbytes(b, at)
	length, at := varint(b, at)
	var value []byte
	if length >= 0 {
		if length-int64(missing) > int64(len(b)-at) {
			return errMalformedRecord
		}
		end := at + int(length) - missing
		value, at = b[at:end:end], end
	}
	count, at := varint(b, at)
	if at > len(b) || delta < 0 || delta >= batch.next-batch.first {
		return errMalformedRecord
	}
	batch.left--
	d.spent += len(b)
	offset := batch.first + delta
	if offset < d.at.Offset {
		return nil
	}

	var headers []event.Header
	if count > 0 || missing > 0 {
		first := len(s.headers)
		if err := s.addHeaders(b[at:], count); err != nil {
			return err
		}
		if missing > 0 {
			s.headers = append(s.headers, event.Header{Key: CutHeader, Value: strconv.AppendInt(nil, length, 10)})
		}
		headers = slices.Clip(s.headers[first:])
	}
	if batch.appendTime {
		sinceFirst = 0
	}
	r := d.nextRecord(offset)
	r.Time, r.Key, r.Value, r.Headers = time.UnixMilli(batch.time+sinceFirst), key, value, headers
	return nil
}

// nextRecord adds a record to the chunk. The caller sets its time, key, value and headers.
func (d *Decoder) nextRecord(offset int64) *event.Record {
	s := d.chunk
	n := len(s.records)
	if n == cap(s.records) {
		s.records = slices.Grow(s.records, 1)
	}
	s.records = s.records[:n+1]
	r := &s.records[n]
	r.Topic, r.Partition, r.Offset = d.fetch.topic, d.fetch.partition, offset
	d.at, d.contents.lent = ReadPoint{Offset: offset + 1, LeaderEpoch: d.batch.leaderEpoch}, true
	return r
}

func (s *scratch) addHeaders(b []byte, count int64) error {
	// One too many is enough for the record to be refused.
	count = min(count, fetched.MostHeaders+1)
	at := 0
	for place := range int(count) {
		var key, value []byte
		key, at = varbytes(b, at)
		if value, at = varbytes(b, at); at > len(b) {
			return errMalformedRecord
		}
		s.headers = append(s.headers, event.Header{Key: s.key(place, key), Value: value})
	}
	return nil
}

// cutRecord reads a record that is too long to hold, and keeps only the front of its value.
func (d *Decoder) cutRecord(start, length int) error {
	c := &d.contents
	// The rest of the value passes through the last part of the buffer.
	room := start + d.valueBytes + mostBesideValue + chunkBytes
	if err := c.extend(room); err != nil {
		return err
	}
	b := c.unread
	if start+length <= len(b) {
		// It fits after all, and the caller finds it whole.
		return nil
	}
	_, at := varint(b, start+1)
	_, at = varint(b, at)
	_, at = varbytes(b, at)
	valueLength, at := varint(b, at)
	switch beside := int64(length) - max(valueLength, 0); {
	case c.stream == nil:
		return errShortRecord
	case beside > mostBesideValue:
		return overLimit("the size in bytes of the key and headers of a record too long to hold", uint64(beside), mostBesideValue,
			"write shorter ones")
	case beside < int64(at-start):
		return errMalformedRecord
	}
	missing := int(valueLength) - d.valueBytes
	if err := c.cutOut(at+d.valueBytes, missing); err != nil {
		return err
	}
	end := start + length - missing
	if end > len(c.unread) {
		return errShortRecord
	}
	// What is left must not pass for an event once white space is trimmed from it.
	c.unread[at+d.valueBytes-1] = '.'
	err := d.addRecord(c.unread[start:end], missing)
	c.unread = c.unread[end:]
	return err
}
