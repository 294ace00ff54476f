package manage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/scope"
)

// KeyFields is what a key grants, as it is written in the file, the topic and the API.
type KeyFields struct {
	Owner      string         `json:"owner"`
	Admin      bool           `json:"admin"`
	Sources    []string       `json:"sources,omitempty"`
	Tiers      []string       `json:"tiers,omitempty"`
	Scope      *filter.Filter `json:"scope,omitempty"`
	SkipIntent bool           `json:"skip_intent"`
	Limits     NamedLimits    `json:"limits,omitzero"`
}

// NamedLimits holds the limits that a key names. The others are nil.
type NamedLimits struct {
	Subscriptions     *int `json:"subscriptions,omitempty"`
	SubscriptionBytes *int `json:"subscription_bytes,omitempty"`
	CallsPerMinute    *int `json:"calls_per_minute,omitempty"`
	Readers           *int `json:"readers,omitempty"`
	ReplaysPerHour    *int `json:"replays_per_hour,omitempty"`
}

type namedLimit struct {
	name  string
	named **int
	value *int
}

// beside pairs each limit with its name and its place in values.
func (n *NamedLimits) beside(values *Limits) []namedLimit {
	return []namedLimit{
		{"subscriptions", &n.Subscriptions, &values.Subscriptions},
		{"subscription_bytes", &n.SubscriptionBytes, &values.SubscriptionBytes},
		{"calls_per_minute", &n.CallsPerMinute, &values.CallsPerMinute},
		{"readers", &n.Readers, &values.Readers},
		{"replays_per_hour", &n.ReplaysPerHour, &values.ReplaysPerHour},
	}
}

func (n NamedLimits) over(defaults Limits) Limits {
	for _, limit := range n.beside(&defaults) {
		if named := *limit.named; named != nil {
			*limit.value = *named
		}
	}
	return defaults
}

// grants takes the limits that the fields do not name from defaults. The fields must have no fault.
func (f KeyFields) grants(defaults Limits) Grants {
	return Grants{
		owner: f.Owner, admin: f.Admin, sources: f.Sources, tiers: f.Tiers,
		scope: scope.Text(f.Scope), skipIntent: f.SkipIntent, limits: f.Limits.over(defaults),
	}
}

// fault returns the pointer of the first field that is wrong, and why.
func (f KeyFields) fault() (field, fault string) {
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
	for _, limit := range f.Limits.beside(&Limits{}) {
		if named := *limit.named; named != nil && *named < 0 {
			return "/limits/" + limit.name, "must not be negative: 0 is no limit"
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
