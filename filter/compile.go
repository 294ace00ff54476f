package filter

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	maxPatterns   = 50
	maxConditions = 20
	maxSegments   = 8
	// maxContainsBytes bounds what a search may compare at each place in a string.
	maxContainsBytes = 256
	// maxChecks adds those of the source and the types.
	maxChecks = maxConditions + 2
)

// Selector is a compiled [Selection]. It never changes, and may be shared by goroutines and indexes.
type Selector struct {
	rule rule
	// scope, if set, must be passed too. It has only conditions.
	scope *rule
}

// rule is what an event must pass.
type rule struct {
	gate *gate
	// code holds the checks of the source and the types, where they narrow anything, then one per condition.
	code program
	// conditionsAt is where in code the conditions start.
	conditionsAt int32
	matchAny     bool
	// extended is set if code has a group, or a check that is costly. Other rules run in a simpler loop.
	extended bool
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
	c := compilers.Get().(*compiler)
	defer c.release()
	c.checkOnly = true
	if _, err := c.compile(s); err != nil {
		return err
	}
	if _, err := c.compileScope(s.Scope); err != nil {
		return err
	}
	return nil
}

// Compile validates a selection and prepares it for matching. With nil gates every type may be received,
// and any tier is unknown. An error is an [*Error].
func Compile(s Selection, gates *Gates) (*Selector, error) {
	c := compilers.Get().(*compiler)
	defer c.release()
	r, err := c.compile(s)
	if err != nil {
		return nil, err
	}
	r.code = bytes.Clone(r.code)
	scope, err := c.compileScope(s.Scope)
	if err != nil {
		return nil, err
	}
	if r.gate, err = gates.find(s.Tier); err != nil {
		return nil, err
	}
	return &Selector{r, scope}, nil
}

// compiler has buffers that are used again, as a long list needs several times its size of them.
type compiler struct {
	// checkOnly leaves out the code of the conditions.
	checkOnly bool
	code      program
	operands  []value
	// scratch holds the operands' bytes where they differ from their JSON.
	scratch []byte
}

var compilers = sync.Pool{New: func() any { return new(compiler) }}

func (c *compiler) release() {
	c.checkOnly = false
	compilers.Put(c)
}

// compile returns a rule whose code is valid until the compiler is used again or released.
func (c *compiler) compile(s Selection) (rule, *Error) {
	if n := len(s.EventTypes); n == 0 || n > maxPatterns {
		return rule{}, &Error{"/event_types", fmt.Sprintf(
			`event_types has %d patterns: give 1 to %d, such as ["com.example.*"]`, n, maxPatterns)}
	}
	c.code = c.code[:0]
	if s.SourceDID != "" {
		c.code = c.code.appendCheck(opIn, "source", value{kindString, []byte(s.SourceDID)})
	}
	var err *Error
	if c.code, err = c.code.appendTypes(s.EventTypes); err != nil {
		return rule{}, err.under("/event_types")
	}
	r := rule{conditionsAt: int32(len(c.code))}
	if s.Filter != nil {
		r.matchAny = s.Filter.Match == "any"
		if err := c.addFilter(s.Filter, "filter"); err != nil {
			return rule{}, err
		}
	}
	r.code, r.extended = c.code, c.code.isExtended()
	return r, nil
}

// compileScope returns a rule with code of its own, or nil for no scope.
func (c *compiler) compileScope(f *Filter) (*rule, *Error) {
	if f == nil {
		return nil, nil
	}
	c.code = c.code[:0]
	if err := c.addFilter(f, "scope"); err != nil {
		return nil, err
	}
	return &rule{code: bytes.Clone(c.code), matchAny: f.Match == "any", extended: c.code.isExtended()}, nil
}

func (e *Error) under(pointer string) *Error { return &Error{pointer + e.Pointer, e.Detail} }

func (p program) isExtended() bool {
	for c := range p.checks {
		if c.inGroup() || c.costly() {
			return true
		}
	}
	return false
}

func (c *compiler) addFilter(f *Filter, field string) *Error {
	if err := checkMatch(f.Match); err != nil {
		return err.under("/" + field)
	}
	n, counting := 0, ""
	for _, condition := range f.Conditions {
		if n += max(1, len(condition.Conditions)); condition.isGroup() {
			counting = ", counting those in its groups"
		}
	}
	if n == 0 || n > maxConditions {
		return &Error{"/" + field + "/conditions", fmt.Sprintf("the %s has %d conditions%s: give 1 to %d", field, n, counting, maxConditions)}
	}
	for i, condition := range f.Conditions {
		var err *Error
		if condition.isGroup() {
			err = c.addGroup(condition)
		} else {
			err = c.addCondition(condition, 0)
		}
		if err != nil {
			return err.under(fmt.Sprintf("/%s/conditions/%d", field, i))
		}
	}
	return nil
}

func checkMatch(match string) *Error {
	if match != "all" && match != "any" {
		return &Error{"/match", fmt.Sprintf(`match is %s: use "all" or "any"`, quote(match))}
	}
	return nil
}

