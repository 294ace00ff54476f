package filter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// appendTypes adds the check for a list of patterns, or none if they let every type through.
// The pointer of an error is that of the pattern within the list.
func (p program) appendTypes(patterns []string) (program, *Error) {
	operands := make([]value, len(patterns))
	for i, pattern := range patterns {
		if fault := patternFault(pattern); fault != "" {
			return nil, &Error{fmt.Sprintf("/%d", i), fmt.Sprintf("pattern %s %s", quote(pattern), fault)}
		}
		operands[i] = value{kindString, []byte(pattern)}
		if stem, ok := strings.CutSuffix(pattern, ".*"); ok {
			operands[i] = value{kindFamily, []byte(stem)}
		}
	}
	if slices.Contains(patterns, "*") {
		return p, nil
	}
	return p.appendCheck(opTypes, "type", distinct(operands)...), nil
}

func patternFault(pattern string) string {
	stem := strings.TrimSuffix(pattern, ".*")
	switch {
	case pattern == "*":
		return ""
	case pattern == "":
		return `is empty: use a type such as "com.example.order.created", or "*" for all`
	case strings.Contains(stem, "*"):
		return `has a misplaced *: it may stand alone or be the last segment, as in "com.example.*"`
	case stem == "" || stem[0] == '.' || stem[len(stem)-1] == '.' || strings.Contains(stem, ".."):
		return "has an empty segment: remove the extra dot"
	case strings.ContainsFunc(stem, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return "has white space or a control character: remove it"
	default:
		return ""
	}
}

func distinct(operands []value) []value {
	slices.SortFunc(operands, value.compare)
	return slices.CompactFunc(operands, value.equal)
}

func quote(text string) string { return jsonscan.Excerpt([]byte(text)) }

// Gates says which event types each tier may receive. It never changes, and may be shared.
type Gates struct {
	defaultTier string
	tiers       map[string]*gate
}

type gate struct {
	tier string
	// types holds one check, or none if the tier may receive everything.
	types program
}

func (g *gate) admits(eventType []byte) bool {
	return g == nil || len(g.types) == 0 || check(g.types).coversType(eventType)
}

// NewGates makes gates from each tier's type patterns. A tier with no patterns receives nothing.
// The default tier, which a selection without one gets, must be among them.
func NewGates(defaultTier string, tiers map[string][]string) (*Gates, error) {
	g := &Gates{defaultTier: defaultTier, tiers: make(map[string]*gate, len(tiers))}
	for _, name := range slices.Sorted(maps.Keys(tiers)) {
		if name == "" {
			return nil, fmt.Errorf("a tier has no name: give it one, such as %q", "public")
		}
		types, err := program(nil).appendTypes(tiers[name])
		if err != nil {
			return nil, fmt.Errorf("tier %s: %s", quote(name), err.Detail)
		}
		g.tiers[name] = &gate{name, types}
	}
	if g.tiers[defaultTier] == nil {
		return nil, fmt.Errorf("default_tier %s is not a tier: set it to a name under tiers", quote(defaultTier))
	}
	return g, nil
}

// DefaultTier returns the tier that a selection without one gets, or "" for nil gates.
func (g *Gates) DefaultTier() string {
	if g == nil {
		return ""
	}
	return g.defaultTier
}

// find returns a tier's gate, which is nil when there are no gates.
func (g *Gates) find(tier string) (*gate, *Error) {
	switch {
	case g == nil && tier == "":
		return nil, nil
	case g == nil:
		return nil, &Error{"/tier", fmt.Sprintf(
			"unknown tier %s: no gates are configured, so remove the tier or run with --gates", quote(tier))}
	case tier == "":
		return g.tiers[g.defaultTier], nil
	case g.tiers[tier] == nil:
		names := slices.Sorted(maps.Keys(g.tiers))
		for i, name := range names {
			names[i] = quote(name)
		}
		return nil, &Error{"/tier", fmt.Sprintf("unknown tier %s: use one of %s", quote(tier), strings.Join(names, ", "))}
	default:
		return g.tiers[tier], nil
	}
}
