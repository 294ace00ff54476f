package history

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/state/varint"
)

// A cursor is this prefix, which names its version, and then in base64:
//
//	the number of topics
//	for each: 4 bytes of its name's checksum, 4 bytes of its id, the number of partitions, and each one's next offset
//	optionally a mark: a slot and an offset
//	4 bytes of the checksum of all that
//
// Numbers are varints. Callers keep cursors, so every later release must read this form.
const cursorPrefix = "eepc1-"

// IsCursor reports whether text begins as cursors do, and so is not to be taken for an id.
func IsCursor(text string) bool { return strings.HasPrefix(text, cursorPrefix) }

type cursor struct {
	topics []cursorTopic
	mark   *mark
}

type cursorTopic struct {
	// id is zero if the broker gave none.
	name, id uint32
	offsets  []int64
}

// mark is where the event lies at which a reading ends. It spares later pages the search, and is only a hint:
// the record there is checked against the id and the grants.
type mark struct {
	slot   int
	offset int64
}

var (
	errTopicReplaced = errors.New("a topic was deleted and made again")
	errFewerSlots    = errors.New("the broker lists fewer partitions than the cursor has")
)

func (t *topic) nameSum() uint32 { return crc32.ChecksumIEEE([]byte(t.Name)) }
func (t *topic) shortID() uint32 { return binary.BigEndian.Uint32(t.ID[len(t.ID)-4:]) }

func (y *layout) cursor(at position, m *mark) string {
	b := binary.AppendUvarint(make([]byte, 0, 128), uint64(len(y.topics)))
	for i := range y.topics {
		t := &y.topics[i]
		b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, t.nameSum()), t.shortID())
		b = binary.AppendUvarint(b, uint64(t.partitions))
		for _, offset := range at[:t.partitions] {
			b = binary.AppendUvarint(b, uint64(offset))
		}
		at = at[t.partitions:]
	}
	if m != nil {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(m.slot)), uint64(m.offset))
	}
	return cursorPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

// parseCursor fails only with ErrBadCursor.
func parseCursor(text string) (c cursor, err error) {
	encoded, isCursor := strings.CutPrefix(text, cursorPrefix)
	b, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	sumAt := len(b) - crc32.Size
	if !isCursor || err != nil || sumAt < 0 || crc32.ChecksumIEEE(b[:sumAt]) != binary.BigEndian.Uint32(b[sumAt:]) {
		return cursor{}, ErrBadCursor
	}
	in := varint.Reader{Rest: b[:sumAt]}
	for topics := in.UpTo(math.MaxInt32); topics > 0 && !in.Failed; topics-- {
		t := cursorTopic{name: in.Uint32(), id: in.Uint32()}
		for range in.UpTo(int64(len(in.Rest))) {
			t.offsets = append(t.offsets, in.UpTo(math.MaxInt64))
		}
		c.topics = append(c.topics, t)
	}
	if len(in.Rest) > 0 {
		c.mark = &mark{int(in.UpTo(math.MaxInt32)), in.UpTo(math.MaxInt64 - 1)}
	}
	if in.Failed || len(in.Rest) > 0 {
		return cursor{}, ErrBadCursor
	}
	return c, nil
}

// unknownTopics counts the cursor's topics that the layout lacks.
func (c cursor) unknownTopics(y *layout) (unknown int) {
	for _, had := range c.topics {
		if !slices.ContainsFunc(y.topics, func(t topic) bool { return t.nameSum() == had.name }) {
			unknown++
		}
	}
	return unknown
}

// position reads a partition that is newer than the cursor from its beginning, and a newer topic from where the
// group began to serve it.
func (c cursor) position(x extent) (position, error) {
	if c.unknownTopics(x.layout) == len(c.topics) {
		return nil, ErrBadCursor
	}
	at := make(position, len(x.slots))
	first := 0
	for _, t := range x.topics {
		own := at[first : first+t.partitions]
		switch i := slices.IndexFunc(c.topics, func(had cursorTopic) bool { return had.name == t.nameSum() }); {
		case i < 0 && t.added != nil:
			copy(own, t.added.From)
		case i < 0:
			copy(own, x.start[first:])
		case c.topics[i].id != 0 && t.shortID() != 0 && c.topics[i].id != t.shortID():
			return nil, errTopicReplaced
		case len(c.topics[i].offsets) > t.partitions:
			return nil, errFewerSlots
		default:
			copy(own, c.topics[i].offsets)
		}
		first += t.partitions
	}
	return at, nil
}
