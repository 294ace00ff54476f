package table

import (
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// Life tells the subscription from an earlier one of its id, and lasts through updates and seeks. Where the first release
// has left out the time of creation, it lasts only until a seek. It is zero until the subscription has started.
func (e Entry) Life() int64 {
	epoch, started := e.Status.Epoch()
	switch {
	case !started || len(e.Unanswered) > 0 && e.Unanswered[0].Deleted:
		return 0
	case e.Status.CreatedAt.UnixMilli() > 0:
		return e.Status.CreatedAt.UnixMilli()
	}
	return -1 - epoch
}

// Troubled reports whether the subscription is rejected or its endpoint fails, also if that has paused it.
func (e Entry) Troubled() bool {
	if !e.Answered() {
		return false
	}
	switch s := &e.Status.Status; s.Status {
	case state.Active:
		return !s.FailingSince.IsZero()
	case state.PendingVerification:
		return s.LastError != ""
	case state.Paused:
		return s.Reason != state.ReasonRequested
	default:
		return s.Status == state.Rejected
	}
}

// HeldSince returns the first failure of a subscription that its failures have paused, or the zero time. The event that
// failed then is still owed, as any change to the record would have ended the pause. Of other paused subscriptions
// that cannot be told, since no event is matched for them.
func (e Entry) HeldSince() time.Time {
	if !e.Troubled() || e.Status.Status.Status != state.Paused || e.Record.Subscription == nil ||
		e.Record.Subscription.OnExhausted == state.DeadLetter {
		return time.Time{}
	}
	return e.Status.FailingSince
}

// Held is a subscription's Life and HeldSince.
type Held struct {
	ID    string
	Life  int64
	Since time.Time
}

// Held returns, in no order, the subscriptions that have a HeldSince. It unpacks none, as a ranking asks after every
// change. The table must keep values.
func (t *Table) Held() []Held {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.AppendSeq(make([]Held, 0, len(t.held)), maps.Values(t.held))
}

func (t *Table) noteTrouble(e *Entry) {
	delete(t.troubled, e.ID)
	delete(t.held, e.ID)
	if !t.keepValues || !e.Troubled() {
		return
	}
	t.troubled[e.ID] = struct{}{}
	if since := e.HeldSince(); !since.IsZero() {
		t.held[e.ID] = Held{e.ID, e.Life(), since}
	}
}

// EachTroubled visits, in no order, the subscriptions that are Troubled. The table must keep values.
func (t *Table) EachTroubled(visit func(Entry)) {
	t.mu.RLock()
	ids := slices.Collect(maps.Keys(t.troubled))
	t.mu.RUnlock()
	for _, id := range ids {
		if e, _ := t.Get(id); e.Troubled() {
			visit(e)
		}
	}
}
