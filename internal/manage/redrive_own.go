package manage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/state"
)

// MostRedriven bounds the letters of one call of RedriveLetters.
const MostRedriven = 1000

// RedriveQuery selects a subscription's letters. A zero field selects all.
type RedriveQuery struct {
	// Offsets must not be empty unless it is nil, so that choosing none cannot send all.
	Offsets    []int64
	Unresolved bool
	// Cursor is the NextCursor of the call before.
	Cursor string
	// Wait is how long to wait for the results. What is not sent by then is still sent.
	Wait time.Duration
}

// Redriven says which letters are being sent again.
type Redriven struct {
	SubscriptionID string  `json:"subscription_id"`
	Accepted       []int64 `json:"accepted"`
	// NotFound has the offsets asked for that hold no selected letter which the caller may redrive.
	NotFound []int64 `json:"not_found"`
	// NextCursor is set if there may be more, for another call with the same query.
	NextCursor string `json:"next_cursor,omitempty"`

	// The rest is what had become of them when the wait ended. Any other is still to be sent, unless Stopped says why not.
	Delivered int              `json:"-"`
	Failed    []RedriveFailure `json:"-"`
	Stopped   string           `json:"-"`
}

// RedriveLetters has letters that DeadLetters would list sent again, oldest first and without retries.
func (c Caller) RedriveLetters(ctx context.Context, id string, q RedriveQuery) (Redriven, error) {
	if q.Offsets != nil && (len(q.Offsets) == 0 || len(q.Offsets) > MostRedriven || slices.Min(q.Offsets) < 0) {
		return Redriven{}, invalidRead("/offsets", fmt.Sprintf("must have 1 to %d offsets from the list of dead letters, or be left out for all", MostRedriven))
	}
	chosen, err := c.chooseLetters(ctx, id, q)
	if err != nil {
		return Redriven{}, err
	}
	var requests []request.Request
	for some := range slices.Chunk(chosen.places, request.MaxLetters) {
		requests = append(requests, request.NewRedrive(id, some))
	}
	asked, err := c.askAndAwait(ctx, requests, q.Wait)
	if err != nil {
		return Redriven{}, err
	}
	if asked < len(requests) {
		first := requests[asked].Letters[0]
		chosen.next = &letterCursor{first.Partition, first.Offset}
	}
	done := Redriven{SubscriptionID: id, Accepted: []int64{}, NotFound: []int64{}}
	for _, r := range requests[:asked] {
		done.add(r)
		if done.Stopped == "" {
			done.Stopped = c.whyStopped(r)
		}
	}
	if chosen.next != nil {
		done.NextCursor = chosen.next.text(lettersFrom)
	}
	for _, offset := range slices.Compact(slices.Sorted(slices.Values(q.Offsets))) {
		if !chosen.found[offset] && offset >= chosen.first.offset && (chosen.next == nil || offset < chosen.next.offset) {
			done.NotFound = append(done.NotFound, offset)
		}
	}
	return done, nil
}

func (d *Redriven) add(r request.Request) {
	for i, l := range r.Letters {
		switch d.Accepted = append(d.Accepted, l.Offset); {
		case i >= len(r.Results):
		case r.Results[i].Delivered:
			d.Delivered++
		default:
			d.Failed = append(d.Failed, RedriveFailure{Offset: l.Offset, Result: r.Results[i].Summary})
		}
	}
}

// chosenLetters are those from first up to next, which is nil at the topic's end.
type chosenLetters struct {
	places []request.Place
	// found also has the offsets that were asked for and repeat a chosen letter's event.
	found map[int64]bool
	first letterCursor
	next  *letterCursor
}

func (c Caller) chooseLetters(ctx context.Context, id string, q RedriveQuery) (chosen chosenLetters, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	if chosen.first, err = parseLetterCursor(q.Cursor, lettersFrom, letterCursor{}); err != nil {
		return chosen, err
	}
	s, err := c.findSending(ctx, id)
	if err != nil {
		return chosen, err
	}
	f := LetterFilter{Subscription: id, Offsets: q.Offsets, Unresolved: q.Unresolved}
	if f.Since, err = c.createdAt(ctx, s); err != nil {
		return chosen, err
	}
	chosen.found = make(map[int64]bool)
	seen := make(map[request.Delivery]bool)
	choose := func(l Letter, shown DeadLetter) error {
		if !shown.Redrivable {
			return nil
		}
		if len(chosen.places) == MostRedriven {
			return errEnoughLetters
		}
		if d := l.delivery(); !seen[d] {
			seen[d], chosen.places = true, append(chosen.places, request.Place{Partition: l.Partition, Offset: l.Offset})
		}
		if q.Offsets != nil {
			chosen.found[l.Offset] = true
		}
		return nil
	}
	err = c.searchLetters(ctx, f, func(search *letterSearch) error {
		for _, part := range search.parts {
			if part.partition < chosen.first.partition {
				continue
			} else if part.partition == chosen.first.partition {
				part.from = max(part.from, chosen.first.offset)
			}
			if next, err := search.scan(ctx, part, true, choose); errors.Is(err, errEnoughLetters) {
				chosen.next = &letterCursor{part.partition, next}
				break
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	return chosen, err
}

// findSending returns a subscription to which the caller may have something sent again. It lets an update
// that is not answered yet pass, as the processor waits for that.
func (c Caller) findSending(ctx context.Context, id string) (stored, error) {
	s, err := c.findGranted(ctx, id)
	if err == nil {
		err = s.requireWebhook()
	}
	if err != nil {
		return stored{}, err
	}
	switch phase := s.current().Status; {
	case phase == state.Paused:
		return stored{}, conflict("the subscription is paused, and must be active: resume it first")
	case phase == state.Rejected, s.Answered() && phase != state.Active:
		return stored{}, conflict(fmt.Sprintf("the subscription is %s, and must be active: its status says why", phase))
	}
	return s, c.pace(ctx, len(s.Record.Value))
}
