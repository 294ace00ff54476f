package history

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// A long search tells its progress this often.
const searchStep = time.Second

// Finding is what a search came to.
type Finding struct {
	// Events are in the order in which they were found.
	Events []Event
	// Invalid is the first record found that has the id but is no event, if the selection asks for those.
	Invalid *Event
	// From and To are about the times between which all was searched. From is zero if the log is empty.
	From, To time.Time
	// Complete means that nothing was left to search.
	Complete bool
	// Searched and Total count records.
	Searched, Total int64
}

// Find looks for up to Limit events, for about that long: newest first, or onwards from a time in From. It calls progress,
// which may be nil, while it goes on. Of the query's positions it takes only From.
func (l *Log) Find(ctx context.Context, q Query, searchFor time.Duration, progress func(Finding)) (found Finding, err error) {
	f, began := l.feedOf(q), time.Now()
	q.NewestFirst, q.MaxBytes = q.From.Time.IsZero(), cmp.Or(q.MaxBytes, defaultPageBytes)
	part, err := f.begin(ctx, Query{From: Start{Time: q.From.Time}}, true)
	if err != nil {
		return found, err
	}
	oldest, err := f.oldest(ctx, part.layout)
	if err != nil {
		return found, err
	}
	share := f.shares.memoryFor(q.Owner)
	defer share.release()
	found.From, found.To, found.Total = began, began, part.records()
	if !q.NewestFirst {
		found.From = latest(oldest, q.From.Time)
		found.To = found.From
	}
	for left := max(q.Limit, 1); ; {
		q.Limit = left
		r, err := f.scan(ctx, q, part, share, time.Now().Add(min(searchStep, searchFor-time.Since(began))))
		if err != nil {
			return found, err
		}
		for _, c := range r.events {
			if c.Fault == nil {
				found.Events, left, q.MaxBytes = append(found.Events, c.Event), left-1, q.MaxBytes-len(c.Body)
			} else if q.Wanted.Invalid {
				found.Invalid, q.Wanted.Invalid = &c.Event, false
			}
		}
		if q.NewestFirst {
			part.high, found.From = r.reached, cmp.Or(r.reachedTime, found.From)
		} else {
			part.low, found.To = r.reached, cmp.Or(r.reachedTime, found.To)
		}
		found.Searched, found.Complete = found.Total-part.records(), !r.more
		if found.Complete && q.NewestFirst {
			found.From = oldest
		} else if found.Complete {
			found.To = began
		}
		if found.Complete || left == 0 || q.MaxBytes <= 0 || time.Since(began) >= searchFor {
			return found, nil
		}
		if progress != nil {
			progress(found)
		}
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// claimsID reports whether a record that is no event has that id where an event would, as far as one can tell.
func claimsID(r *event.Record, id string) bool {
	for _, h := range r.Headers {
		if string(h.Value) == id && (strings.EqualFold(h.Key, "ce_id") || strings.EqualFold(h.Key, "ce-id")) {
			return true
		}
	}
	const space = " \t\r\n"
	quoted := jsonscan.AppendQuoted(nil, []byte(id))
	for rest := r.Value; ; {
		before, after, found := bytes.Cut(rest, quoted)
		if !found {
			return false
		}
		if name, named := bytes.CutSuffix(bytes.TrimRight(before, space), []byte(":")); named && bytes.HasSuffix(bytes.TrimRight(name, space), []byte(`"id"`)) {
			return true
		}
		rest = after
	}
}
