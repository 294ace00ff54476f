package manage

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// LongestKeyLife is the most that a key with an expiry can be given.
	LongestKeyLife = 100 * 365 * 24 * time.Hour
	// The record of a key that has ended is kept this long. Each new key then removes some, so that
	// short-lived keys do not pile up.
	endedKeysKeptFor = 7 * 24 * time.Hour
	endedKeysAtOnce  = 100
)

// KeyRequest asks for a new key.
type KeyRequest struct {
	KeyFields
	// ExpiresAt is zero for a key that does not expire.
	ExpiresAt  time.Time
	copiedFrom string
}

// NewKey is the only value that holds a stored key's token.
type NewKey struct {
	KeyView
	Token string `json:"key"`
	// Unscoped counts the owner's subscriptions that lack the key's scope.
	Unscoped int `json:"subscriptions_without_scope,omitempty"`
}

func invalidKey(pointer, detail string) error {
	return &state.Problem{Status: http.StatusBadRequest, Title: "invalid key", Pointer: pointer, Detail: detail}
}

// Check returns a *state.Problem for a request that CreateKey would refuse.
func (r KeyRequest) Check() error {
	if field, fault := r.Fault(); fault != "" {
		return invalidKey(field, fault)
	}
	if !r.Admin && len(r.Sources) == 0 && (r.Scope == nil || r.Sources != nil) {
		return invalidKey("/sources", `the key could receive nothing: give it a "scope", some "sources" or "admin"`)
	}
	return nil
}

type keyBody struct {
	apikey.Fields
	ExpiresIn *apikey.Count `json:"expires_in"`
}

// CreateKeyFrom is CreateKey for a JSON object with a key's fields and expires_in.
func (c Caller) CreateKeyFrom(ctx context.Context, body []byte) (NewKey, error) {
	if err := c.requireAdmin(); err != nil {
		return NewKey{}, err
	}
	request, err := parseKeyRequest(body, time.Now())
	if err != nil {
		return NewKey{}, err
	}
	return c.CreateKey(ctx, request)
}

func parseKeyRequest(body []byte, now time.Time) (KeyRequest, error) {
	f, err := parseFields(body)
	if problem, is := errors.AsType[*state.Problem](err); is {
		return KeyRequest{}, invalidKey(problem.Pointer, problem.Detail)
	}
	if _, given := f["key"]; given {
		return KeyRequest{}, invalidKey("/key", "is generated, and is in the reply: leave it out")
	}
	var decoded keyBody
	documents, err := userfile.Parse("body.json", f.encode())
	if err == nil {
		decoded, err = userfile.Decode[keyBody](documents[0])
	}
	if fault, is := errors.AsType[*userfile.Error](err); is {
		return KeyRequest{}, invalidKey(fault.Pointer, fault.Cause)
	} else if err != nil {
		return KeyRequest{}, invalidKey("", err.Error())
	}
	if (writtenScope{f["scope"]}).blank() && !decoded.Admin {
		return KeyRequest{}, invalidKey("/scope", blankScope)
	}
	request := KeyRequest{KeyFields: decoded.Fields}
	if seconds := decoded.ExpiresIn; seconds != nil {
		if *seconds < 1 || int64(*seconds) > int64(LongestKeyLife/time.Second) {
			return KeyRequest{}, invalidKey("/expires_in", "must be from 1 second to 100 years: leave it out for a key that does not expire")
		}
		request.ExpiresAt = now.Add(time.Duration(*seconds) * time.Second)
	}
	return request, nil
}

// CreateKey stores a new key. One with a scope and no sources has every source.
func (c Caller) CreateKey(ctx context.Context, request KeyRequest) (NewKey, error) {
	if err := cmp.Or(c.requireAdmin(), request.Check()); err != nil {
		return NewKey{}, err
	}
	if request.Scope != nil && request.Sources == nil {
		request.Sources = []string{"*"}
	}
	if err := c.syncKeys(ctx); err != nil {
		return NewKey{}, err
	}
	created := NewKey{Token: apikey.NewToken()}
	if request.Scope != nil {
		if err := c.store.SyncTable(ctx); err != nil {
			return NewKey{}, err
		}
		owned := ownedScope{request.Owner, scope.Text(request.Scope)}
		created.Unscoped = c.countWithout(owned)[owned]
	}
	now, hash := time.Now(), apikey.HashOf(created.Token)
	r := apikey.Record{
		ID: hash.ID(), Hash: hash, Fields: request.KeyFields, CopiedFrom: request.copiedFrom,
		CreatedAt: now.UTC().Truncate(time.Millisecond), ExpiresAt: request.ExpiresAt.UTC().Truncate(time.Millisecond),
	}
	if err := c.writeKeys(ctx, append(c.endedKeys(now), kgo.Record{Key: []byte(r.ID), Value: r.Encode()})...); err != nil {
		return NewKey{}, err
	}
	created.KeyView = viewOfKey(&r, now)
	c.log.Info("created an API key", "key_id", r.ID, "owner", r.Owner, "admin", r.Admin, "by", c.grants.owner)
	return created, nil
}

// endedKeys returns tombstones for some of the keys that ended long ago.
func (s *Service) endedKeys(now time.Time) (tombstones []kgo.Record) {
	longAgo := now.Add(-endedKeysKeptFor)
	for _, r := range s.store.Keys.All() {
		if len(tombstones) < endedKeysAtOnce && (r.Expired(longAgo) || r.Revoked() && r.RevokedAt.Before(longAgo)) {
			tombstones = append(tombstones, kgo.Record{Key: []byte(r.ID)})
		}
	}
	return tombstones
}
