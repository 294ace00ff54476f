package filter

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// This file is the slow, obvious twin of the scanner, the programs and the index.

func decodeAny(text []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var v any
	if decoder.Decode(&v) != nil {
		return nil
	}
	return v
}

var testTiers = map[string][]string{"public": {"a.*", "b.a", "ab.*"}, "premium": {"*"}, "closed": {}}

// naiveStep returns the step of the selection that an event fails, or "" if it passes. tiers may be nil.
func naiveStep(s Selection, tiers map[string][]string, envelope map[string]any) string {
	eventType := envelope["type"].(string)
	tier := s.Tier
	if tier == "" {
		tier = "public"
	}
	switch {
	case !naiveFilter(s.Scope, envelope):
		return "scope"
	case tiers != nil && !naiveTypes(tiers[tier], eventType):
		return "gate"
	case s.SourceDID != "" && envelope["source"] != s.SourceDID:
		return "source_did"
	case !naiveTypes(s.EventTypes, eventType):
		return "event_types"
	case !naiveFilter(s.Filter, envelope):
		return "filter"
	}
	return ""
}

func naiveFilter(f *Filter, envelope map[string]any) bool {
	if f == nil {
		return true
	}
	held := 0
	for _, c := range f.Conditions {
		if naiveHolds(c, envelope) {
			held++
		}
	}
	return held == len(f.Conditions) || f.Match == "any" && held > 0
}

func naiveTypes(patterns []string, eventType string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		stem, family := strings.CutSuffix(pattern, ".*")
		return pattern == "*" || stem == eventType || family && strings.HasPrefix(eventType, stem+".")
	})
}

func naiveHolds(c Condition, envelope map[string]any) bool {
	got, present := naiveFind(envelope, c.Path)
	operand := decodeAny(c.Value)
	equals := func(want any) bool {
		if order, ok := naiveCompare(got, want); ok {
			return order == 0
		}
		return present && got == want
	}
	switch c.Op {
	case "eq":
		return equals(operand)
	case "ne":
		return !equals(operand)
	case "in":
		return slices.ContainsFunc(operand.([]any), equals)
	case "nin":
		return !slices.ContainsFunc(operand.([]any), equals)
	case "prefix":
		text, ok := got.(string)
		return ok && strings.HasPrefix(text, operand.(string))
	case "exists":
		return present
	default:
		order, ok := naiveCompare(got, operand)
		return ok && (c.Op == "gt" && order > 0 || c.Op == "lt" && order < 0)
	}
}

func naiveFind(v any, path string) (any, bool) {
	for segment := range strings.SplitSeq(path, ".") {
		present := false
		switch container := v.(type) {
		case map[string]any:
			v, present = container[segment]
		case []any:
			i, _ := strconv.Atoi(segment)
			if present = strconv.Itoa(i) == segment && i >= 0 && i < len(container); present {
				v = container[i]
			}
		}
		if !present {
			return nil, false
		}
	}
	return v, true
}

func naiveCompare(a, b any) (order int, bothNumbers bool) {
	x, aIsNumber := a.(json.Number)
	y, bIsNumber := b.(json.Number)
	if !aIsNumber || !bIsNumber {
		return 0, false
	}
	return naiveNumber(string(x)).Cmp(naiveNumber(string(y))), true
}

// naiveNumber is exact for an integer of 64 bits, and otherwise the nearest float64.
func naiveNumber(text string) *big.Float {
	nearest, _ := strconv.ParseFloat(text, 64)
	if size := math.Abs(nearest); size >= 1<<53 && size <= 1<<64 {
		exact, ok := new(big.Rat).SetString(text)
		if ok && exact.IsInt() && (exact.Num().IsInt64() || exact.Num().IsUint64()) {
			return new(big.Float).SetInt(exact.Num())
		}
	}
	return big.NewFloat(nearest)
}
