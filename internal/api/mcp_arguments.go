package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/internal/text/suggest"
	"github.com/eep-stream/eep-stream/state"
)

// toolArguments holds a call's arguments as they were written, so that numbers keep their digits.
// Its getters take null as absent, and leave their first refusal in err.
type toolArguments struct {
	values map[string]json.RawMessage
	err    error
}

func badArgument(name, format string, args ...any) error {
	return &state.Problem{Status: http.StatusBadRequest, Pointer: jsonscan.Pointer(name), Detail: fmt.Sprintf(format, args...)}
}

func (t tool) parseArguments(raw []byte) (*toolArguments, error) {
	a := &toolArguments{values: make(map[string]json.RawMessage)}
	if raw = jsonscan.Trim(raw); len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	if fault := jsonscan.Check(raw); fault != nil {
		return nil, refuse(http.StatusBadRequest, "the arguments are not valid JSON: they have %v", fault)
	} else if raw[0] != '{' {
		return nil, refuse(http.StatusBadRequest, "the arguments must be a JSON object")
	}
	for m := range jsonscan.Members(raw) {
		name := string(m.Name)
		if !t.passesOn && !slices.ContainsFunc(t.parameters, func(p toolParameter) bool { return p.name == name }) {
			return nil, t.unknownArgument(name)
		}
		if _, repeated := a.values[name]; repeated {
			return nil, refuse(http.StatusBadRequest, "the argument %s is repeated: keep one", jsonscan.Excerpt(m.Name))
		}
		a.values[name] = m.Value
	}
	for _, name := range t.required {
		if value := a.raw(name); value == nil || string(value) == `""` {
			return nil, badArgument(name, "is required: see the description of %s", t.name)
		}
	}
	return a, nil
}

func (t tool) unknownArgument(name string) error {
	var known []string
	for _, p := range t.parameters {
		known = append(known, p.name)
	}
	fix := t.name + " takes " + strings.Join(known, ", ")
	if nearest := suggest.Nearest(name, known); nearest != "" {
		fix = fmt.Sprintf("did you mean %q?", nearest)
	}
	return refuse(http.StatusBadRequest, "unknown argument %s: %s", jsonscan.Excerpt([]byte(name)), fix)
}

func (a *toolArguments) fail(name, want string) {
	if a.err == nil {
		a.err = badArgument(name, "must be %s", want)
	}
}

func (a *toolArguments) raw(name string) json.RawMessage {
	if jsonscan.IsNull(a.values[name]) {
		return nil
	}
	return a.values[name]
}

func decodeArgument[T any](a *toolArguments, name, want string, value T) T {
	if raw := a.raw(name); raw != nil && json.Unmarshal(raw, &value) != nil {
		a.fail(name, want)
	}
	return value
}

func (a *toolArguments) text(name string) string { return decodeArgument(a, name, "a string", "") }

func (a *toolArguments) texts(name string) []string {
	return decodeArgument[[]string](a, name, "an array of strings", nil)
}

// number takes more than the most as the most, as the routes do. It takes 5.0 too, which is how some clients write 5.
func (a *toolArguments) number(name string, least, usual, most int) int {
	want := fmt.Sprintf("a whole number from %d to %d", least, most)
	n := decodeArgument(a, name, want, float64(usual))
	if n < float64(least) || n != math.Trunc(n) {
		a.fail(name, want)
		return usual
	}
	return int(min(n, float64(most)))
}

// object returns the arguments as one JSON object. Unlike json.Marshal, it adds no escapes that would count against a limit.
func (a *toolArguments) object() []byte {
	object := []byte("{")
	for i, name := range slices.Sorted(maps.Keys(a.values)) {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(jsonscan.AppendQuoted(object, []byte(name)), ':'), a.values[name]...)
	}
	return append(object, '}')
}
