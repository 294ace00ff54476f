package logio

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"
)

// Places in a message.
const (
	messageChecksumAt   = 12
	messageAttributesAt = 17
	messageTimeAt       = 18
)

// message is a record in the formats from before Kafka 0.11. The value of a compressed one holds more messages.
type message struct {
	size       int
	offset     int64
	magic      byte
	attributes byte
	// time is that of the second format. The first has none.
	time       int64
	key, value []byte
}

// readMessage reads the message at the front of b.
func readMessage(b []byte) (message, error) {
	size := batchSize(b)
	if size <= messageTimeAt || size > len(b) {
		return message{}, errShortRecord
	}
	b = b[:size]
	m := message{size: size, offset: int64At(b, 0), magic: b[magicAt], attributes: b[messageAttributesAt]}
	if m.magic >= batchMagic {
		return m, corrupt(fmt.Sprintf("it does not fit its format version, %d", m.magic))
	}
	if crc32.ChecksumIEEE(b[magicAt:]) != binary.BigEndian.Uint32(b[messageChecksumAt:]) {
		return m, errChecksum
	}
	at := messageTimeAt
	if m.magic > 0 {
		if at += 8; at > size {
			return m, errMalformedRecord
		}
		m.time = int64At(b, messageTimeAt)
	}
	for _, field := range [...]*[]byte{&m.key, &m.value} {
		if size-at < 4 || int(int32At(b, at)) > size-at-4 {
			return m, errMalformedRecord
		}
		length := int(int32At(b, at))
		if at += 4; length >= 0 {
			*field, at = b[at:at+length:at+length], at+length
		}
	}
	return m, nil
}

func (d *Decoder) openMessage(h header, b []byte) error {
	m, err := readMessage(b)
	if err != nil {
		return err
	}
	codec := int(m.attributes & codecBits)
	if codec != codecNone {
		b = m.value
	}
	if err := d.contents.open(codec, b, len(d.batches)); err != nil {
		return err
	}
	d.batch = openBatch{header: h, time: m.time, appendTime: m.magic > 0 && m.attributes&appendTimeBit != 0, whole: codec == codecNone}
	return nil
}

// readMessages is readRecords for the old formats.
func (d *Decoder) readMessages() error {
	batch, c := &d.batch, &d.contents
	if !batch.whole {
		if err := d.decompressMessages(); err != nil {
			return err
		}
	}
	for len(c.unread) > 0 {
		if d.full() {
			return errChunkFull
		}
		m, err := readMessage(c.unread)
		if err != nil {
			return err
		}
		offset := batch.base + m.offset
		if offset >= batch.next || m.attributes&codecBits != codecNone {
			return errMalformedRecord
		}
		c.unread, d.spent = c.unread[m.size:], d.spent+m.size
		if offset < d.at.Offset {
			continue
		}
		r := d.nextRecord(offset)
		r.Time, r.Key, r.Value, r.Headers = time.Time{}, m.key, m.value, nil
		if batch.appendTime {
			r.Time = time.UnixMilli(batch.time)
		} else if m.magic > 0 {
			r.Time = time.UnixMilli(m.time)
		}
	}
	return nil
}

// decompressMessages reads the open message's whole set, whose last message has the offset of the one around it.
func (d *Decoder) decompressMessages() error {
	c := &d.contents
	for c.stream != nil && len(c.unread) <= mostMessageSet {
		if err := c.extend(min(2*len(c.unread), mostMessageSet) + 1); err != nil {
			return err
		}
	}
	if len(c.unread) > mostMessageSet {
		return overLimit("the least size in bytes of its message set, which is in a format from before Kafka 0.11,",
			uint64(len(c.unread)), mostMessageSet, "write smaller batches")
	}
	for rest := c.unread; len(rest) > 0; {
		h, ok := readHeader(rest)
		if !ok {
			return errShortRecord
		}
		rest, d.batch.base = rest[h.size:], d.batch.first-h.first
	}
	if d.batch.base < 0 {
		return errMalformedRecord
	}
	d.batch.whole = true
	return nil
}
