package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

// A reply goes into a model's context, so these are far below the routes' bounds.
const (
	usualToolEvents = 20
	usualToolBytes  = 32 << 10
	mostToolBytes   = 1 << 20
	// largeEventBytes is the mean size from which a reply suggests fields.
	largeEventBytes = 2 << 10
	toolSampleBytes = 8 << 10
	toolTypesBytes  = 16 << 10
	// With more types than this, the samples would be too short to show a path.
	mostSampledTypes = 8
)

func selectionIn(a *toolArguments) manage.EventsQuery {
	return manage.EventsQuery{
		SubscriptionID: a.text("subscription_id"), Types: a.texts("event_types"), Source: a.text("source_did"), Tier: a.text("tier"),
		Filter: a.raw("filter"), Fields: a.texts("fields"), ID: a.text("id"), Subject: a.text("subject"),
	}
}

// argumentPointer renames the two query parameters for which every tool has the name of a subscription's field.
func argumentPointer(pointer string) string {
	if rest, is := strings.CutPrefix(pointer, "/events"); is {
		return "/event_types" + rest
	} else if pointer == "/source" {
		return "/source_did"
	}
	return pointer
}

func asArgument(err error) error {
	p, is := errors.AsType[*state.Problem](err)
	if !is {
		return err
	}
	renamed := *p
	renamed.Pointer = argumentPointer(p.Pointer)
	return &renamed
}

type toolPage struct {
	Events   []json.RawMessage `json:"events"`
	Cursor   string            `json:"cursor"`
	More     bool              `json:"more"`
	Warnings []state.Warning   `json:"warnings,omitempty"`
	Hint     string            `json:"hint,omitempty"`
}

func readEventsTool(ctx context.Context, caller manage.Caller, a *toolArguments) (text string, err error) {
	q := selectionIn(a)
	q.Cursor, q.From, q.Since, q.Until = a.text("cursor"), a.text("from"), a.text("since"), a.text("until")
	q.Limit = a.number("limit", 1, usualToolEvents, manage.MostPageEvents)
	q.MaxBytes = a.number("max_bytes", 1, usualToolBytes, mostToolBytes)
	q.Wait = time.Duration(a.number("wait", 0, 0, int(manage.LongestWait/time.Second))) * time.Second
	order := a.text("order")
	if q.NewestFirst = order == "desc"; !q.NewestFirst && order != "" && order != "asc" {
		a.fail("order", `"asc" or "desc"`)
	}
	if a.err != nil {
		return "", a.err
	}
	// Package manage refuses this too, but by the names of the query parameters.
	if q.SubscriptionID != "" && (len(q.Types) > 0 || q.Source != "" || q.Filter != nil || len(q.Fields) > 0 || q.Tier != "") {
		return "", badArgument("subscription_id", "selects and shapes as the subscription does: leave out event_types, source_did, filter, fields and tier")
	}
	err = caller.ReadEvents(ctx, q, func(p manage.Page) (err error) {
		text, err = toolJSON(toolPageOf(p, q))
		return err
	})
	return text, asArgument(err)
}

// omittedEvent stands in the place of one that is over max_bytes, so that the reader learns of it and can go on.
type omittedEvent struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	Bytes int    `json:"omitted_bytes"`
}

func toolPageOf(p manage.Page, q manage.EventsQuery) toolPage {
	page := toolPage{Events: []json.RawMessage{}, Cursor: p.Cursor, More: p.More}
	for _, w := range p.Warnings {
		page.Warnings = append(page.Warnings, state.Warning{Pointer: argumentPointer(w.Pointer), Detail: w.Detail})
	}
	size, fewer := 0, "with fewer fields"
	if q.SubscriptionID != "" {
		fewer = "after setting fewer fields with update_subscription"
	}
	for _, e := range p.Events {
		body := e.Body
		if size += len(body); len(body) > q.MaxBytes {
			body, _ = json.Marshal(omittedEvent{clip(e.ID), clip(e.Type), len(body)}) // strings and a number always encode
			page.Hint = fmt.Sprintf("The event with omitted_bytes is over max_bytes (%d), and the cursor is past it. "+
				"To get it, repeat this call with a larger max_bytes, or %s.", q.MaxBytes, fewer)
		}
		page.Events = append(page.Events, body)
	}
	if n := len(p.Events); page.Hint == "" && size > n*largeEventBytes && len(q.Fields) == 0 {
		where := "Give fields"
		if q.SubscriptionID != "" {
			where = "Set fields with update_subscription"
		}
		page.Hint = fmt.Sprintf("These events average %d bytes. %s, to get only the paths that you need.", size/n, where)
	}
	return page
}

// clip bounds an attribute, which may be what makes an event large.
func clip(text string) string {
	const most = 256
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

type toolTypes struct {
	Types []toolType `json:"types"`
	Hint  string     `json:"hint,omitempty"`
}

type toolType struct {
	Type   string          `json:"type"`
	Count  int             `json:"count"`
	Sample json.RawMessage `json:"sample,omitempty"`
}

func listEventTypesTool(ctx context.Context, caller manage.Caller, a *toolArguments) (string, error) {
	q := selectionIn(a)
	if q.MaxBytes = toolSampleBytes; a.err != nil {
		return "", a.err
	}
	types, err := caller.EventTypes(ctx, q)
	if err != nil {
		return "", asArgument(err)
	}
	return toolJSON(toolTypesOf(types))
}

func toolTypesOf(types []manage.EventType) toolTypes {
	list := toolTypes{Types: []toolType{}}
	if len(types) == 0 {
		list.Hint = `No recent event that your key may see is of these types. read_events with "from":"now" and wait gets new ones.`
	}
	size := 0
	for i, t := range types {
		entry := toolType{Type: clip(t.Type), Count: t.Count}
		if size += len(entry.Type) + len(`{"type":"","count":100},`); size > toolTypesBytes {
			list.Hint = fmt.Sprintf("%d rarer types are left out. Narrow event_types to see them, or to one type for a sample.", len(types)-i)
			break
		}
		if len(types) > mostSampledTypes {
			list.Hint = "Call again with one type in event_types for a sample."
		} else if entry.Sample = t.Sample; t.Shortened {
			list.Hint = "Samples are shortened: long strings and arrays are cut, and deep ones may look empty. " +
				`To see a part whole, call read_events with the type, that path in fields, "order":"desc" and "limit":1.`
		}
		list.Types = append(list.Types, entry)
	}
	return list
}
