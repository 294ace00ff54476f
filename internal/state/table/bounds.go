package table

import (
	"encoding/json"
	"errors"

	"github.com/eep-stream/eep-stream/filter"
)

// Bound is one limit on what a subscription may receive, whatever its types and its filter ask for.
type Bound struct {
	// Field is the subscription's field that sets it.
	Field    string
	Selector *filter.Selector
}

// Bounds returns those of a route that is in the index.
func (t *Table) Bounds(r *Route) ([]Bound, error) {
	all := []string{"*"}
	scoped := filter.Selection{EventTypes: all}
	if text := r.Scope(); text != "" {
		if err := json.Unmarshal([]byte(text), &scoped.Scope); err != nil {
			return nil, err
		}
	}
	gates, tier := t.validator.Gates, r.Endpoint.Grant.Tier
	if r.Notices() {
		gates = nil
	}
	scope, scopeErr := filter.Compile(scoped, nil)
	source, sourceErr := filter.Compile(filter.Selection{EventTypes: all, SourceDID: r.Endpoint.Grant.Source}, nil)
	gate, gateErr := filter.Compile(filter.Selection{EventTypes: all, Tier: tier}, gates)
	return []Bound{{"scope", scope}, {"source_did", source}, {"tier", gate}}, errors.Join(scopeErr, sourceErr, gateErr)
}