func (c *compiler) addGroup(g Condition) *Error {
	if g.Path != "" || g.Op != "" || len(g.Value) > 0 {
		return &Error{Detail: "this mixes a condition and a group: give either path, op and value, or match and conditions"}
	}
	if err := checkMatch(g.Match); err != nil {
		return err
	}
	if len(g.Conditions) == 0 {
		return &Error{"/conditions", "the group has no conditions: give at least one, or remove the group"}
	}
	flags := operator(flagInAll)
	if g.Match == "any" {
		flags = flagInAny
	}
	for i, condition := range g.Conditions {
		if i == len(g.Conditions)-1 {
			flags |= flagEndsGroup
		}
		if err := c.addCondition(condition, flags); err != nil {
			return err.under(fmt.Sprintf("/conditions/%d", i))
		}
	}
	return nil
}

func (c *compiler) addCondition(condition Condition, flags operator) *Error {
	if condition.isGroup() {
		return &Error{Detail: `a group cannot hold a group: write the filter as "any" of "all" groups, or as "all" of "any" groups`}
	}
	if fault := pathFault(condition.Path); fault != "" {
		return &Error{"/path", fmt.Sprintf("path %s %s", quote(condition.Path), fault)}
	}
	op, known := operators[condition.Op]
	switch {
	case condition.Op == "regex":
		return &Error{"/op", `unknown operator "regex": there are no regular expressions, so use prefix, suffix, contains or in, ` +
			`and a group with "match": "any" for alternatives`}
	case !known:
		return &Error{"/op", fmt.Sprintf(
			"unknown operator %s: use eq, ne, in, nin, prefix, suffix, contains, exists, gt, gte, lt or lte", quote(condition.Op))}
	}
	c.operands, c.scratch = c.operands[:0], c.scratch[:0]
	if err := c.readOperands(condition); err != nil {
		return err.under("/value")
	}
	if jsonscan.IsPlural(condition.Path) {
		flags |= flagPlural
	}
	if !c.checkOnly {
		c.code = c.code.appendCheck(op|flags, condition.Path, distinct(c.operands)...)
	}
	return nil
}

var operators = map[string]operator{
	"eq": opIn, "ne": opNotIn, "in": opIn, "nin": opNotIn, "exists": opExists,
	"prefix": opPrefix, "suffix": opSuffix, "contains": opContains,
	"gt": opGreater, "gte": opAtLeast, "lt": opLess, "lte": opAtMost,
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

// readOperands reads the condition's value as its operator requires.
func (c *compiler) readOperands(condition Condition) *Error {
	text := bytes.Trim(condition.Value, " \t\r\n")
	var v value
	if len(text) > 0 {
		if fault := jsonscan.Check(text); fault != nil {
			return &Error{Detail: "the value is not valid JSON: it has " + fault.Error()}
		}
		v, c.scratch = canonical(text, c.scratch)
	}

	var want string
	switch condition.Op {
	case "exists":
		if v.kind == kindAbsent || v.kind == kindNull || v.kind == kindTrue {
			return nil
		}
		want = "no value, or true"
	case "in", "nin":
		if v.kind == kindContainer && text[0] == '[' {
			return c.readList(condition.Op, text)
		}
		want = "an array of strings, numbers, booleans or nulls"
	case "prefix", "suffix", "contains":
		if v.kind != kindString {
			want = "a string"
		} else if condition.Op == "contains" && len(v.bytes) > maxContainsBytes {
			return &Error{Detail: fmt.Sprintf(
				"contains takes at most %d bytes, but the value has %d: look for a shorter part of it", maxContainsBytes, len(v.bytes))}
		}
	case "gt", "gte", "lt", "lte":
		if v.kind != kindNumber {
			want = "a number"
		}
	default:
		if v.kind == kindAbsent || v.kind == kindContainer {
			want = "a string, number, boolean or null"
		}
	}
	if want != "" {
		return &Error{Detail: fmt.Sprintf("%s takes %s, but the value is %s", condition.Op, want, describe(text))}
	}
	c.operands = append(c.operands, v)
	return checkRange(v)
}

func (c *compiler) readList(op string, array []byte) *Error {
	for i, text := range jsonscan.Elements(array) {
		var v value
		v, c.scratch = canonical(text, c.scratch)
		err := checkRange(v)
		if v.kind == kindContainer {
			err = &Error{Detail: fmt.Sprintf(
				"%s takes strings, numbers, booleans or nulls, but this element is %s", op, describe(text))}
		}
		if err != nil {
			return err.under(fmt.Sprintf("/%d", i))
		}
		c.operands = append(c.operands, v)
	}
	return nil
}

func checkRange(v value) *Error {
	if v.kind == kindNumber && !decodeNumber(v.bytes).isFinite() {
		return &Error{Detail: "the number is too large: keep it within ±1.7e308"}
	}
	return nil
}
