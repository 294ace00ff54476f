package statusrecord

import (
	"crypto/sha256"
	"encoding/base64"
)

// Verifies reports whether Verified is the digest that the registrar makes of the subscription's URL.
func (t Tracking) Verifies(id, url string) bool {
	sum := sha256.Sum256([]byte(id + "\x00" + url))
	return t.Verified == base64.RawURLEncoding.EncodeToString(sum[:12])
}
