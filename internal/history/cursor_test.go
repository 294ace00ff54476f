package history

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// cursorV1 is one that a caller may have kept.
const cursorV1 = "eepc1-AuUv_e4AAAAHAgCsAmXSmzIAAAAAAYCAgICAIAGABNjMecQ"

func sampleExtent(more ...topic) extent {
	y := newLayout(append([]topic{
		{Topic: logio.Topic{Name: "orders", ID: [16]byte{15: 7}}, partitions: 2},
		{Topic: logio.Topic{Name: "payments"}, partitions: 1},
	}, more...))
	return extent{layout: y, start: make(position, len(y.slots))}
}

func TestACursorOfVersion1IsRead(t *testing.T) {
	x, want := sampleExtent(), position{0, 300, 1 << 40}
	if got := x.cursor(want, &mark{1, 512}); got != cursorV1 {
		t.Errorf("wrote %s", got)
	}
	c, err := parseCursor(cursorV1)
	must(t, err)
	if got, err := c.position(x); err != nil || !slices.Equal(got, want) || *c.mark != (mark{1, 512}) {
		t.Errorf("read %v and %v, %v", got, c.mark, err)
	}

	added := topic{Topic: logio.Topic{Name: "refunds"}, partitions: 2, added: &checkpoint.AddedTopic{From: []int64{9}}}
	if got, err := c.position(sampleExtent(added)); err != nil || !slices.Equal(got, append(want, 9, 0)) {
		t.Errorf("with a topic that was added later, read %v, %v", got, err)
	}
	if _, err := c.position(extent{layout: newLayout([]topic{added})}); !errors.Is(err, ErrBadCursor) {
		t.Errorf("in another deployment, got %v", err)
	}
}

func TestADamagedCursorIsRefused(t *testing.T) {
	for i := range len(cursorV1) {
		changed := []byte(cursorV1)
		changed[i] ^= 1
		for _, text := range []string{cursorV1[:i], string(changed)} {
			if _, err := parseCursor(text); !errors.Is(err, ErrBadCursor) {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
}

// FuzzCursor gives its input a right checksum, as anyone can.
func FuzzCursor(f *testing.F) {
	sample, err := base64.RawURLEncoding.DecodeString(cursorV1[len(cursorPrefix):])
	must(f, err)
	f.Add(sample[:len(sample)-crc32.Size])
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x07})
	x := sampleExtent()
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := parseCursor(cursorPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(slices.Clip(b), crc32.ChecksumIEEE(b))))
		if err != nil {
			return
		}
		at, err := c.position(x)
		if err != nil {
			return
		}
		again, err := parseCursor(x.cursor(at, c.mark))
		must(t, err)
		if got, _ := again.position(x); !slices.Equal(got, at) || slices.Min(at) < 0 {
			t.Fatalf("%v became %v", at, got)
		}
	})
}

// The manual gives this size, and the API's limit on headers allows for it.
func TestACursorOfFiveThousandPartitionsHasUnder40KiB(t *testing.T) {
	x := extent{layout: newLayout([]topic{{Topic: logio.Topic{Name: "orders"}, partitions: 5000}})}
	want := position(slices.Repeat([]int64{4e12}, len(x.slots)))
	text := x.cursor(want, &mark{4999, 4e12})
	c, err := parseCursor(text)
	must(t, err)
	if got, err := c.position(x); err != nil || !slices.Equal(got, want) || len(text) > 40<<10 {
		t.Errorf("a cursor of %d bytes is not read back, or is too long: %v", len(text), err)
	}
}
