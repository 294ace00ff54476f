// Package signature computes webhook signatures, for the sender and for receivers alike.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"slices"
	"strings"
)

// Prefix starts a secret that Standard Webhooks libraries decode from base64.
const Prefix = "whsec_"

// Decode returns the key that Standard Webhooks libraries make of secret. It is false for a secret
// without Prefix, or without base64 after it.
func Decode(secret string) ([]byte, bool) {
	encoded, found := strings.CutPrefix(secret, Prefix)
	// The decoder would skip line breaks, which other languages' do not.
	if !found || strings.ContainsAny(encoded, "\r\n") {
		return nil, false
	}
	encoding := base64.RawStdEncoding
	if strings.HasSuffix(encoded, "=") {
		encoding = base64.StdEncoding
	}
	key, err := encoding.DecodeString(encoded)
	return key, err == nil && len(key) > 0
}

// Keys returns the keys that secrets sign with: each one's own bytes, as EEP's verifiers expect, and
// then its decoded form if it has one. An empty secret gives none.
func Keys(secrets ...string) [][]byte {
	var keys [][]byte
	for _, secret := range secrets {
		if secret != "" {
			keys = append(keys, []byte(secret))
		}
		if key, ok := Decode(secret); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// macs is the HMACs of one message under one or more keys.
type macs interface {
	reset()
	add(part []byte)
	appendSums(sums []byte) []byte
}

type single struct{ mac hash.Hash }

func (s single) reset()                        { s.mac.Reset() }
func (s single) add(part []byte)               { s.mac.Write(part) }
func (s single) appendSums(sums []byte) []byte { return s.mac.Sum(sums) }

// Signer signs one request after another, under several keys at once.
type Signer struct {
	macs    []macs
	scratch [4 * sha256.Size]byte
}

// NewSigner returns a Signer for many requests, each of which begins with Start.
func NewSigner(keys [][]byte) *Signer {
	s := &Signer{}
	for ; len(keys) >= 2; keys = keys[2:] {
		both := newPair(keys[0], keys[1])
		if both == nil {
			break
		}
		s.macs = append(s.macs, both)
	}
	s.addSingles(keys)
	return s
}

// New starts the signatures of one request, with the standard library alone.
func New(keys [][]byte, id, timestamp string) *Signer {
	s := &Signer{}
	s.addSingles(keys)
	s.Start(id, []byte(timestamp))
	return s
}

func (s *Signer) addSingles(keys [][]byte) {
	for _, key := range keys {
		s.macs = append(s.macs, single{hmac.New(sha256.New, key)})
	}
}

// Start begins a request.
func (s *Signer) Start(id string, timestamp []byte) {
	prefix := append(append(append(append(s.scratch[:0], id...), '.'), timestamp...), '.')
	for _, m := range s.macs {
		m.reset()
		m.add(prefix)
	}
}

// Add signs the next part of the body.
func (s *Signer) Add(part []byte) {
	// Hashing cannot be interrupted, and a long part would hold up the garbage collector and all with it.
	for piece := range slices.Chunk(part, 64<<10) {
		for _, m := range s.macs {
			m.add(piece)
		}
	}
}

// AppendHeader appends the value of webhook-signature.
func (s *Signer) AppendHeader(header []byte) []byte {
	sums := s.scratch[:0]
	for _, m := range s.macs {
		sums = m.appendSums(sums)
	}
	for at := 0; at < len(sums); at += sha256.Size {
		if at > 0 {
			header = append(header, ' ')
		}
		header = base64.StdEncoding.AppendEncode(append(header, "v1,"...), sums[at:at+sha256.Size])
	}
	return header
}

// Header returns the value of webhook-signature.
func (s *Signer) Header() string { return string(s.AppendHeader(nil)) }
