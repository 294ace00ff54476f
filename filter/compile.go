package filter

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	maxPatterns   = 50
	maxConditions = 20
	maxSegments   = 8
)

// Selector is a compiled [Selection]. It never changes, and may be shared by goroutines and indexes.
type Selector struct {
	rule rule
}

// rule is what an event must pass.
type rule struct {
	gate *gate
	// code holds the checks of the source and the types, where they narrow anything, then one per condition.
	code program
	// conditionsAt is where in code the conditions start.
	conditionsAt int32
	matchAny     bool
}

func (r *rule) envelopeChecks() program { return r.code[:r.conditionsAt] }
func (r *rule) conditions() program     { return r.code[r.conditionsAt:] }

// required returns the checks that must all hold, and alternatives those of which one must, if there are any.
func (r *rule) required() program {
	if r.matchAny {
		return r.envelopeChecks()
	}
	return r.code
}

func (r *rule) alternatives() program { return r.code[len(r.required()):] }

// Validate checks everything about the selection except whether its tier exists. An error is an [*Error].
func (s Selection) Validate() error {
	if _, err := s.compile(); err != nil {
		return err
	}
	return nil
}

// Compile validates a selection and prepares it for matching. With nil gates every type may be received,
// and any tier is unknown. An error is an [*Error].
func Compile(s Selection, gates *Gates) (*Selector, error) {
	r, err := s.compile()
	if err == nil {
		r.gate, err = gates.find(s.Tier)
	}
	if err != nil {
		return nil, err
	}
	r.code = bytes.Clone(r.code) // sheds spare capacity
	return &Selector{r}, nil
}

func (s Selection) compile() (rule, *Error) {
	if n := len(s.EventTypes); n == 0 || n > maxPatterns {
		return rule{}, &Error{"/event_types", fmt.Sprintf(
			`event_types has %d patterns: give 1 to %d, such as ["com.example.*"]`, n, maxPatterns)}
	}
	code := make(program, 0, 256)
	if s.SourceDID != "" {
		code = code.appendCheck(opIn, "source", value{kindString, []byte(s.SourceDID)})
	}
	code, err := code.appendTypes(s.EventTypes)
	if err != nil {
		return rule{}, err.under("/event_types")
	}
	r := rule{code: code, conditionsAt: int32(len(code))}
	if s.Filter != nil {
		r.matchAny = s.Filter.Match == "any"
		if r.code, err = code.appendFilter(s.Filter); err != nil {
			return rule{}, err.under("/filter")
		}
	}
	return r, nil
}

func (e *Error) under(pointer string) *Error { return &Error{pointer + e.Pointer, e.Detail} }

func (p program) appendFilter(f *Filter) (program, *Error) {
	if f.Match != "all" && f.Match != "any" {
		return nil, &Error{"/match", fmt.Sprintf(`match is %s: use "all" or "any"`, quote(f.Match))}
	}
	if n := len(f.Conditions); n == 0 || n > maxConditions {
		return nil, &Error{"/conditions", fmt.Sprintf("the filter has %d conditions: give 1 to %d", n, maxConditions)}
	}
	for i, c := range f.Conditions {
		op, operands, err := c.compile()
		if err != nil {
			return nil, err.under(fmt.Sprintf("/conditions/%d", i))
		}
		p = p.appendCheck(op, c.Path, operands...)
	}
	return p, nil
}

func (c Condition) compile() (operator, []value, *Error) {
	if fault := pathFault(c.Path); fault != "" {
		return 0, nil, &Error{"/path", fmt.Sprintf("path %s %s", quote(c.Path), fault)}
	}
	op, known := operators[c.Op]
	if !known {
		return 0, nil, &Error{"/op", fmt.Sprintf(
			"unknown operator %s: use eq, ne, in, nin, prefix, exists, gt or lt", quote(c.Op))}
	}
	operands, err := c.operands()
	if err != nil {
		return 0, nil, err.under("/value")
	}
	return op, operands, nil
}

var operators = map[string]operator{
	"eq": opIn, "ne": opNotIn, "in": opIn, "nin": opNotIn,
	"prefix": opPrefix, "exists": opExists, "gt": opGreater, "lt": opLess,
}

func pathFault(path string) string {
	if n := strings.Count(path, ".") + 1; n > maxSegments {
		return fmt.Sprintf("has %d segments: use at most %d", n, maxSegments)
	}
	for segment := range strings.SplitSeq(path, ".") {
		switch segment {
		case "":
			return `has an empty segment: join names with single dots, as in "data.status"`
		case "__proto__", "constructor", "prototype":
			return fmt.Sprintf("has the segment %q, which is not allowed: filter on another field", segment)
		}
	}
	return ""
}

// operands reads the condition's value as its operator requires.
func (c Condition) operands() ([]value, *Error) {
	text := bytes.Trim(c.Value, " \t\r\n")
	var v value
	if len(text) > 0 {
		if fault := jsonscan.Check(text); fault != nil {
			return nil, &Error{Detail: "the value is not valid JSON: it has " + fault.Error()}
		}
		v, _ = canonical(text, nil)
	}

	var want string
	switch c.Op {
	case "exists":
		if v.kind == kindAbsent || v.kind == kindNull || v.kind == kindTrue {
			return nil, nil
		}
		want = "no value, or true"
	case "in", "nin":
		var elements []json.RawMessage
		if v.kind == kindContainer && json.Unmarshal(text, &elements) == nil {
			return c.listOperands(elements)
		}
		want = "an array of strings, numbers, booleans or nulls"
	case "prefix":
		if v.kind != kindString {
			want = "a string"
		}
	case "gt", "lt":
		if v.kind != kindNumber {
			want = "a number"
		}
	default:
		if v.kind == kindAbsent || v.kind == kindContainer {
			want = "a string, number, boolean or null"
		}
	}
	if want != "" {
		return nil, &Error{Detail: fmt.Sprintf("%s takes %s, but the value is %s", c.Op, want, describe(text))}
	}
	return []value{v}, checkRange(v)
}

func (c Condition) listOperands(elements []json.RawMessage) ([]value, *Error) {
	operands := make([]value, len(elements))
	for i, text := range elements {
		operands[i], _ = canonical(text, nil)
		err := checkRange(operands[i])
		if operands[i].kind == kindContainer {
			err = &Error{Detail: fmt.Sprintf(
				"%s takes strings, numbers, booleans or nulls, but this element is %s", c.Op, describe(text))}
		}
		if err != nil {
			return nil, err.under(fmt.Sprintf("/%d", i))
		}
	}
	return distinct(operands), nil
}

func checkRange(v value) *Error {
	if v.kind == kindNumber && !decodeNumber(v.bytes).isFinite() {
		return &Error{Detail: "the number is too large: keep it within ±1.7e308"}
	}
	return nil
}
