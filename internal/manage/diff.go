package manage

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// Difference is one value that a change adds, removes or replaces. It never has a secret, or a URL's path or query.
type Difference struct {
	Pointer string `json:"pointer"`
	// Old and New are nil where there is no value.
	Old json.RawMessage `json:"old,omitempty"`
	New json.RawMessage `json:"new,omitempty"`
}

// Diff says what a change of PlanApply does. A record that is new, or replaces one that cannot be read, has no Old.
func (c Change) Diff() []Difference {
	if c.draft == nil || c.draft.subscription == nil {
		return nil
	}
	// Whole subscriptions have every default, which is noise in a new one.
	before, after := []byte("{}"), c.draft.value
	if c.replaces != nil {
		before, after = encodeWhole(c.replaces), encodeWhole(c.draft.subscription)
	}
	diff := slices.DeleteFunc(appendDiff(nil, "", before, after), func(d Difference) bool { return d.Pointer == "/"+fieldID })
	for i, d := range diff {
		diff[i].Old, diff[i].New = withoutSecret(d.Pointer, d.Old), withoutSecret(d.Pointer, d.New)
	}
	return diff
}

func encodeWhole(s *state.Subscription) []byte {
	value, _ := json.Marshal(s) // it was parsed from JSON
	return jsonscan.Respell(value, func(_, text string) string { return text })
}

// appendDiff goes down to the values that differ.
func appendDiff(diff []Difference, pointer string, before, after []byte) []Difference {
	if jsonscan.IsNull(before) && jsonscan.IsNull(after) && strings.Count(pointer, "/") == 1 || jsonscan.Same(before, after) {
		return diff
	}
	old, wanted := parts(before), parts(after)
	both := len(old) > 0 && len(wanted) > 0 && before[0] == after[0] && (before[0] == '{' || len(old) == len(wanted))
	// These are always taken apart, since some of their members are secret.
	mixed := slices.Contains([]string{"", "/" + fieldHeaders, "/" + fieldOAuth2, "/" + fieldTLS}, pointer)
	if found := len(diff); mixed || both && pointer != "/"+fieldProofs {
		names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(wanted))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			diff = appendDiff(diff, pointer+jsonscan.Pointer(name), old[name], wanted[name])
		}
		if mixed || len(diff) > found { // otherwise only the order has changed
			return diff
		}
	}
	return append(diff, Difference{pointer, before, after})
}

// parts returns the members of an object or the elements of an array.
func parts(value []byte) fields {
	if len(value) == 0 || value[0] != '[' {
		object, _ := parseFields(value) // anything else has none
		return object
	}
	elements := fields{}
	for i, element := range jsonscan.Elements(value) {
		elements[strconv.Itoa(i)] = element
	}
	return elements
}

func withoutSecret(pointer string, value json.RawMessage) json.RawMessage {
	field, _, _ := strings.Cut(pointer[1:], "/")
	switch {
	case jsonscan.IsNull(value) || pointer == "/oauth2/audience" || strings.HasPrefix(pointer, "/oauth2/scopes"):
		return value
	case pointer == "/"+fieldURL || pointer == "/oauth2/token_url":
		return jsonscan.AppendQuoted(nil, []byte(Origin(string(jsonscan.Text(value)))+"/(hidden)"))
	case field == fieldProofs || slices.Contains(fieldsWithVariables, field):
		return json.RawMessage(`"(hidden)"`)
	}
	return value
}
