// Package filter decides which subscriptions receive an event.
//
// [Compile] turns a [Selection] into a [Selector]. An [Index] holds any number of selectors, and a [Matcher]
// finds those that select an event, at a cost that depends on the event and on what it matches, and hardly
// on how many selectors there are.
package filter

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Selection is the part of a subscription that says which events it wants. An event must pass every part.
type Selection struct {
	// EventTypes holds 1 to 50 patterns: "a.b" for that type, "a.b.*" for it and all under it, "*" for any.
	EventTypes []string `json:"event_types"`
	// SourceDID, if set, must equal the event's source.
	SourceDID string `json:"source_did,omitempty"`
	// Tier names the gate that applies. Empty means the default tier of the [Gates].
	Tier string `json:"tier,omitempty"`
	// Filter, if set, tests the event's content.
	Filter *Filter `json:"filter,omitempty"`
	// Scope, if set, is a second filter that must hold too. It is for whoever grants access, and Filter for the subscriber.
	Scope *Filter `json:"scope,omitempty"`
}

// Filter tests the content of an event.
type Filter struct {
	// Match is "all" or "any".
	Match string `json:"match"`
	// Conditions has 1 to 20 entries, where a group counts as the conditions in it.
	Conditions []Condition `json:"conditions"`
}

// Describe puts the filter in words for people, as in: data.total gt 100 and (data.paid eq true or data.due exists).
func (f *Filter) Describe() string {
	conditions := make([]string, len(f.Conditions))
	for i, c := range f.Conditions {
		if c.isGroup() {
			conditions[i] = "(" + (&Filter{c.Match, c.Conditions}).Describe() + ")"
		} else {
			conditions[i] = strings.TrimSpace(fmt.Sprintf("%s %s %s", c.Path, c.Op, c.Value))
		}
	}
	if f.Match == "any" {
		return strings.Join(conditions, " or ")
	}
	return strings.Join(conditions, " and ")
}

// Condition tests the value at one path. With Match and Conditions in place of the other fields it is a group.
type Condition struct {
	// Path is 1 to 8 segments joined by dots, from the top of the envelope. On an array the segment * is each element.
	Path string `json:"path,omitempty"`
	// Op is eq, ne, in, nin, prefix, suffix, contains, exists, gt, gte, lt or lte.
	Op string `json:"op,omitempty"`
	// Value is the operand as JSON. Only exists needs none.
	Value json.RawMessage `json:"value,omitempty"`

	// Match is a group's "all" or "any".
	Match string `json:"match,omitempty"`
	// Conditions are a group's. None of them may be a group.
	Conditions []Condition `json:"conditions,omitempty"`
}

func (c Condition) isGroup() bool { return c.Match != "" || c.Conditions != nil }

// Error says what is wrong with a [Selection].
type Error struct {
	// Pointer is the JSON Pointer of the field at fault, such as /filter/conditions/0/op.
	Pointer string
	// Detail gives the cause and the fix.
	Detail string
}

// Error returns the pointer and the detail.
func (e *Error) Error() string { return e.Pointer + ": " + e.Detail }
