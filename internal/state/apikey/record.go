// Package apikey holds what an API key grants, and the form in which the keys topic stores one.
package apikey

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/format"
	"github.com/eep-stream/eep-stream/internal/state/scope"
)

const (
	tokenPrefix = "eepk_"
	idPrefix    = "key_"
	// idDigits of a key's hash are its id. So a key has one place in the topic, and no other record can claim it.
	idDigits = 24
)

var idForm = regexp.MustCompile(fmt.Sprintf("^%s[0-9a-f]{%d}$", idPrefix, idDigits))

// NewToken returns the secret of a new key. With 256 random bits it needs no salt and no slow hash.
func NewToken() string {
	var random [32]byte
	rand.Read(random[:])
	return tokenPrefix + hex.EncodeToString(random[:])
}

// IsToken reports whether the text could have come from NewToken.
func IsToken(text string) bool { return strings.HasPrefix(text, tokenPrefix) }

// IsID reports whether the text has the form of a key's id.
func IsID(text string) bool { return idForm.MatchString(text) }

// Hash is what is kept of a token: its SHA-256, in hex.
type Hash string

func HashOf(token string) Hash {
	sum := sha256.Sum256([]byte(token))
	return Hash(hex.EncodeToString(sum[:]))
}

// ID is the key of the token's record.
func (h Hash) ID() string { return idPrefix + string(h[:idDigits]) }

// Record is a value of the keys topic. It never changes once it is decoded.
type Record struct {
	Version int      `json:"v"`
	Needs   []string `json:"needs,omitempty"`
	// Hash is empty once the key is revoked. The record stays for a while, so that a revocation can be repeated.
	Hash Hash `json:"sha256,omitempty"`
	Fields
	// CopiedFrom is the id of the key that a portal link was made from, and ends with.
	CopiedFrom string    `json:"copied_from,omitempty"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	RevokedAt  time.Time `json:"revoked_at,omitzero"`

	ID        string `json:"-"`
	ScopeText string `json:"-"`
	// Unreadable says why the record grants nothing. Only ID is set beside it.
	Unreadable error `json:"-"`
}

func (r Record) Encode() []byte {
	r.Version = format.Version
	value, _ := json.Marshal(r) // its fields have no fault, and its times are within range
	return value
}

// Decode returns a record even for a value that it cannot use, since that value replaces the one before it.
func Decode(id string, value []byte) *Record {
	r := &Record{ID: id}
	if err := r.decode(value); err != nil {
		return &Record{ID: id, Unreadable: err}
	}
	r.ScopeText = scope.Text(r.Scope)
	return r
}

func (r *Record) decode(value []byte) error {
	// A field of the wrong type leaves the others decoded, and a later version may be its cause.
	malformed := json.Unmarshal(value, r)
	if err := format.Check(r.Version, r.Needs); err != nil {
		return err
	}
	if malformed != nil || r.Version < 1 {
		return errors.New("it is not a key's record")
	}
	if field, fault := r.Fault(); fault != "" {
		return fmt.Errorf("%s: %s", field, fault)
	}
	if r.Revoked() {
		r.Hash = ""
	} else if len(r.Hash) != 2*sha256.Size || r.Hash.ID() != r.ID {
		return errors.New("its sha256 is not that of its id")
	}
	return nil
}

func (r *Record) Revoked() bool { return !r.RevokedAt.IsZero() }

func (r *Record) Expired(now time.Time) bool {
	return !r.ExpiresAt.IsZero() && !now.Before(r.ExpiresAt)
}
