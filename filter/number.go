package filter

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

// number is a JSON number in a form that keeps order and equality: the nearest float64 and, for an integer
// from -2^63 to 2^64-1, the error of that rounding.
type number struct {
	nearest uint64 // the float's bits, rearranged to sort as an integer
	rest    uint16 // plus restBias
}

const (
	restBias   = 1 << 15
	numberSize = 10
	signBit    = 1 << 63
)

// These lie beyond every JSON number, even one that overflows a float64.
var (
	belowAll = number{}
	aboveAll = number{nearest: math.MaxUint64}
)

// parseNumber reads a valid JSON number.
func parseNumber(text []byte) number {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	var nearest float64
	var rest int64
	if magnitude, ok := wholeNumber(text); ok && (!negative || magnitude <= signBit) {
		nearest = float64(magnitude)
		// Halving and doubling lets 2^64, to which the largest integers round, wrap to 0.
		if magnitude > 1<<53 {
			rest = int64(magnitude - uint64(nearest/2)*2)
		}
	} else {
		// The one possible error is an overflow, and the infinity that comes with it is the right answer.
		// The string does not outlive the call, and a copy would allocate.
		nearest, _ = strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64)
	}
	if negative && nearest != 0 {
		return number{^math.Float64bits(-nearest), uint16(restBias - rest)}
	}
	return number{math.Float64bits(nearest) | signBit, uint16(restBias + rest)}
}

// wholeNumber reads a JSON number without a sign, if it is an integer below 2^64 in any spelling.
func wholeNumber(text []byte) (n uint64, ok bool) {
	// The value so far is n × 10^(zeros+exponent). Zeros wait until another digit follows them, because
	// those of 1.000… or 1000…e-30 must not overflow n.
	zeros, exponent, inFraction := 0, 0, false
	for i, c := range text {
		if c == '.' {
			inFraction = true
			continue
		}
		if c == 'e' || c == 'E' {
			exponent += parseExponent(text[i+1:])
			break
		}
		if inFraction {
			exponent--
		}
		if c == '0' {
			zeros++
			continue
		}
		n, ok = timesTenTo(n, zeros+1)
		if n += uint64(c - '0'); !ok || n < uint64(c-'0') {
			return 0, false
		}
		zeros = 0
	}
	return timesTenTo(n, zeros+exponent)
}

// timesTenTo fails on overflow and for a negative power of anything but zero.
func timesTenTo(n uint64, power int) (uint64, bool) {
	if n == 0 {
		return 0, true
	}
	for range power {
		var overflow uint64
		if overflow, n = bits.Mul64(n, 10); overflow != 0 {
			return 0, false
		}
	}
	return n, power >= 0
}

func parseExponent(text []byte) int {
	const beyondAnyEvent = 1e8
	exponent := 0
	for _, c := range bytes.TrimLeft(text, "+-") {
		exponent = min(exponent*10+int(c-'0'), beyondAnyEvent)
	}
	if text[0] == '-' {
		return -exponent
	}
	return exponent
}

func (n number) less(other number) bool {
	return n.nearest < other.nearest || n.nearest == other.nearest && n.rest < other.rest
}

func (n number) isFinite() bool {
	infinity := math.Float64bits(math.Inf(1)) | signBit
	return ^infinity < n.nearest && n.nearest < infinity
}

// appendTo writes numberSize bytes that sort as the numbers do.
func (n number) appendTo(dst []byte) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(dst, n.nearest), n.rest)
}

func decodeNumber(b []byte) number {
	return number{binary.BigEndian.Uint64(b), binary.BigEndian.Uint16(b[8:numberSize])}
}
