package api

import (
	"bufio"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

var (
	selectingParameters = []string{"subscription_id", "source", "events", "filter", "tier", "subject"}
	readingParameters   = slices.Concat(selectingParameters, []string{"id", "fields", "cursor", "from", "since", "until"})
)

var readingRoutes = []route{
	{http.MethodGet, "/eep/events", withParameters(readEvents, slices.Concat(readingParameters, []string{"limit", "wait", "order"})...)},
	{http.MethodGet, "/eep/stream", withParameters(streamEvents, slices.Concat(readingParameters, []string{"last_event_id"})...)},
	{http.MethodGet, "/eep/event-types", withParameters(listEventTypes, selectingParameters...)},
}

// eventWriters gather small events into large writes. An idle stream holds none.
var eventWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

func takeEventWriter(w http.ResponseWriter) *bufio.Writer {
	buffered := eventWriters.Get().(*bufio.Writer)
	buffered.Reset(w)
	return buffered
}

// returnEventWriter writes what is left, and returns the first error of any write.
func returnEventWriter(buffered *bufio.Writer) error {
	err := buffered.Flush()
	buffered.Reset(nil)
	eventWriters.Put(buffered)
	return err
}

func badParameter(name, detail string) error {
	return &state.Problem{Status: http.StatusBadRequest, Pointer: "/" + name, Detail: detail}
}

func (c call) eventsQuery() (q manage.EventsQuery, err error) {
	get := c.URL.Query().Get
	q = manage.EventsQuery{
		SubscriptionID: get("subscription_id"), Source: get("source"), Types: commaList(get("events")), Filter: json.RawMessage(get("filter")),
		Fields: commaList(get("fields")), Tier: get("tier"), ID: get("id"), Subject: get("subject"),
		Cursor: get("cursor"), From: get("from"), Since: get("since"), Until: get("until"), NewestFirst: get("order") == "desc",
	}
	if order := get("order"); order != "" && order != "asc" && !q.NewestFirst {
		return q, badParameter("order", "must be asc, or desc for the newest first")
	}
	if wait := get("wait"); wait != "" {
		seconds, err := strconv.ParseFloat(strings.TrimSuffix(wait, "s"), 64)
		if err != nil || math.IsNaN(seconds) || seconds < 0 {
			return q, badParameter("wait", "must be a number of seconds from 0 to 60")
		}
		q.Wait = time.Duration(min(seconds, manage.LongestWait.Seconds()) * float64(time.Second))
	}
	if q.Limit, err = c.limit(); err != nil {
		return q, badParameter("limit", "must be a whole number from 1 to "+strconv.Itoa(manage.MostPageEvents))
	}
	return q, nil
}

func commaList(text string) (items []string) {
	if text == "" {
		return nil
	}
	for item := range strings.SplitSeq(text, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

// afterEvents is what a page of events has besides them.
type afterEvents struct {
	Cursor     string          `json:"cursor"`
	NextCursor string          `json:"next_cursor,omitempty"`
	Warnings   []state.Warning `json:"warnings,omitempty"`
}

func readEvents(ctx context.Context, c call) error {
	q, err := c.eventsQuery()
	if err != nil {
		return err
	}
	q.Transient = true
	return c.caller.ReadEvents(ctx, q, func(p manage.Page) error {
		c.writeWithin(replyTimeout)
		return replyEvents(c.w, p)
	})
}

// replyEvents writes each event's own bytes, which an encoder would respell.
func replyEvents(w http.ResponseWriter, p manage.Page) error {
	after := afterEvents{Cursor: p.Cursor, Warnings: p.Warnings}
	if p.More {
		after.NextCursor = p.Cursor
	}
	rest, err := json.Marshal(after)
	if err != nil {
		return err
	}
	const front = `{"events":[`
	rest = slices.Concat([]byte("],"), rest[1:], []byte("\n"))
	size := len(front) + max(len(p.Events)-1, 0) + len(rest)
	for i := range p.Events {
		size += len(p.Events[i].Body)
	}
	w.Header().Set("Content-Type", "application/json")
	// Without it, each write would be a chunk and take three system calls.
	w.Header().Set("Content-Length", strconv.Itoa(size))
	// A write fails only when the caller has left.
	out := takeEventWriter(w)
	_, _ = out.WriteString(front)
	for i := range p.Events {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(p.Events[i].Body)
	}
	_, _ = out.Write(rest)
	_ = returnEventWriter(out)
	return nil
}

type eventTypeList struct {
	Types []manage.EventType `json:"types"`
}

func listEventTypes(ctx context.Context, c call) error {
	q, err := c.eventsQuery()
	if err != nil {
		return err
	}
	types, err := c.caller.EventTypes(ctx, q)
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, eventTypeList{types})
}
