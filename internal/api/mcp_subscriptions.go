package api

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

const (
	usualToolSubscriptions = 20
	mostToolSubscriptions  = 100
	// listedPartBytes bounds each part of a selection in a list.
	listedPartBytes = 512
)

// toolStatus is what a caller does not know of a subscription that it has just written.
type toolStatus struct {
	ID        string          `json:"subscription_id"`
	Status    string          `json:"status"`
	ExpiresAt time.Time       `json:"expires_at,omitzero"`
	Error     string          `json:"error,omitempty"`
	Warnings  []state.Warning `json:"warnings,omitempty"`
	Secret    string          `json:"delivery_secret,omitempty"`
	// Renewed means that subscribe found one that asks for the same.
	Renewed bool `json:"renewed,omitempty"`
}

func toolStatusOf(v manage.View) toolStatus {
	s := toolStatus{
		ID: v.ID, Status: manage.StatusWords(v.Status, true), ExpiresAt: v.ExpiresAt.Truncate(time.Second), Error: v.LastError, Warnings: v.Warnings,
	}
	if v.Error != nil {
		s.Error = v.Error.Error()
	}
	return s
}

func subscribeTool(ctx context.Context, caller manage.Caller, a *toolArguments) (string, error) {
	if url := a.raw("delivery_url"); a.raw("delivery_method") == nil && (url == nil || string(url) == `""`) {
		delete(a.values, "delivery_url")
		a.values["delivery_method"] = json.RawMessage(`"` + state.MethodSSE + `"`)
	}
	subscribed, created, err := caller.Subscribe(ctx, a.object())
	if err != nil {
		return "", err
	}
	status := toolStatusOf(subscribed.View)
	status.Secret, status.Renewed = subscribed.Secret, !created
	return toolJSON(status)
}

func updateSubscriptionTool(ctx context.Context, caller manage.Caller, a *toolArguments) (string, error) {
	id := a.text("subscription_id")
	if delete(a.values, "subscription_id"); a.err != nil {
		return "", a.err
	}
	view, err := caller.Patch(ctx, id, a.object())
	if err != nil {
		return "", err
	}
	return toolJSON(toolStatusOf(view))
}

func unsubscribeTool(ctx context.Context, caller manage.Caller, a *toolArguments) (string, error) {
	id := a.text("subscription_id")
	if a.err != nil {
		return "", a.err
	}
	if err := caller.Delete(ctx, id); err != nil {
		return "", err
	}
	return toolJSON(toolStatus{ID: id, Status: "deleted"})
}

type toolSubscriptions struct {
	Subscriptions []toolSubscription `json:"subscriptions"`
	NextCursor    string             `json:"next_cursor,omitempty"`
}

type toolSubscription struct {
	toolStatus
	EventTypes  json.RawMessage `json:"event_types,omitempty"`
	Source      string          `json:"source_did,omitempty"`
	Tier        string          `json:"tier,omitempty"`
	Feed        string          `json:"feed,omitempty"`
	Filter      json.RawMessage `json:"filter,omitempty"`
	Fields      json.RawMessage `json:"fields,omitempty"`
	Template    json.RawMessage `json:"template,omitempty"`
	DeliveryURL string          `json:"delivery_url,omitempty"`
}

func listSubscriptionsTool(ctx context.Context, caller manage.Caller, a *toolArguments) (string, error) {
	id := a.text("subscription_id")
	q := manage.ListQuery{After: a.text("cursor"), Limit: a.number("limit", 1, usualToolSubscriptions, mostToolSubscriptions)}
	if a.err != nil {
		return "", a.err
	}
	if id != "" {
		view, err := caller.Show(ctx, id)
		if err != nil {
			return "", err
		}
		return toolJSON(view)
	}
	views, more, err := caller.List(ctx, q)
	if err != nil {
		return "", err
	}
	list := toolSubscriptions{Subscriptions: make([]toolSubscription, len(views))}
	for i, v := range views {
		list.Subscriptions[i] = toolSubscriptionOf(v)
	}
	if more {
		list.NextCursor = views[len(views)-1].ID
	}
	return toolJSON(list)
}

func toolSubscriptionOf(v manage.View) toolSubscription {
	brief := toolSubscription{toolStatus: toolStatusOf(v)}
	if s := v.Subscription; s != nil {
		brief.Source, brief.Tier, brief.Feed, brief.DeliveryURL = clip(s.SourceDID), s.Tier, s.Feed, clip(s.DeliveryURL)
		brief.EventTypes, brief.Filter = listedPart(s.EventTypes), listedPart(s.Filter)
		brief.Fields, brief.Template = listedPart(s.Fields), listedPart(s.Template)
	}
	return brief
}

// listedPart returns a part's JSON, a note in place of a long one, or nil if it is not set.
func listedPart[T any](part T) json.RawMessage {
	switch text, _ := toolJSON(part); { // it was parsed from JSON
	case text == "null":
		return nil
	case len(text) > listedPartBytes:
		return fmt.Appendf(nil, `"(%d bytes: give subscription_id to see it)"`, len(text))
	default:
		return json.RawMessage(text)
	}
}
