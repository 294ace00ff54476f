package table

import (
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// row is how the table stores an Entry. That of a subscription at rest is packed into fewer bytes and
// objects, and is made again for whoever asks.
type row struct {
	id    string
	route *Route
	// open is nil while the row is packed.
	open *Entry

	record *packedRecord
	// status is shared with other rows. It lacks the fields below, and those that the route and the record have.
	status    *statusrecord.Record
	expiresAt time.Time
	// createdAt is in Unix milliseconds. It is zero unless that is exact.
	createdAt int64
	// verified is zero unless the status has a digest of just this length.
	verified [16]byte
}

// recordsOwner stands in a shared status for the owner that the record has. No decoded text is equal to it.
const recordsOwner = "\xff"

// atRest reports whether the registrar is done with the entry. Until then it tells records apart by their address.
func (e *Entry) atRest() bool {
	if e.route == nil || e.route.Provisional() || !e.Record.Valid() || e.Record.saved() || e.Status.Revision != e.Record.Offset {
		return false
	}
	phase := e.Status.Status.Status
	return (phase == state.Active || phase == state.Paused || phase == state.Expired) &&
		len(e.Unanswered) == 0 && e.Status.SubscriptionID == e.ID && slices.Equal(e.Status.Warnings, e.Record.Warnings)
}

// store puts a changed entry back into its row.
func (t *Table) store(r *row, e *Entry) {
	*r = row{id: r.id, route: e.route}
	if !e.atRest() {
		r.open = e
		return
	}
	rest := *e.Status
	r.record, r.expiresAt = e.Record.packed, rest.ExpiresAt
	if digest := rest.Tracking.Verified; len(digest) == len(r.verified) && digest[0] != 0 {
		copy(r.verified[:], digest)
		rest.Tracking.Verified = ""
	}
	if rest.Owner == r.record.text(ownerText) {
		rest.Owner = recordsOwner
	}
	if milli := rest.CreatedAt.UnixMilli(); milli > 0 && rest.CreatedAt.Equal(time.UnixMilli(milli)) {
		r.createdAt, rest.CreatedAt = milli, time.Time{}
	}
	rest.SubscriptionID, rest.Revision, rest.ExpiresAt = "", 0, time.Time{}
	rest.Tracking.Start, rest.Tracking.Epoch = nil, nil
	kind := statusKind{phase: rest.Status.Status, reason: rest.Reason, failures: rest.FailureCount, seeks: len(rest.Tracking.Seeks), owner: rest.Owner}
	kind.warned = rest.Warnings != nil
	if rest.Tracking.Told != nil {
		kind.told, kind.tells = *rest.Tracking.Told, true
	}
	r.status = t.sharedStatuses.share(kind, rest)
}

type statusKind struct {
	phase           state.Phase
	reason          state.PauseReason
	failures, seeks int
	owner           string
	told            statusrecord.Told
	tells, warned   bool
}

func (r *row) entry() *Entry {
	if r.open != nil {
		return r.open
	}
	whole := new(struct {
		entry        Entry
		record       Record
		subscription state.Subscription
		status       statusrecord.Record
		epoch        int64
	})
	p, s := r.record, &whole.status
	p.unpack(r.id, &whole.subscription)
	whole.record = Record{Offset: p.offset, Time: p.time, Value: p.value, Seal: p.seal, Scope: p.text(scopeText), Subscription: &whole.subscription, packed: p}
	*s, whole.epoch = *r.status, r.route.Epoch
	whole.record.Warnings = s.Warnings // they were equal, or the row would be open
	s.SubscriptionID, s.Revision, s.ExpiresAt = r.id, p.offset, r.expiresAt
	s.Tracking.Start, s.Tracking.Epoch = r.route.Start, &whole.epoch
	if s.Owner == recordsOwner {
		s.Owner = whole.subscription.Owner
	}
	if r.createdAt != 0 {
		s.CreatedAt = time.UnixMilli(r.createdAt).UTC()
	}
	if r.verified[0] != 0 {
		s.Tracking.Verified = string(r.verified[:])
	}
	whole.entry = Entry{ID: r.id, Record: &whole.record, Status: s, route: r.route}
	return &whole.entry
}

// exists is false for a key that is only remembered as deleted.
func (r *row) exists() bool { return r.open == nil || r.open.Record != nil || r.open.Status != nil }

// answersLater reports whether the status answers a record after the one at the offset.
func (r *row) answersLater(offset int64) bool {
	if r.open == nil {
		return offset < r.record.offset
	}
	return r.open.Status != nil && offset < r.open.Status.Revision
}
