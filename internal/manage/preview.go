package manage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/state/warning"
	"github.com/eep-stream/eep-stream/state"
)

// A preview is asked for as someone types, so it reads and returns little.
const (
	previewEvents    = 500
	previewReadBytes = 4 << 20
	previewExamples  = 4
	previewBodyBytes = 64 << 10
)

// Preview is what a subscription would make of the newest events that the caller may see.
type Preview struct {
	Read, Matched int
	// Matches and Misses are a few of each. Misses that only the filter stopped come first.
	Matches, Misses []PreviewedEvent
	Warnings        []state.Warning
}

// PreviewedEvent is one example of a Preview.
type PreviewedEvent struct {
	ID, Type string
	Time     time.Time
	// Why is set for a miss.
	Why string
	// Body is a match after fields or template, or nil if that is too large to show.
	Body []byte
}

// Preview tries a subscription on recent events, and writes nothing. The body is as for Subscribe, but needs only the fields
// that select and shape. With an id, it stands for an edit of that subscription, whose owner and scope it then has.
func (c Caller) Preview(ctx context.Context, id string, body []byte) (p Preview, err error) {
	if err := c.pace(ctx, writeWeight*len(body)); err != nil {
		return p, err
	}
	s, err := c.previewed(ctx, id, body)
	if err != nil {
		return p, err
	}
	var compiled history.Query
	if err := c.compileSaved(s, &compiled); err != nil {
		if fault, is := errors.AsType[*filter.Error](err); is {
			err = invalidRead(fault.Pointer, fault.Detail)
		}
		return p, err
	}
	recent := history.Query{Wanted: compiled.Granted, Notices: compiled.Notices, NewestFirst: true, Limit: previewEvents, MaxBytes: previewReadBytes}
	err = c.asReader(ctx, reading{query: recent}, func(ctx context.Context, r reading) error {
		ctx, cancel := context.WithTimeout(ctx, longestRead)
		defer cancel()
		return c.history.Read(ctx, r.query, func(page history.Page) error {
			p = previewOf(page.Events, compiled.Wanted.Selector, compiled.Shape)
			return c.requireKey(ctx)
		})
	})
	if err != nil {
		return Preview{}, explainRead(err)
	}
	for _, w := range warning.Of(s, nil) {
		// The scope is only an admin's to fix.
		if c.grants.admin || !strings.HasPrefix(w.Pointer, "/scope") {
			p.Warnings = append(p.Warnings, w)
		}
	}
	return p, nil
}

// previewed returns the subscription to try, if the caller may receive what it would.
func (c Caller) previewed(ctx context.Context, id string, body []byte) (*state.Subscription, error) {
	f, err := c.askedFields(body)
	if err != nil {
		return nil, err
	}
	if id != "" {
		ctx, cancel := context.WithTimeout(ctx, CallTimeout)
		defer cancel()
		before, err := c.find(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := c.mayChange(before.reach()); err != nil {
			return nil, err
		}
		f.setText(fieldOwner, before.owner())
		if kept := before.reach().scope; kept != "" && !f.names(fieldScope) {
			f[fieldScope] = json.RawMessage(kept)
		}
	}
	if f.method() != state.MethodSSE {
		least, _ := parseFields([]byte(leastSubscription))
		f.keep(least, "delivery_url", fieldSecret)
	}
	d, err := f.draft("preview")
	if err != nil {
		return nil, err
	}
	return d.subscription, c.mayReceive(reachOf(d.subscription, scope.Text(d.subscription.Scope)))
}

// previewOf keeps none of the events' bytes.
func previewOf(events []Event, selector *filter.Selector, shaped *shape.Shape) Preview {
	p := Preview{Read: len(events)}
	var shaper shape.Shaper
	var near, far []PreviewedEvent
	told := map[string]bool{}
	for _, e := range events {
		matched, why, err := selector.Explain(e.Body)
		example := PreviewedEvent{ID: e.ID, Type: e.Type, Time: e.Time, Why: why}
		switch {
		case err != nil || told[why]:
		case matched:
			if p.Matched++; p.Matched > previewExamples {
				continue
			}
			if body, err := shaper.Apply(shaped, e.Body, previewBodyBytes); err == nil && len(body) <= previewBodyBytes {
				example.Body = bytes.Clone(body)
			}
			p.Matches = append(p.Matches, example)
		case strings.HasPrefix(why, "filter"):
			near, told[why] = append(near, example), true
		default:
			far, told[why] = append(far, example), true
		}
	}
	p.Misses = slices.Concat(near, far)
	p.Misses = p.Misses[:min(len(p.Misses), previewExamples)]
	return p
}

// WouldRenew returns the id of the subscription that Subscribe would renew for this body, or "" if it would create one.
// It refuses what Subscribe would refuse at once, and writes nothing.
func (c Caller) WouldRenew(ctx context.Context, body []byte) (string, error) {
	if err := c.pace(ctx, writeWeight*len(body)); err != nil {
		return "", err
	}
	f, err := c.askedFields(body)
	if err != nil {
		return "", err
	}
	if f.lacksSecret() {
		f.setText(fieldSecret, state.NewSecret())
	}
	fresh, err := f.draft("preview")
	if err != nil {
		return "", err
	}
	if err := c.admit(fresh.subscription, nil); err != nil {
		return "", err
	}
	alike, err := c.alikeOrRoom(ctx, fresh, table.DigestRequest(fresh.subscription))
	if err != nil || len(alike) == 0 {
		return "", err
	}
	return alike[0].ID, nil
}
