package filter

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Explain reports whether the selector takes an event and, if not, which step or condition failed and what
// value it saw. The words are for people and may change. Conditions are numbered from 0, as in an
// [Error.Pointer], and 1.0 is the first in group 1.
// The error is an [*github.com/eep-stream/eep-stream/event.Error] if the event is not valid.
func (s *Selector) Explain(envelope []byte) (matched bool, why string, err error) {
	paths := newPaths()
	r := s.rule.bind(paths)
	var scope boundRule // without checks, every event passes it
	if s.scope != nil {
		scope = s.scope.bind(paths)
	}
	var seen scan
	if err := seen.read(envelope, paths); err != nil {
		return false, "", err
	}
	if !seen.passes(&scope) {
		return false, "scope: " + seen.explainConditions(&scope), nil
	}
	if seen.passes(&r) {
		return true, "", nil
	}
	return false, seen.explain(&r), nil
}

// explain names the first step that a rule fails at.
func (s *scan) explain(r *boundRule) string {
	if !r.gate.admits(s.value(typePath).bytes) {
		return fmt.Sprintf("gate: tier %s may not receive the type %s", quote(r.gate.tier), describe(s.text(typePath)))
	}
	for c := range r.envelopeChecks().checks {
		switch {
		case s.holds(r, c):
		case c.op() == opTypes:
			return fmt.Sprintf("event_types: the type %s matches none of %s", describe(s.text(typePath)), c.operandsText())
		default:
			return fmt.Sprintf("source_did: the source is %s, not %s", describe(s.text(sourcePath)), c.operandsText())
		}
	}
	return "filter: " + s.explainConditions(r)
}

func (s *scan) explainConditions(r *boundRule) string {
	var failed []string
	position := 0
	for g := range r.conditions().groups {
		if !g.holdsBy(r, s.holds) {
			failed = append(failed, s.explainGroup(r, g, position))
		}
		position++
	}
	if r.matchAny {
		return "no condition holds: " + strings.Join(failed, "; ")
	}
	return failed[0]
}

func (s *scan) explainGroup(r *boundRule, g group, position int) string {
	var failed []string
	inner := 0
	for c := range g.checks {
		name := strconv.Itoa(position)
		if c.inGroup() {
			name += "." + strconv.Itoa(inner)
		}
		if inner++; !s.holds(r, c) {
			failed = append(failed, fmt.Sprintf("condition %s (%s): %s", name, c, s.describeFound(r.path(c), c)))
		}
	}
	if g.isChoice() {
		return fmt.Sprintf("no condition of group %d holds: %s", position, strings.Join(failed, "; "))
	}
	return failed[0]
}

// describeFound says what a check that failed saw.
func (s *scan) describeFound(path jsonscan.PathID, c check) string {
	const shown = 5
	if !c.plural() {
		return "the value is " + describe(s.text(path))
	}
	var texts []string
	count := 0
	for text := range s.scanner.Each(s.envelope, path) {
		if c.op() == opNotIn && c.lists(s.elementValue(text)) {
			return "one of the values is " + describe(text)
		}
		if count++; count <= shown {
			texts = append(texts, describe(text))
		}
	}
	switch {
	case count == 0:
		return "there is no value"
	case count == 1:
		return "the only value is " + texts[0]
	case count > shown:
		texts = append(texts, fmt.Sprintf("and %d more", count-shown))
	}
	return "the values are " + strings.Join(texts, ", ")
}

// String writes a condition much as its author did.
func (c check) String() string {
	path := c.pathText()
	if quoted := quote(path); quoted != `"`+path+`"` {
		path = quoted
	}
	switch op := c.op(); {
	case op == opExists:
		return path + " exists"
	case op == opIn && c.count() != 1:
		return path + " in [" + c.operandsText() + "]"
	case op == opNotIn && c.count() != 1:
		return path + " nin [" + c.operandsText() + "]"
	default:
		names := [...]string{
			opIn: "eq", opNotIn: "ne", opPrefix: "prefix", opSuffix: "suffix", opContains: "contains",
			opGreater: "gt", opAtLeast: "gte", opLess: "lt", opAtMost: "lte", opTypes: "matches",
		}
		return path + " " + names[op] + " " + c.operandsText()
	}
}

func (c check) operandsText() string {
	const shown = 10
	var texts []string
	for i := range min(c.count(), shown) {
		texts = append(texts, operandText(c.operand(i)))
	}
	if more := c.count() - shown; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, ", ")
}

func operandText(v value) string {
	switch v.kind {
	case kindString:
		return jsonscan.Excerpt(v.bytes)
	case kindFamily:
		return quote(string(v.bytes) + ".*")
	case kindNumber:
		return decodeNumber(v.bytes).String()
	case kindNull:
		return "null"
	default:
		return strconv.FormatBool(v.kind == kindTrue)
	}
}

// String writes an integer in full, and any other number in its shortest form.
func (n number) String() string {
	sign, magnitude, rest := "", math.Float64frombits(n.nearest&^signBit), int64(n.rest)-restBias
	if n.nearest < signBit {
		sign, magnitude, rest = "-", math.Float64frombits(^n.nearest&^signBit), -rest
	}
	if magnitude >= 1<<53 && (magnitude < 1<<64 || rest < 0) {
		return sign + strconv.FormatUint(uint64(magnitude/2)*2+uint64(rest), 10)
	}
	if magnitude >= 1e-6 && magnitude < 1<<53 {
		return sign + strconv.FormatFloat(magnitude, 'f', -1, 64)
	}
	return sign + strconv.FormatFloat(magnitude, 'g', -1, 64)
}

// describe names valid JSON text in a message, briefly and without control characters.
func describe(text []byte) string {
	const longestNumber = 40
	switch {
	case len(text) == 0:
		return "absent"
	case text[0] == '{':
		return "an object"
	case text[0] == '[':
		return "an array"
	case text[0] == '"':
		return jsonscan.Excerpt(jsonscan.AppendUnescaped(nil, text[1:len(text)-1]))
	case len(text) > longestNumber:
		return string(text[:longestNumber]) + "..."
	default:
		return string(text)
	}
}
