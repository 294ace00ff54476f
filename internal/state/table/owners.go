package table

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// RequestDigest is equal for subscriptions of one owner that ask for the same events at the same URL.
type RequestDigest [16]byte

// DigestRequest also names a lock, so every release must compute the same. Leaving out a new field
// only makes more subscriptions share a digest.
func DigestRequest(s *state.Subscription) RequestDigest {
	selected, _ := json.Marshal(s.Filter) // it was parsed from JSON
	types := slices.Compact(slices.Sorted(slices.Values(s.EventTypes)))
	digest := sha256.Sum256(fmt.Appendf(selected, "%q %q %q %q", s.Owner, s.DeliveryURL, s.SourceDID, types))
	return RequestDigest(digest[:len(RequestDigest{})])
}

// Holdings is what one owner has in the table.
type Holdings struct{ Subscriptions, Bytes int }

// owners lists the subscriptions by owner and by request, so that a call costs what its owner has and
// not what all have. Only a table that keeps values fills it.
type owners struct {
	listings  map[string]*listing
	byOwner   map[string]holdings
	byRequest map[RequestDigest][]*listing
}

type holdings struct {
	listings []*listing
	bytes    int
}

// listing is one subscription in both lists. It knows its places there, so that taking it out needs no search.
type listing struct {
	id, owner                     string
	request                       RequestDigest
	bytes, byOwnerAt, byRequestAt int32
}

// listingOf takes a subscription with all its fields, or nil for a malformed record.
func listingOf(id string, s *state.Subscription, value []byte) *listing {
	l := &listing{id: id, bytes: int32(len(value))}
	if s != nil {
		l.owner, l.request = s.Owner, DigestRequest(s)
	} else if object := jsonscan.Trim(value); jsonscan.Check(object) == nil && object[0] == '{' {
		for m := range jsonscan.Members(object) {
			if string(m.Name) == "owner" && jsonscan.IsString(m.Value) {
				l.owner = string(jsonscan.Text(m.Value))
			}
		}
	}
	return l
}

// replace takes the id's listing out, and puts l in unless it is nil.
func (o *owners) replace(id string, l *listing) {
	if old := o.listings[id]; old != nil {
		o.remove(old)
	}
	if l == nil {
		return
	}
	if o.listings == nil {
		*o = owners{make(map[string]*listing), make(map[string]holdings), make(map[RequestDigest][]*listing)}
	}
	h, alike := o.byOwner[l.owner], o.byRequest[l.request]
	if len(h.listings) > 0 {
		l.owner = h.listings[0].owner // one copy of the text
	}
	l.byOwnerAt, l.byRequestAt = int32(len(h.listings)), int32(len(alike))
	o.listings[id], o.byRequest[l.request] = l, append(alike, l)
	o.byOwner[l.owner] = holdings{append(h.listings, l), h.bytes + int(l.bytes)}
}

func (o *owners) remove(l *listing) {
	delete(o.listings, l.id)
	h, alike := o.byOwner[l.owner], o.byRequest[l.request]
	h.listings[len(h.listings)-1].byOwnerAt, alike[len(alike)-1].byRequestAt = l.byOwnerAt, l.byRequestAt
	if o.byOwner[l.owner] = (holdings{overwrittenByLast(h.listings, l.byOwnerAt), h.bytes - int(l.bytes)}); len(h.listings) == 1 {
		delete(o.byOwner, l.owner)
	}
	if o.byRequest[l.request] = overwrittenByLast(alike, l.byRequestAt); len(alike) == 1 {
		delete(o.byRequest, l.request)
	}
}

func overwrittenByLast(list []*listing, at int32) []*listing {
	last := len(list) - 1
	list[at], list[last] = list[last], nil
	return list[:last]
}

// HoldingsOf counts the owner's records, malformed ones too, and their bytes in the clear.
func (t *Table) HoldingsOf(owner string) Holdings {
	t.mu.RLock()
	defer t.mu.RUnlock()
	h := t.owners.byOwner[owner]
	return Holdings{Subscriptions: len(h.listings), Bytes: h.bytes}
}

// EachOwnedBy visits, in no order, the subscriptions that the owner had when it was called. One may have
// changed since, so the caller must still check the owner.
func (t *Table) EachOwnedBy(owner string, visit func(Entry)) {
	t.eachListed(func() []*listing { return t.owners.byOwner[owner].listings }, visit)
}

// EachWithRequest is EachOwnedBy for the subscriptions that had that digest.
func (t *Table) EachWithRequest(digest RequestDigest, visit func(Entry)) {
	t.eachListed(func() []*listing { return t.owners.byRequest[digest] }, visit)
}

func (t *Table) eachListed(list func() []*listing, visit func(Entry)) {
	t.mu.RLock()
	listed := slices.Clone(list())
	t.mu.RUnlock()
	for _, l := range listed {
		if e, found := t.Get(l.id); found {
			visit(e)
		}
	}
}
