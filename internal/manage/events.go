package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/state"
)

// The bounds of a page of events.
const (
	DefaultPageEvents = 100
	MostPageEvents    = 1000
	MostPageBytes     = 16 << 20
	LongestWait       = time.Minute
)

// longestRead bounds a page without its wait, and the opening of a stream. Only an outage or a long queue reaches it.
const longestRead = 20 * time.Second

// EventsQuery says which events to read, and from where. A problem with it points at the API's parameter, such as /events/0.
type EventsQuery struct {
	// SubscriptionID stands for the next five fields.
	SubscriptionID string
	Source         string
	// Types holds patterns. None is every type.
	Types  []string
	Filter json.RawMessage
	Fields []string
	Tier   string

	ID, Subject string

	// Cursor replaces the end that the reading begins at, so the next call may repeat the other fields.
	Cursor string
	// From is state.Now, state.Earliest or what ParseTime reads. With Since, it only says where to look for that.
	From string
	// Since and Until are ids. The event of Since is left out, and that of Until is not.
	Since, Until string

	// The rest is only for pages. Zero is the default, and more than the most is the most.
	Limit int
	// MaxBytes bounds the bodies of a page, which has its first event whatever the size.
	MaxBytes    int
	Wait        time.Duration
	NewestFirst bool
	// Transient is for a caller who keeps no body beyond the page's use, and needs no Type. That is cheaper.
	Transient bool
}

// Resume makes the query go on after a cursor or, if last is none, after the event of that id.
func (q *EventsQuery) Resume(last string) {
	if history.IsCursor(last) {
		q.Cursor = last
		return
	}
	q.Cursor, q.Since = "", last
	if q.From == state.Now {
		q.From = ""
	}
}

// Event is one that a query selected.
type Event = history.Event

// Page is a run of events, with the cursor that goes on after them.
type Page struct {
	history.Page
	// Warnings name what the query has that is valid, but cannot do what was meant.
	Warnings []state.Warning
}

// Stream gives events as they come, to one goroutine.
type Stream = history.Stream

// GoneError means that the log no longer has the place to go on from.
type GoneError struct {
	Detail string
	// Oldest is the time of the oldest record left, and zero if there is none.
	Oldest time.Time
}

func (e GoneError) Error() string { return e.Detail }

// ReadEvents calls use with one page, which is valid until use returns. With no start it reads from the
// subscription's, or from the oldest record.
func (c Caller) ReadEvents(ctx context.Context, q EventsQuery, use func(Page) error) error {
	return c.read(ctx, q, func(ctx context.Context, r reading) error {
		if q.From == "" && q.Since == "" {
			r.query.From = r.start
		}
		ctx, cancel := context.WithTimeout(ctx, r.query.Wait+longestRead)
		defer cancel()
		return c.history.Read(ctx, r.query, func(p history.Page) error {
			// The wait can take longer than a revocation may.
			if err := c.requireKey(ctx); err != nil {
				return err
			}
			return use(Page{Page: p, Warnings: r.warnings})
		})
	})
}

// FollowEvents fixes where a stream starts, which is now unless q says, and calls follow with it. The context of follow
// ends when the caller may read no longer, and FollowEvents then returns why in place of its error.
func (c Caller) FollowEvents(ctx context.Context, q EventsQuery, follow func(context.Context, *Stream) error) error {
	if q.NewestFirst {
		return invalidRead("/order", "a stream cannot go backwards: read pages for that")
	}
	return c.read(ctx, q, func(ctx context.Context, r reading) error {
		// An id in Until is of an event that exists, so there is nothing between now and it.
		if q.From == "" && q.Since == "" {
			if r.query.From = r.start; q.Until == "" {
				r.query.From = history.Start{Now: true}
			}
		}
		opening, cancel := context.WithTimeout(ctx, longestRead)
		stream, err := c.history.Open(opening, r.query)
		cancel()
		if err != nil {
			return err
		}
		defer stream.Close()
		return follow(ctx, stream)
	})
}

