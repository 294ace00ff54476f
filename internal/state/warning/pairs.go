package warning

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Two conditions on one path are tried on a few values, which between them give every result that the two can have.
// Where that cannot be said for sure, there is no warning. A test holds this against package filter.

// longestList is how many values of a list are looked at. A longer one was not written by hand.
const longestList = 32

type kind uint8

const (
	absent kind = iota
	object
	word // true, false or null
	number
	text
)

type value struct {
	kind   kind
	text   string
	number float64
}

type test struct {
	op       string
	operands []value
}

func neverBoth(a, b *filter.Condition) bool {
	return forEveryValue(a, b, func(_ value, first, second bool) bool { return !first || !second })
}

// alwaysEither also counts two bounds that leave out no number, which is a range with the wrong match.
func alwaysEither(a, b *filter.Condition) bool {
	bounds := isBound(a.Op) && isBound(b.Op)
	return forEveryValue(a, b, func(v value, first, second bool) bool { return first || second || bounds && v.kind != number })
}

func isBound(op string) bool { return op == "gt" || op == "gte" || op == "lt" || op == "lte" }

func forEveryValue(a, b *filter.Condition, claim func(v value, first, second bool) bool) bool {
	// Behind a *, each condition may hold for another element.
	if a.Path != b.Path || strings.Contains(a.Path, "*") {
		return false
	}
	first, firstKnown := readTest(a)
	second, secondKnown := readTest(b)
	if !firstKnown || !secondKnown {
		return false
	}
	refutes := func(v value) bool { return !claim(v, first.holds(v), second.holds(v)) }
	if refutes(value{kind: absent}) || refutes(value{kind: object}) || first.tries(refutes) || second.tries(refutes) {
		return false
	}
	if len(first.operands) == 0 || len(second.operands) == 0 {
		return true
	}
	x, y := first.operands[0].text, second.operands[0].text
	return !refutes(value{kind: text, text: x + filler + y}) && !refutes(value{kind: text, text: y + filler + x})
}

// filler is not UTF-8, and so is in no operand.
const filler = "\xff"

// tries reports whether refutes is true of an operand, or of a value next to one.
func (t test) tries(refutes func(value) bool) bool {
	return slices.ContainsFunc(t.operands, func(v value) bool {
		above, below := v, v
		switch v.kind {
		case number:
			above.number, below.number = math.Nextafter(v.number, math.Inf(1)), math.Nextafter(v.number, math.Inf(-1))
		case text:
			above.text, below.text = v.text+filler, filler+v.text
		}
		return refutes(v) || refutes(above) || refutes(below)
	})
}

func readTest(c *filter.Condition) (t test, known bool) {
	t.op = c.Op
	switch {
	case c.Op == "exists":
		return t, true
	case c.Op != "in" && c.Op != "nin":
		v, known := readValue(c.Value)
		t.operands = []value{v}
		return t, known && (c.Op == "eq" || c.Op == "ne" || isBound(c.Op) || c.Op == "prefix" || c.Op == "suffix" || c.Op == "contains")
	}
	for i, element := range jsonscan.Elements(c.Value) {
		v, known := readValue(element)
		if !known || i == longestList {
			return t, false
		}
		t.operands = append(t.operands, v)
	}
	return t, true
}

// readValue does not know a number so large that a filter tells it from its nearest float.
func readValue(operand []byte) (v value, known bool) {
	switch operand[0] {
	case '"':
		return value{kind: text, text: string(jsonscan.Text(operand))}, true
	case 't', 'f', 'n':
		return value{kind: word, text: string(operand)}, true
	}
	n, err := strconv.ParseFloat(string(operand), 64)
	return value{kind: number, number: n}, err == nil && math.Abs(n) < 1<<53
}

func (t test) holds(v value) bool {
	switch t.op {
	case "exists":
		return v.kind != absent
	case "eq", "in":
		return slices.Contains(t.operands, v)
	case "ne", "nin":
		return !slices.Contains(t.operands, v)
	}
	switch operand := t.operands[0]; {
	case v.kind != operand.kind:
		return false
	case t.op == "prefix":
		return strings.HasPrefix(v.text, operand.text)
	case t.op == "suffix":
		return strings.HasSuffix(v.text, operand.text)
	case t.op == "contains":
		return strings.Contains(v.text, operand.text)
	case v.number == operand.number:
		return t.op == "gte" || t.op == "lte"
	default:
		return v.number > operand.number == (t.op == "gt" || t.op == "gte")
	}
}
