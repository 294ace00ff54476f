package manage

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/state"
)

// keysPoll and store.KeysFreshFor together stay within the 2 s in which a change of keys takes effect.
const keysPoll = 250 * time.Millisecond

// defaultLimits is for the keys in the topic, other than an admin's.
var defaultLimits = Limits{Subscriptions: 1000, SubscriptionBytes: 4 << 20, CallsPerMinute: 1200, Readers: 20, ReplaysPerHour: 60}

// KeyFields is what a key grants.
type KeyFields = apikey.Fields

// KeyCount is the value of a limit in KeyFields.
type KeyCount = apikey.Count

// Key is a caller's key, from the file or the topic.
type Key struct {
	hash          apikey.Hash
	inFile, short bool
	// record is set for a key in the topic.
	record *apikey.Record
	Grants
}

// IsAdmin is for choosing what to offer. Each operation checks for itself.
func (k *Key) IsAdmin() bool { return k.admin }

// Owner returns whose key it is.
func (k *Key) Owner() string { return k.owner }

// ExpiresAt is zero for a key that does not expire.
func (k *Key) ExpiresAt() time.Time {
	if k.record == nil {
		return time.Time{}
	}
	return k.record.ExpiresAt
}

func grantsOf(f KeyFields, scopeText string, defaults Limits) Grants {
	or := func(named *apikey.Count, otherwise int) int {
		if named != nil {
			return int(*named)
		}
		return otherwise
	}
	return Grants{
		owner: f.Owner, admin: f.Admin, sources: f.Sources, tiers: f.Tiers, scope: scopeText, skipIntent: f.SkipIntent,
		limits: Limits{
			Subscriptions:     or(f.Limits.Subscriptions, defaults.Subscriptions),
			SubscriptionBytes: or(f.Limits.SubscriptionBytes, defaults.SubscriptionBytes),
			CallsPerMinute:    or(f.Limits.CallsPerMinute, defaults.CallsPerMinute),
			Readers:           or(f.Limits.Readers, defaults.Readers),
			ReplaysPerHour:    or(f.Limits.ReplaysPerHour, defaults.ReplaysPerHour),
		},
	}
}

func storedKey(r *apikey.Record) *Key {
	defaults := defaultLimits
	if r.Admin {
		defaults = Limits{}
	}
	return &Key{hash: r.Hash, record: r, Grants: grantsOf(r.Fields, r.ScopeText, defaults)}
}

func unauthorized(detail string) error {
	return &state.Problem{Status: http.StatusUnauthorized, Detail: detail}
}

func unavailable(detail string) error {
	return &state.Problem{Status: http.StatusServiceUnavailable, Detail: detail}
}

// These go to callers who are not known yet, so they name no topic or broker.
var (
	errUnknownKey = unauthorized("send a known key as Authorization: Bearer KEY")
	errKeyChanged = unauthorized("what the key grants has changed: connect again")
	errKeysStale  = unavailable("this processor cannot tell now whether the key has been revoked, as it is not up to date with Kafka: try again")
	errKeysOff    = unavailable("stored API keys are off on this processor: its log tells the operator why")
)

// Keyring knows who may call: the keys of the file, and those of the topic. It is safe for concurrent use.
type Keyring struct {
	service *Service
	file    atomic.Pointer[fileKeys]
}

// A look-up by hash takes a time that tells nothing of any token.
type fileKeys map[apikey.Hash]*Key

// NewKeyring starts with those keys of a file, which may be none.
func NewKeyring(service *Service, file Keys) *Keyring {
	k := &Keyring{service: service}
	k.setFile(file)
	return k
}

func (k *Keyring) setFile(keys Keys) {
	byHash := make(fileKeys, len(keys))
	for i := range keys {
		byHash[keys[i].hash] = &keys[i]
	}
	k.file.Store(&byHash)
}

// Find returns the key of a token. An error is a *state.Problem: a 401, or a 503 if the answer cannot be known.
func (k *Keyring) Find(ctx context.Context, token string) (*Key, error) {
	hash := apikey.HashOf(token)
	if key := (*k.file.Load())[hash]; key != nil {
		return key, nil
	} else if !apikey.IsToken(token) {
		return nil, errUnknownKey
	}
	key, err := k.findStored(hash, nil)
	if err == nil {
		return key, nil
	}
	// Another processor may have made the key a moment ago, or this one may be just behind.
	k.catchUp(ctx)
	return k.findStored(hash, nil)
}

func (k *Keyring) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, store.KeysFreshFor)
	defer cancel()
	_ = k.service.store.SyncKeys(ctx) // findStored says what came of it
}

// findStored returns known, which may be nil, if its record is still the newest.
func (k *Keyring) findStored(hash apikey.Hash, known *Key) (*Key, error) {
	keys := k.service.store.Keys
	switch r, fresh := keys.Get(hash.ID()); {
	case !fresh && keys.Off():
		return nil, errKeysOff
	case !fresh:
		return nil, errKeysStale
	case r == nil || subtle.ConstantTimeCompare([]byte(r.Hash), []byte(hash)) != 1 || k.service.revoked(r):
		return nil, errUnknownKey
	case r.Expired(time.Now()):
		return nil, unauthorized("the key expired at " + r.ExpiresAt.UTC().Format(time.RFC3339) + ": ask for a new one")
	case known != nil && known.record == r:
		return known, nil
	default:
		return storedKey(r), nil
	}
}

// Check returns nil if a key that Find returned still holds, with the same grants. Otherwise its error is
// like Find's. It does not wait, and a session can call it for each request without keeping the token.
func (k *Keyring) Check(key *Key) (err error) {
	now := (*k.file.Load())[key.hash]
	if now == nil && key.inFile {
		return errUnknownKey
	} else if now == nil {
		if now, err = k.findStored(key.hash, key); err != nil {
			return err
		}
	}
	if now != key && !reflect.DeepEqual(now.Grants, key.Grants) {
		return errKeyChanged
	}
	return nil
}

// As returns the operations for a key that Find returned. They write nothing once the key has ended.
func (k *Keyring) As(key *Key) Caller {
	return Caller{Service: k.service, grants: key.Grants, key: key, ring: k}
}

// requireKey fails if the caller's key has ended or changed since the call began. It must follow a call's
// last wait, since locks and turns can take longer than a revocation may.
func (c Caller) requireKey(ctx context.Context) error {
	if c.key == nil {
		return nil
	}
	err := c.ring.Check(c.key)
	if errors.Is(err, errKeysStale) {
		c.ring.catchUp(ctx)
		err = c.ring.Check(c.key)
	}
	if errors.Is(err, errKeyChanged) {
		return unavailable("what the key grants has changed during the call: try again")
	}
	return err
}