// read gives work a query within the caller's grants.
func (c Caller) read(ctx context.Context, q EventsQuery, work func(context.Context, reading) error) error {
	r, err := c.planReading(ctx, q)
	if err != nil {
		return err
	}
	return explainRead(c.asReader(ctx, r, work))
}

// asReader is the only way to the history, so that every reading counts against the caller's limits and ends with its key.
func (c Caller) asReader(ctx context.Context, r reading, work func(context.Context, reading) error) error {
	r.query.Owner, r.query.Paced = c.grants.owner, c.grants.limits.CallsPerMinute > 0
	leave, err := c.beginReader()
	if err != nil {
		return err
	}
	defer leave()
	if c.endTurn != nil {
		c.endTurn()
	}
	return c.whileAllowed(ctx, r.saved, func(ctx context.Context) error { return r.run(ctx, work) })
}

func invalidRead(pointer, detail string) error {
	return &state.Problem{Status: http.StatusBadRequest, Pointer: pointer, Detail: detail}
}

func explainRead(err error) error {
	gone, isGone := errors.AsType[history.GoneError](err)
	switch {
	case errors.Is(err, history.ErrBadCursor):
		return invalidRead("/cursor", "is damaged, or is of another deployment or feed: pass it exactly as it was given, or start again with from")
	case errors.Is(err, history.ErrSearchTimeout):
		return unavailable("the search for the event's id ran out of time: add from, with a time shortly before the event, or use a cursor")
	case !isGone:
		return err
	}
	cause, fix := "retention has removed the records at the cursor, or their topic was truncated or made again", "start again with from=earliest"
	if gone.ID != "" {
		cause, fix = fmt.Sprintf("the log has no event with the id %.100q that this caller may see", gone.ID), "check the id, or start with from"
		if _, isTime := ParseTime(gone.ID); isTime {
			fix = "since and until take an event's id, and from takes a time"
		}
	}
	left := "the log is empty"
	if !gone.Oldest.IsZero() {
		left = "the oldest record left is of " + gone.Oldest.UTC().Format(time.RFC3339)
	}
	return GoneError{Detail: fmt.Sprintf("%s (%s): %s", cause, left, fix), Oldest: gone.Oldest.UTC()}
}

// span returns the part of the query that says where and how much to read.
func (q EventsQuery) span() (history.Query, error) {
	span := history.Query{
		Cursor: q.Cursor, Since: q.Since, Until: q.Until, NewestFirst: q.NewestFirst, Transient: q.Transient, Wait: min(q.Wait, LongestWait),
		Limit: min(cmp.Or(q.Limit, DefaultPageEvents), MostPageEvents), MaxBytes: min(cmp.Or(q.MaxBytes, MostPageBytes), MostPageBytes),
	}
	at, isTime := ParseTime(q.From)
	span.From = history.Start{Now: q.From == state.Now, Time: at}
	switch now := span.From.Now; {
	case q.From != "" && q.From != state.Earliest && !now && !isTime:
		return span, invalidRead("/from", `must be "now", "earliest" or a time with its zone, such as 2026-01-31T12:00:00Z (in a URL, write + as %2B)`)
	case q.Limit < 0 || q.MaxBytes < 0:
		return span, invalidRead("/limit", fmt.Sprintf("must be a whole number from 1 to %d", MostPageEvents))
	case q.Wait < 0:
		return span, invalidRead("/wait", "must be from 0 to 60 seconds")
	case q.NewestFirst && q.Wait > 0:
		return span, invalidRead("/wait", "waits for new events, and a reading with the newest first goes away from them: leave one of the two out")
	case now && q.NewestFirst:
		return span, invalidRead("/from", "is where a reading with the newest first ends, so now leaves nothing to read: leave it out, or give a time")
	case now && q.Cursor == "" && (q.Since != "" || q.Until != ""):
		return span, invalidRead("/from", "says where to look for the event of since or until, which is before now: leave it out, or give a time")
	}
	return span, nil
}
