// Package seal encrypts the fields of a subscription record that hold credentials.
//
// A seal is "v1.", the id of its key, a dot, and in base64 a nonce and those fields as a JSON object under
// XChaCha20-Poly1305. The subscription's id is its additional data, so it opens under no other id.
package seal

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	// KeyBytes is the length of a key.
	KeyBytes = chacha20poly1305.KeySize
	// Field is the record's field that holds the seal.
	Field = "sealed"

	version = "v1."
)

// fields lists what a seal holds. Headers go in with their names, which a writer of the topic could otherwise change.
var fields = []string{"delivery_url", "delivery_secret", "previous_delivery_secret", "headers", "oauth2", "tls"}

// Covers reports whether a field of that name belongs in the seal.
func Covers(name string) bool { return slices.Contains(fields, name) }

// Keys seals with the first, and opens with any. With none it opens nothing. It is safe for concurrent use.
type Keys []key

type key struct {
	// prefix is how its seals begin.
	prefix []byte
	aead   cipher.AEAD
}

// NewKeys takes keys of KeyBytes each.
func NewKeys(secrets [][]byte) (Keys, error) {
	var keys Keys
	for i, secret := range secrets {
		aead, err := chacha20poly1305.NewX(secret)
		if err != nil {
			return nil, fmt.Errorf("seal key %d: %w", i+1, err)
		}
		id := sha256.Sum256(append([]byte("eep-stream seal key id\x00"), secret...))
		keys = append(keys, key{prefix: []byte(version + hex.EncodeToString(id[:4]) + "."), aead: aead})
	}
	return keys, nil
}

// Seal returns the record, a valid JSON object, with its credentials under the first key.
// One without any, or with a seal, is returned as it is.
func (keys Keys) Seal(id string, record []byte) []byte {
	var hidden, rest []byte
	for m := range jsonscan.Members(record) {
		// A record with the field twice would be malformed, so a null one is left out.
		switch name := string(m.Name); {
		case Covers(name):
			hidden = appendMember(hidden, record[m.Start:m.End])
		case name != Field:
			rest = appendMember(rest, record[m.Start:m.End])
		case !jsonscan.IsNull(m.Value):
			return record
		}
	}
	if len(keys) == 0 || hidden == nil {
		return record
	}
	k := keys[0]
	nonce := make([]byte, k.aead.NonceSize())
	_, _ = rand.Read(nonce) // documented never to fail
	box := k.aead.Seal(nonce, nonce, append(hidden, '}'), []byte(id))
	rest = append(appendMember(rest, []byte(`"`+Field+`":"`)), k.prefix...)
	return append(base64.RawURLEncoding.AppendEncode(rest, box), `"}`...)
}

// appendMember adds to an object that has not been closed, or opens one.
func appendMember(object, member []byte) []byte {
	if len(object) == 0 {
		return append(append(object, '{'), member...)
	}
	return append(append(object, ','), member...)
}

// Form says how a record is stored.
type Form uint8

// The forms of a record.
const (
	Clear Form = iota
	// Current is sealed under the first key, and Earlier under another.
	Current
	Earlier
	// Unopened has a seal that these keys do not open.
	Unopened
)

// Customers read these in a status too, so they say who has the flag.
var (
	errNoKeys   = errors.New("cannot be opened without keys: the service's operator must give --seal-keys the file that it was sealed with")
	errOtherKey = errors.New("was sealed with a key that is not in --seal-keys: the service's operator must add that key to the file")
	errDamaged  = errors.New("is damaged, or is another subscription's: write the subscription again with its URL and secrets")
	errVersion  = errors.New("was not written by this release of eep-stream: upgrade, or write the subscription again")
)

// Open returns the record with its credentials in the clear. The error is about the field Field, and safe to log.
// A record that is malformed, or has credentials beside its seal, is returned as it is for the parser to refuse.
func (keys Keys) Open(id string, record []byte) ([]byte, Form, error) {
	object := jsonscan.Trim(record)
	at, found := findSeal(object)
	if !found {
		return record, Clear, nil
	}
	hidden, form, err := keys.decrypt(id, jsonscan.Text(at.Value))
	if err != nil {
		return record, Unopened, err
	}
	return slices.Concat(object[:at.Start], hidden[1:len(hidden)-1], object[at.End:]), form, nil
}

func findSeal(record []byte) (at jsonscan.Member, found bool) {
	// The name may be spelt with escapes, which no record that we write has.
	if !bytes.Contains(record, []byte(`"`+Field+`"`)) || record[0] != '{' || jsonscan.Check(record) != nil {
		return at, false
	}
	for m := range jsonscan.Members(record) {
		switch {
		case Covers(string(m.Name)), string(m.Name) == Field && (found || !jsonscan.IsString(m.Value)):
			return at, false
		case string(m.Name) == Field:
			at, found = m, true
		}
	}
	return at, found
}

func (keys Keys) decrypt(id string, text []byte) ([]byte, Form, error) {
	fault := errOtherKey
	switch {
	case !bytes.HasPrefix(text, []byte(version)):
		fault = errVersion
	case len(keys) == 0:
		fault = errNoKeys
	}
	for i, k := range keys {
		encoded, ours := bytes.CutPrefix(text, k.prefix)
		if !ours {
			continue
		}
		fault = errDamaged
		box, err := base64.RawURLEncoding.AppendDecode(nil, encoded)
		if err != nil || len(box) < k.aead.NonceSize() {
			continue
		}
		nonce, sealed := box[:k.aead.NonceSize()], box[k.aead.NonceSize():]
		hidden, err := k.aead.Open(sealed[:0], nonce, sealed, []byte(id))
		switch {
		case err != nil || len(hidden) <= len("{}"):
		case i == 0:
			return hidden, Current, nil
		default:
			return hidden, Earlier, nil
		}
	}
	return nil, Unopened, fault
}
