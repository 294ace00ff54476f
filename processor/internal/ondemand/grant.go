package ondemand

import (
	"errors"
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// grantCheck keeps a redrive within the source, tier and scope that the subscription has now. A letter may be from
// before one of them was narrowed, or from an earlier subscription with the same id.
type grantCheck struct {
	// selecting also demands the types and the filter, as a redelivery does.
	selecting bool

	route   *table.Route
	bounds  []table.Bound
	matcher *filter.Matcher
}

// follow makes the check that of the route.
func (c *grantCheck) follow(t *table.Table, route *table.Route) error {
	if route == c.route {
		return nil
	}
	bounds, err := t.Bounds(route)
	if err != nil {
		return fmt.Errorf("reading the subscription's source, tier and scope: %w", err)
	}
	if c.selecting {
		bounds = append(bounds, table.Bound{Field: "event_types or filter", Selector: route.Selector()})
	}
	index := filter.NewIndex()
	for i, bound := range bounds {
		index.Put(int64(i), bound.Selector)
	}
	*c = grantCheck{c.selecting, route, bounds, filter.NewMatcher(index)}
	return nil
}

// refusal says why the envelope must not be sent, or is nil.
func (c *grantCheck) refusal(envelope []byte) error {
	passed, err := c.matcher.Match(envelope)
	if err != nil {
		return err
	}
	for i, bound := range c.bounds {
		if !slices.Contains(passed, int64(i)) {
			return errors.New("it is outside the subscription's " + bound.Field)
		}
	}
	return nil
}
