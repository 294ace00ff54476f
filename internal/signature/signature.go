// Package signature computes webhook signatures, for the sender and for receivers alike.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"hash"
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

// Signer signs one request after another, under several keys at once.
type Signer struct {
	macs    []hash.Hash
	scratch []byte
}

// NewSigner returns a Signer on which Start must be called first.
func NewSigner(keys [][]byte) *Signer {
	s := &Signer{macs: make([]hash.Hash, len(keys)), scratch: make([]byte, 0, 2*sha256.Size)}
	for i, key := range keys {
		s.macs[i] = hmac.New(sha256.New, key)
	}
	return s
}

// New starts the signatures of one request.
func New(keys [][]byte, id, timestamp string) *Signer {
	s := NewSigner(keys)
	s.Start(id, []byte(timestamp))
	return s
}

// Start begins a request.
func (s *Signer) Start(id string, timestamp []byte) {
	prefix := append(append(append(append(s.scratch, id...), '.'), timestamp...), '.')
	for _, mac := range s.macs {
		mac.Reset()
		mac.Write(prefix)
	}
}

// Add signs the next part of the body.
func (s *Signer) Add(part []byte) {
	for _, mac := range s.macs {
		mac.Write(part)
	}
}

// AppendHeader appends the value of webhook-signature.
func (s *Signer) AppendHeader(header []byte) []byte {
	for i, mac := range s.macs {
		if i > 0 {
			header = append(header, ' ')
		}
		header = base64.StdEncoding.AppendEncode(append(header, "v1,"...), mac.Sum(s.scratch))
	}
	return header
}

// Header returns the value of webhook-signature.
func (s *Signer) Header() string { return string(s.AppendHeader(nil)) }
