package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

// aliasRoutes are the paths that EEP's earlier clients use.
var aliasRoutes = []route{
	{http.MethodGet, "/eep/subscribe/{id}", withParameters(byID(http.StatusOK, manage.Caller.Show))},
	{http.MethodDelete, "/eep/subscribe/{id}", withParameters(unsubscribe)},
}

func subscribe(ctx context.Context, c call) error {
	subscribed, created, err := c.caller.Subscribe(ctx, c.body)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if created {
		status = http.StatusCreated
		c.w.Header().Set("Location", "/eep/subscriptions/"+subscribed.ID)
	}
	return reply(c.w, status, newSubscribedReply(subscribed, created))
}

type page struct {
	Subscriptions []manage.Row `json:"subscriptions"`
	Count         int          `json:"count"`
	NextCursor    *string      `json:"next_cursor"`
	ActivityOff   string       `json:"activity_off,omitempty"`
}

func list(ctx context.Context, c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	query := c.URL.Query()
	found, err := c.caller.Browse(ctx, manage.BrowseQuery{
		Search: query.Get("search"), Status: state.Phase(query.Get("status")), Owner: query.Get("owner"),
		Sort: manage.Sort(query.Get("sort")), Cursor: query.Get("cursor"), Limit: limit,
	})
	if err != nil {
		return err
	}
	p := page{Subscriptions: []manage.Row{}, Count: len(found.Rows), ActivityOff: found.ActivityOff}
	if found.NextCursor != "" {
		p.NextCursor = &found.NextCursor
	}
	return replyPage(c.w, p, found.Rows)
}

// replyPage writes the views one by one into a page that has none. Encoding them together takes twice their size.
func replyPage(w http.ResponseWriter, empty page, views []manage.Row) error {
	frame, err := json.Marshal(empty)
	if err != nil {
		return err
	}
	inList := bytes.IndexByte(frame, '[') + 1
	w.Header().Set("Content-Type", "application/json")
	// A write fails only when the caller has left, and a view was parsed from JSON.
	_, _ = w.Write(frame[:inList])
	for i := range views {
		if i > 0 {
			_, _ = w.Write([]byte(","))
		}
		text, _ := json.Marshal(&views[i])
		_, _ = w.Write(text)
	}
	_, _ = w.Write(append(frame[inList:], '\n'))
	return nil
}

// byID makes the handler of an operation that takes only the subscription's id.
func byID[T any](status int, operation func(manage.Caller, context.Context, string) (T, error)) handler {
	return func(ctx context.Context, c call) error {
		result, err := operation(c.caller, ctx, c.PathValue("id"))
		if err != nil {
			return err
		}
		return reply(c.w, status, result)
	}
}

func patch(ctx context.Context, c call) error {
	view, err := c.caller.Patch(ctx, c.PathValue("id"), c.body)
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, view)
}

func unsubscribe(ctx context.Context, c call) error {
	if err := c.caller.Delete(ctx, c.PathValue("id")); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func startTest(ctx context.Context, c call) error {
	test, err := c.caller.StartTest(ctx, c.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusAccepted, testReply{Status: "accepted", Test: test})
}
