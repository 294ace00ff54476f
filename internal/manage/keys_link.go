package manage

import (
	"context"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/state"
)

// CreateLink stores the key of a portal link. It has the grants of one customer's key, since an owner's keys may
// differ and their union is nobody's choice. It ends after life, or with that key.
func (c Caller) CreateLink(ctx context.Context, id string, life time.Duration) (NewKey, error) {
	if err := c.requireAdmin(); err != nil {
		return NewKey{}, err
	}
	if err := c.syncKeys(ctx); err != nil {
		return NewKey{}, err
	}
	now := time.Now()
	from, _ := c.store.Keys.Get(id)
	switch {
	case from == nil || c.revoked(from):
		return NewKey{}, &state.Problem{Status: http.StatusNotFound, Detail: "there is no such key: it may have been revoked"}
	case from.Admin || from.Unreadable != nil || from.Expired(now):
		return NewKey{}, conflict("a portal link needs a customer's key that is active: create one for the owner first")
	case from.CopiedFrom != "":
		return NewKey{}, conflict("that key is a portal link's: make the link from " + from.CopiedFrom)
	}
	request := KeyRequest{KeyFields: from.Fields, ExpiresAt: now.Add(life), copiedFrom: id}
	if from.Expired(request.ExpiresAt) {
		request.ExpiresAt = from.ExpiresAt
	}
	return c.CreateKey(ctx, request)
}

// revoked also holds for a link whose key is revoked, removed or unreadable. Asking at each use, and not revoking the
// links one by one, also ends a link that was being made during the revocation.
func (s *Service) revoked(r *apikey.Record) bool {
	if r.CopiedFrom == "" {
		return r.Revoked()
	}
	from, _ := s.store.Keys.Get(r.CopiedFrom)
	return r.Revoked() || from == nil || from.Hash == ""
}

// active reports whether the record grants anything now.
func (s *Service) active(r *apikey.Record) bool {
	return r.Hash != "" && !r.Expired(time.Now()) && !s.revoked(r)
}
