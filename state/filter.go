package state

import (
	"bytes"
	"slices"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

var (
	filterFields    = []string{"match", "conditions"}
	conditionFields = []string{"path", "op", "value", "match", "conditions"}
)

// parseFilter checks names and types; filter.Selection.Validate checks the rest.
func parseFilter(v jsonValue) (*filter.Filter, *Problem) {
	var f filter.Filter
	problem := v.fields(filterFields, func(name string, v jsonValue) (problem *Problem) {
		if name == "match" {
			f.Match, problem = v.text()
		} else {
			f.Conditions, problem = list(v, func(v jsonValue) (filter.Condition, *Problem) { return parseCondition(v, false) })
		}
		return problem
	})
	return &f, problem
}

func parseCondition(v jsonValue, inGroup bool) (filter.Condition, *Problem) {
	var c filter.Condition
	var plain, group bool
	problem := v.fields(conditionFields, func(name string, v jsonValue) (problem *Problem) {
		// Once parsed, an empty field looks like an absent one.
		ofGroup := slices.Contains(filterFields, name)
		if plain, group = plain || !ofGroup, group || ofGroup; plain && group {
			return invalid("", "this mixes a condition and a group: give either path, op and value, or match and conditions")
		}
		switch name {
		case "path":
			c.Path, problem = v.text()
		case "op":
			c.Op, problem = v.text()
		case "value":
			c.Value = bytes.Clone(v)
		case "match":
			c.Match, problem = v.text()
		case "conditions":
			// Validate refuses a group in a group, so there is no need to read it, however deep it goes.
			if c.Conditions = []filter.Condition{}; !inGroup {
				c.Conditions, problem = list(v, func(v jsonValue) (filter.Condition, *Problem) { return parseCondition(v, true) })
			}
		}
		return problem
	})
	// null is an operand of the other operators, but only here is the value optional.
	if c.Op == "exists" && jsonscan.IsNull(c.Value) {
		c.Value = nil
	}
	return c, problem
}
