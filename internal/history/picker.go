package history

import (
	"cmp"
	"slices"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

var (
	attributePaths                    = jsonscan.NewPaths()
	typePath, sourcePath, subjectPath = attributePaths.Add("type"), attributePaths.Add("source"), attributePaths.Add("subject")
)

// attributes are what is read of an event once a selector has taken it.
type attributes struct {
	id, eventType, source, subject string
	fault                          error
}

func attributesOf(s *jsonscan.Scanner, envelope, id []byte) attributes {
	_ = s.Scan(envelope, attributePaths) // the matcher has validated it
	text := func(path jsonscan.PathID) string {
		if v := s.At(path); v != nil && envelope[v.Start] == '"' {
			return string(jsonscan.Text(envelope[v.Start:v.End]))
		}
		return ""
	}
	return attributes{id: string(id), eventType: text(typePath), source: text(sourcePath), subject: text(subjectPath)}
}

// admits checks all but the selector.
func (s *Selection) admits(a *attributes) bool {
	return (s.ID == "" || s.ID == a.id) && (s.Subject == "" || s.Subject == a.subject) && (s.Source == nil || s.Source(a.source))
}

// everything stands in for a selection that has no selector. It is valid.
var everything, _ = filter.Compile(filter.Selection{EventTypes: []string{"*"}}, nil)

func (s *Selection) selector() *filter.Selector { return cmp.Or(s.Selector, everything) }

// picker applies one selection to records. It serves one goroutine.
type picker struct {
	Selection
	untyped bool
	decoder event.Decoder
	matcher *filter.Matcher
	scanner jsonscan.Scanner
	// prefilters is nil until there is an event to tune them by.
	prefilters []filter.Prefilter
}

func newPicker(q Query, decoder event.Decoder) *picker {
	index := filter.NewIndex()
	index.Put(0, q.Wanted.selector())
	return &picker{Selection: q.Wanted, untyped: q.Transient, decoder: decoder, matcher: filter.NewMatcher(index)}
}

// pick reports whether the record is selected. The envelope is valid until the next call, and nil for an invalid record.
func (p *picker) pick(t *topic, r *event.Record) (envelope []byte, a attributes, selected bool) {
	envelope, fault := t.envelope(&p.decoder, r)
	var matches []int64
	if envelope != nil && p.mayMatch(envelope) {
		matches, fault = p.matcher.Match(envelope)
	}
	switch {
	case fault != nil:
		// Delivery makes a dead letter of it, and reading passes over it.
		return nil, attributes{id: p.ID, fault: fault}, p.Invalid && claimsID(r, p.ID)
	case len(matches) == 0 || p.ID != "" && p.ID != string(p.matcher.EventID()):
		return nil, a, false
	case p.untyped && p.Subject == "" && p.Source == nil:
		return envelope, attributes{id: string(p.matcher.EventID())}, true
	}
	a = attributesOf(&p.scanner, envelope, p.matcher.EventID())
	return envelope, a, p.admits(&a)
}

func (p *picker) mayMatch(envelope []byte) bool {
	if p.prefilters == nil {
		for _, s := range []*filter.Selector{selectorOf("id", p.ID), selectorOf("subject", p.Subject), p.selector()} {
			if s != nil {
				var prefilter filter.Prefilter
				prefilter.Reset(slices.Values([]*filter.Selector{s}), envelope)
				p.prefilters = append(p.prefilters, prefilter)
			}
		}
	}
	for i := range p.prefilters {
		if !p.prefilters[i].MayMatch(envelope) {
			return false
		}
	}
	return true
}

// selectorOf takes the events whose attribute has that value. It is nil for no value, or one that is not text.
func selectorOf(attribute, value string) *filter.Selector {
	if value == "" {
		return nil
	}
	equal := filter.Condition{Path: attribute, Op: "eq", Value: jsonscan.AppendQuoted(nil, []byte(value))}
	s, _ := filter.Compile(filter.Selection{EventTypes: []string{"*"}, Filter: &filter.Filter{Match: "all", Conditions: []filter.Condition{equal}}}, nil)
	return s
}

// shaped returns an event's body, which is valid until the shaper's next use. A reader has no dead letters, so where
// a template's result is too large it gets the envelope.
func (f *feed) shaped(shaper *shape.Shaper, s *shape.Shape, envelope []byte) []byte {
	body, err := shaper.Apply(s, envelope, f.eventBytes)
	if err != nil {
		return envelope
	}
	return body
}

func newEvent(p place, r *event.Record, a attributes, body []byte) Event {
	return Event{ID: a.id, Type: a.eventType, Body: body, Topic: p.Name, Partition: p.partition, Offset: r.Offset, Time: r.Time, Fault: a.fault}
}

// lacksID returns a test of many records' bytes at once, or nil if there is no id. Whatever their form, a header or JSON
// or JSON within a string, they spell the id as it is, or have an escape that the prefilter knows.
func lacksID(id string) func([]byte) bool {
	if id == "" {
		return nil
	}
	has := filter.Condition{Path: "id", Op: "prefix", Value: jsonscan.AppendQuoted(nil, []byte(id))}
	s, err := filter.Compile(filter.Selection{EventTypes: []string{"*"}, Filter: &filter.Filter{Match: "all", Conditions: []filter.Condition{has}}}, nil)
	if err != nil {
		return nil
	}
	var prefilter *filter.Prefilter
	return func(records []byte) bool {
		if prefilter == nil {
			prefilter = new(filter.Prefilter)
			prefilter.Reset(slices.Values([]*filter.Selector{s}), records)
		}
		return !prefilter.MayMatch(records)
	}
}
