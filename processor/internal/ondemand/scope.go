package ondemand

import (
	"encoding/json"
	"fmt"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// scopeCheck keeps a redrive within the scope that the subscription has now. A letter may be from before
// that was narrowed, or from an earlier subscription with the same id.
type scopeCheck struct {
	text    string
	matcher *filter.Matcher
}

// leading counts the events up to the first that the route's scope does not admit.
func (c *scopeCheck) leading(route *table.Route, events []outbound.Event) (int, error) {
	text := route.Scope()
	if text == "" {
		return len(events), nil
	}
	if text != c.text {
		if err := c.compile(text); err != nil {
			return 0, fmt.Errorf("reading the subscription's scope: %w", err)
		}
	}
	for i, e := range events {
		if admitted, err := c.matcher.Match(e.Envelope); err != nil || len(admitted) == 0 {
			return i, nil
		}
	}
	return len(events), nil
}

func (c *scopeCheck) compile(text string) error {
	selection := filter.Selection{EventTypes: []string{"*"}}
	if err := json.Unmarshal([]byte(text), &selection.Scope); err != nil {
		return err
	}
	selector, err := filter.Compile(selection, nil)
	if err != nil {
		return err
	}
	index := filter.NewIndex()
	index.Put(0, selector)
	c.text, c.matcher = text, filter.NewMatcher(index)
	return nil
}
