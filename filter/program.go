package filter

import (
	"bytes"
	"encoding/binary"
	"slices"
)

type operator byte

const (
	opIn operator = iota // eq is in with one operand
	opNotIn
	opPrefix
	opExists
	opGreater
	opLess
	opTypes
	opAtLeast
	opAtMost
	opSuffix
	opContains
)

func (op operator) testsText() bool { return op == opPrefix || op == opSuffix || op == opContains }
func (op operator) isBound() bool {
	return op == opGreater || op == opAtLeast || op == opLess || op == opAtMost
}

// These share a byte with the operator.
const (
	operatorBits = 0x0f
	// flagPlural says that the path has the segment *.
	flagPlural = 0x10
	// Each check of a group has one of these two, and the last has flagEndsGroup as well.
	flagInAll     = 0x20
	flagInAny     = 0x40
	flagEndsGroup = 0x80
)

// A program is a run of checks. It is plain bytes, so that a filter is one small allocation that the garbage
// collector need not look into, and running it touches a cache line or two.
type program []byte

// A check is one operator, applied to one path. It extends to the end of its program. The layout is:
//
//	operator  byte, with the flags
//	number    byte, the check's place in its program
//	n         uint32, the number of operands
//	offsets   (n+2) × uint32: where the path's text starts, where each operand does, and where the check ends
//	the path's text, then each operand's kind and bytes
type check []byte

const (
	numberAt  = 1
	countAt   = 2
	offsetsAt = 6
)

// appendCheck adds a check. The operands of opIn and opNotIn must be sorted.
func (p program) appendCheck(op operator, path string, operands ...value) program {
	number, size := byte(0), offsetsAt+2*4+len(path)
	for range p.checks {
		number++
	}
	for _, operand := range operands {
		size += 4 + 1 + len(operand.bytes)
	}
	p = append(slices.Grow(p, size), byte(op), number)
	p = binary.LittleEndian.AppendUint32(p, uint32(len(operands)))
	offset := offsetsAt + 4*(len(operands)+2)
	p = binary.LittleEndian.AppendUint32(p, uint32(offset))
	offset += len(path)
	for _, operand := range operands {
		p = binary.LittleEndian.AppendUint32(p, uint32(offset))
		offset += 1 + len(operand.bytes)
	}
	p = append(binary.LittleEndian.AppendUint32(p, uint32(offset)), path...)
	for _, operand := range operands {
		p = append(append(p, byte(operand.kind)), operand.bytes...)
	}
	return p
}

// checks yields each check in turn.
func (p program) checks(yield func(check) bool) {
	for len(p) > 0 && yield(check(p)) {
		p = p[check(p).size():]
	}
}

// A group is one entry of a filter's conditions, as its author wrote it. A plain condition is a group of one check.
type group program

// groups yields each group in turn.
func (p program) groups(yield func(group) bool) {
	for size := 0; size < len(p); {
		c := check(p[size:])
		if size += c.size(); c.inGroup() && c[0]&flagEndsGroup == 0 {
			continue
		}
		if !yield(group(p[:size])) {
			return
		}
		p, size = p[size:], 0
	}
}

func (g group) checks(yield func(check) bool) { program(g).checks(yield) }

// isChoice reports whether the group has several checks, of which one is enough.
func (g group) isChoice() bool { return g[0]&(flagInAny|flagEndsGroup) == flagInAny }

func (c check) inGroup() bool { return c[0]&(flagInAll|flagInAny) != 0 }
func (c check) plural() bool  { return c[0]&flagPlural != 0 }

func (c check) op() operator { return operator(c[0] & operatorBits) }
func (c check) number() int  { return int(c[numberAt]) }
func (c check) count() int   { return int(binary.LittleEndian.Uint32(c[countAt:offsetsAt])) }
func (c check) size() int    { return c.offset(c.count() + 1) }

func (c check) offset(i int) int {
	at := offsetsAt + 4*i
	return int(binary.LittleEndian.Uint32(c[at : at+4 : at+4]))
}

func (c check) pathText() string { return string(c[c.offset(0):c.offset(1)]) }

func (c check) operand(i int) value {
	start, end := c.operandBounds(i)
	return value{kind(c[start]), c[start+1 : end]}
}

func (c check) operandBounds(i int) (start, end int) {
	at := offsetsAt + 4*(i+1)
	both := binary.LittleEndian.Uint64(c[at : at+8 : at+8])
	return int(uint32(both)), int(both >> 32)
}

// holds reports whether the check passes for the value at its path.
func (c check) holds(v value) bool {
	switch c.op() {
	case opIn:
		return c.lists(v)
	case opNotIn:
		return !c.lists(v)
	case opPrefix:
		return v.kind == kindString && bytes.HasPrefix(v.bytes, c.operand(0).bytes)
	case opExists:
		return v.kind != kindAbsent
	case opGreater:
		return v.kind == kindNumber && v.compare(c.operand(0)) > 0
	case opLess:
		return v.kind == kindNumber && v.compare(c.operand(0)) < 0
	case opAtLeast:
		return v.kind == kindNumber && v.compare(c.operand(0)) >= 0
	case opAtMost:
		return v.kind == kindNumber && v.compare(c.operand(0)) <= 0
	case opSuffix:
		return v.kind == kindString && bytes.HasSuffix(v.bytes, c.operand(0).bytes)
	case opContains:
		return v.kind == kindString && bytes.Contains(v.bytes, c.operand(0).bytes)
	default:
		return c.coversType(v.bytes)
	}
}

// lists reports whether v is one of the operands.
func (c check) lists(v value) bool {
	low, high := 0, c.count()
	for high-low > 2 {
		if middle := (low + high) / 2; v.compare(c.operand(middle)) < 0 {
			high = middle
		} else {
			low = middle
		}
	}
	for ; low < high; low++ {
		if start, end := c.operandBounds(low); end-start-1 == len(v.bytes) && kind(c[start]) == v.kind && string(c[start+1:end]) == string(v.bytes) {
			return true
		}
	}
	return false
}

func (c check) coversType(eventType []byte) bool {
	for i := range c.count() {
		pattern := c.operand(i)
		n := len(pattern.bytes)
		if (n == len(eventType) || pattern.kind == kindFamily && endsSegment(eventType, n)) &&
			bytes.Equal(eventType[:n], pattern.bytes) {
			return true
		}
	}
	return false
}
