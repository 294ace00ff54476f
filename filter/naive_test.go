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
	if c.Match != "" {
		return naiveFilter(&Filter{c.Match, c.Conditions}, envelope)
	}
	if positive, ok := map[string]string{"ne": "eq", "nin": "in"}[c.Op]; ok {
		c.Op = positive
		return !naiveHolds(c, envelope)
	}
	operand := decodeAny(c.Value)
	return slices.ContainsFunc(naiveFind(envelope, strings.Split(c.Path, ".")), func(got any) bool {
		return naiveSatisfies(got, c.Op, operand)
	})
}

func naiveSatisfies(got any, op string, operand any) bool {
	order, numbers := naiveCompare(got, operand)
	text, isText := got.(string)
	switch op {
	case "eq":
		return numbers && order == 0 || !numbers && got == operand
	case "in":
		return slices.ContainsFunc(operand.([]any), func(want any) bool { return naiveSatisfies(got, "eq", want) })
	case "prefix":
		return isText && strings.HasPrefix(text, operand.(string))
	case "suffix":
		return isText && strings.HasSuffix(text, operand.(string))
	case "contains":
		return isText && strings.Contains(text, operand.(string))
	case "exists":
		return true
	default:
		return numbers && (op[0] == 'g' && order > 0 || op[0] == 'l' && order < 0 || strings.HasSuffix(op, "e") && order == 0)
	}
}

func naiveFind(v any, path []string) (found []any) {
	if len(path) == 0 {
		return []any{v}
	}
	switch container := v.(type) {
	case map[string]any:
		if member, ok := container[path[0]]; ok {
			return naiveFind(member, path[1:])
		}
	case []any:
		for i, element := range container {
			if path[0] == "*" || path[0] == strconv.Itoa(i) {
				found = append(found, naiveFind(element, path[1:])...)
			}
		}
	}
	return found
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
