package checkpoint

import (
	"encoding/binary"
	"time"
)

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

type writer struct {
	bytes []byte
	texts map[string]int64
	// Offsets are relative to served, and each epoch to the one before.
	served, epoch int64
}

func (w *writer) numbers(ns ...int64) {
	for _, n := range ns {
		w.bytes = binary.AppendVarint(w.bytes, n)
	}
}

func (w *writer) ranges(rs []Range) {
	w.numbers(int64(len(rs)))
	for _, r := range rs {
		w.numbers(r.First, r.Last-r.First)
	}
}

// text writes a text's number, and the text itself only the first time: most lanes fail alike.
func (w *writer) text(s string) {
	n, known := w.texts[s]
	if known {
		w.numbers(n)
		return
	}
	n = int64(len(w.texts))
	w.texts[s] = n
	w.numbers(n, int64(len(s)))
	w.bytes = append(w.bytes, s...)
}

type reader struct {
	bytes   []byte
	texts   []string
	damaged bool
}

func (r *reader) fail() { r.bytes, r.damaged = nil, true }

func (r *reader) number() int64 {
	n, size := binary.Varint(r.bytes)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.bytes = r.bytes[size:]
	return n
}

// count reads the number of things that follow, each of at least one byte.
func (r *reader) count() int {
	n := r.number()
	if n < 0 || n > int64(len(r.bytes)) {
		r.fail()
		return 0
	}
	return int(n)
}

// sized reads a length and that many bytes.
func (r *reader) sized() []byte {
	size := r.count()
	content := r.bytes[:size]
	r.bytes = r.bytes[size:]
	return content
}

func (r *reader) time() time.Time {
	if ms := r.number(); ms != 0 {
		return time.UnixMilli(ms).UTC()
	}
	return time.Time{}
}

func (r *reader) ranges() []Range {
	var rs []Range
	for range r.count() {
		first := r.number()
		rs = append(rs, Range{first, first + r.number()})
	}
	return rs
}

func (r *reader) text() string {
	n := r.number()
	if n == int64(len(r.texts)) {
		r.texts = append(r.texts, string(r.sized()))
	}
	if n < 0 || n >= int64(len(r.texts)) {
		r.fail()
		return ""
	}
	return r.texts[n]
}
