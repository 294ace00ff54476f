package manage

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/state/warning"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

var everyType = []string{"*"}

// reading is a query within the caller's grants.
type reading struct {
	query    history.Query
	warnings []state.Warning
	// source is the only one that the query selects, or empty.
	source string
	// start and saved are set for a subscription.
	start history.Start
	saved *savedSelection
}

func (c Caller) planReading(ctx context.Context, q EventsQuery) (r reading, err error) {
	if r.query, err = q.span(); err != nil {
		return r, err
	}
	if q.SubscriptionID != "" {
		err = c.selectSaved(ctx, q, &r)
	} else {
		err = asParameter(c.selectInline(ctx, q, &r))
	}
	r.query.Wanted.ID, r.query.Wanted.Subject = q.ID, q.Subject
	return r, err
}

// run looks for the ids of since and until in the query's own source first, as an id is unique only within a source.
func (r reading) run(ctx context.Context, work func(context.Context, reading) error) error {
	if r.source != "" && (r.query.Since != "" || r.query.Until != "") {
		narrow := r
		// The source is within the grants, so this can take the place of their test.
		narrow.query.Granted.Source = func(source string) bool { return source == r.source }
		err := work(ctx, narrow)
		if gone, is := errors.AsType[history.GoneError](err); !is || gone.ID == "" {
			return err
		}
	}
	return work(ctx, r)
}

func (c Caller) selectInline(ctx context.Context, q EventsQuery, r *reading) (err error) {
	if err := c.pace(ctx, len(q.Filter)); err != nil {
		return err
	}
	wanted := filter.Selection{EventTypes: q.Types, SourceDID: q.Source, Tier: q.Tier}
	if len(q.Types) == 0 {
		wanted.EventTypes = everyType
	}
	if wanted.Filter, err = parseInlineFilter(q.Filter); err != nil {
		return err
	}
	if err := c.mayReadSome(q.Source, q.Tier); err != nil {
		return err
	}
	if r.query.Wanted, err = c.withinGrants(wanted); err != nil {
		return err
	}
	if r.query.Granted, err = c.granted(q.Tier); err != nil {
		return err
	}
	if len(q.Fields) > 0 {
		if r.query.Shape, err = shape.Compile(q.Fields, nil); err != nil {
			return err
		}
	}
	r.source = q.Source
	if wanted.Scope, err = c.grants.scopeFilter(); err != nil {
		return err
	}
	for _, w := range warning.Of(&state.Subscription{Selection: wanted, Fields: q.Fields, DeliveryMethod: state.MethodSSE}, nil) {
		// The scope itself is not the caller's to fix.
		if !strings.HasPrefix(w.Pointer, "/scope") {
			r.warnings = append(r.warnings, state.Warning{Pointer: parameterNames.Replace(w.Pointer), Detail: w.Detail})
		}
	}
	return nil
}

func (g Grants) scopeFilter() (f *filter.Filter, err error) {
	if g.scope != "" {
		err = json.Unmarshal([]byte(g.scope), &f)
	}
	return f, err
}

func parseInlineFilter(text json.RawMessage) (*filter.Filter, error) {
	if len(text) == 0 {
		return nil, nil
	}
	// Only one whole value may be put into the record below.
	if fault := jsonscan.Check(text); fault != nil {
		return nil, invalidRead("/filter", "has "+fault.Error()+`: write JSON, such as {"match":"all","conditions":[{"path":"data.total","op":"gt","value":100}]}`)
	}
	selection, err := state.ParseSelection(slices.Concat([]byte(`{"event_types":["*"],"filter":`), jsonscan.Trim(text), []byte("}")))
	return selection.Filter, err
}

// mayReadSome is mayRead, with no source standing for all that the caller has.
func (c Caller) mayReadSome(source, tier string) error {
	if g := c.grants; source == "" && !g.admin {
		if len(g.sources) == 0 {
			return forbidden("", "this key has no sources, so it may read no event")
		}
		source = g.sources[0]
	}
	return c.mayRead(source, tier)
}

// granted returns all that the caller may see in a tier that it has.
func (c Caller) granted(tier string) (history.Selection, error) {
	if c.grants.admin {
		return history.Selection{}, nil
	}
	return c.withinGrants(filter.Selection{EventTypes: everyType, Tier: tier})
}

// withinGrants compiles a selection that has no scope, and narrows it to the caller's scope and sources.
func (c Caller) withinGrants(s filter.Selection) (within history.Selection, err error) {
	g := c.grants
	if s.Scope, err = g.scopeFilter(); err != nil {
		return within, err
	}
	if !g.admin && !g.hasSource("") {
		within.Source = g.hasSource
		// That is the check. This lets the index pass over the readers of other sources.
		if s.Scope == nil && s.SourceDID == "" {
			s.Scope = sourcesFilter(g.sources)
		}
	}
	within.Selector, err = filter.Compile(s, c.gates())
	return within, err
}

// sourcesFilter returns a filter that holds for these sources, or nil if they are too many for one.
func sourcesFilter(sources []string) *filter.Filter {
	f := &filter.Filter{Match: "any"}
	var exact []string
	for _, source := range sources {
		if prefix, isPrefix := strings.CutSuffix(source, "*"); isPrefix {
			f.Conditions = append(f.Conditions, filter.Condition{Path: "source", Op: "prefix", Value: jsonscan.AppendQuoted(nil, []byte(prefix))})
		} else {
			exact = append(exact, source)
		}
	}
	if len(exact) > 0 {
		list, _ := json.Marshal(exact) // strings always encode
		f.Conditions = append(f.Conditions, filter.Condition{Path: "source", Op: "in", Value: list})
	}
	if (filter.Selection{EventTypes: everyType, Scope: f}).Validate() != nil {
		return nil
	}
	return f
}

var parameterNames = strings.NewReplacer("/event_types", "/events", "/source_did", "/source")

// asParameter turns the fault of a subscription's field into a problem with the parameter that stands for it.
func asParameter(err error) error {
	if fault, is := errors.AsType[*filter.Error](err); is {
		err = invalidRead(fault.Pointer, fault.Detail)
	} else if fault, is := errors.AsType[*shape.Error](err); is {
		err = invalidRead(fault.Pointer, fault.Detail)
	}
	if p, is := errors.AsType[*state.Problem](err); is {
		return &state.Problem{Status: p.Status, Pointer: parameterNames.Replace(p.Pointer), Detail: p.Detail}
	}
	return err
}
