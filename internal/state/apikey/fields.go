package apikey

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/eep-stream/eep-stream/filter"
)

// Fields is what a key grants, as it is written in the file, the topic and the API.
type Fields struct {
	Owner      string         `json:"owner"`
	Admin      bool           `json:"admin"`
	Sources    []string       `json:"sources,omitempty"`
	Tiers      []string       `json:"tiers,omitempty"`
	Scope      *filter.Filter `json:"scope,omitempty"`
	SkipIntent bool           `json:"skip_intent"`
	Limits     Limits         `json:"limits,omitzero"`
}

// Limits holds the limits that a key names. The others are nil.
type Limits struct {
	Subscriptions     *Count `json:"subscriptions,omitempty"`
	SubscriptionBytes *Count `json:"subscription_bytes,omitempty"`
	CallsPerMinute    *Count `json:"calls_per_minute,omitempty"`
	Readers           *Count `json:"readers,omitempty"`
	ReplaysPerHour    *Count `json:"replays_per_hour,omitempty"`
}

// Count is a whole number in any spelling: many languages write one as 3600.0.
type Count int

func (c *Count) UnmarshalJSON(text []byte) error {
	var n float64
	if json.Unmarshal(text, &n) != nil || n != math.Trunc(n) || math.Abs(n) > min(1<<53, math.MaxInt) {
		return errors.New("expected a whole number, without quotes and of up to 15 digits")
	}
	*c = Count(n)
	return nil
}

// Limit is one field of a Limits, under its JSON name.
type Limit struct {
	Name  string
	Value **Count
}

func (l *Limits) All() []Limit {
	return []Limit{
		{"subscriptions", &l.Subscriptions}, {"subscription_bytes", &l.SubscriptionBytes},
		{"calls_per_minute", &l.CallsPerMinute}, {"readers", &l.Readers}, {"replays_per_hour", &l.ReplaysPerHour},
	}
}

// Fault returns the pointer of the first field that is wrong, and why.
func (f Fields) Fault() (field, fault string) {
	switch {
	case f.Owner == "":
		return "/owner", "is required: name whose subscriptions this key manages"
	case !plainName(f.Owner):
		return "/owner", unplainName
	case f.Admin && f.Scope != nil:
		return "/scope", "an admin's key cannot have a scope, since it may change any subscription's: leave one of them out"
	}
	for i, source := range f.Sources {
		if at := fmt.Sprintf("/sources/%d", i); !plainName(source) {
			return at, unplainName
		} else if strings.Contains(strings.TrimSuffix(source, "*"), "*") {
			return at, "a * may only stand at the end"
		}
	}
	if i := slices.IndexFunc(f.Tiers, func(tier string) bool { return !plainName(tier) }); i >= 0 {
		return fmt.Sprintf("/tiers/%d", i), unplainName
	}
	for _, limit := range f.Limits.All() {
		if named := *limit.Value; named != nil && *named < 0 {
			return "/limits/" + limit.Name, "must not be negative: 0 is no limit"
		}
	}
	// A scope has a filter's rules.
	if invalid, is := errors.AsType[*filter.Error](filter.Selection{EventTypes: []string{"*"}, Filter: f.Scope}.Validate()); is {
		return "/scope" + strings.TrimPrefix(invalid.Pointer, "/filter"), invalid.Detail
	}
	return "", ""
}

const unplainName = "must not be empty, start or end with a space, or hold an invisible character"

// plainName refuses what would look like a name and never match it.
func plainName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}
