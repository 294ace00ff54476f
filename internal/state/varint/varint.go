// Package varint reads binary forms that are made of varints, so that a decoder checks for damage only once.
package varint

import (
	"encoding/binary"
	"math"
)

// Reader takes values from the front of Rest. Once it has failed, Rest is empty and every value is zero.
type Reader struct {
	Rest   []byte
	Failed bool
}

func (r *Reader) fail() { r.Rest, r.Failed = nil, true }

func (r *Reader) unsigned(most uint64) uint64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 || n > most {
		r.fail()
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// UpTo reads what binary.AppendUvarint wrote, and fails if it is above most.
func (r *Reader) UpTo(most int64) int64 { return int64(r.unsigned(uint64(most))) }

// Signed reads what binary.AppendVarint wrote.
func (r *Reader) Signed() int64 {
	zigzag := r.unsigned(math.MaxUint64)
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Take returns the next n bytes, which are not copied.
func (r *Reader) Take(n int64) (b []byte) {
	if n > int64(len(r.Rest)) {
		r.fail()
		return nil
	}
	b, r.Rest = r.Rest[:n], r.Rest[n:]
	return b
}

// Uint32 reads four bytes, the highest first.
func (r *Reader) Uint32() uint32 {
	if b := r.Take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}
