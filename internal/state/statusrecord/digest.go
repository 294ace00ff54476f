package statusrecord

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
)

// Digest stands in for a subscription's text that may hold a secret. Statuses store it, so it never changes.
func Digest(id, text string) string {
	sum := sha256.Sum256([]byte(id + "\x00" + text))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// Obeyed reports whether the subscription has been moved for the seek with that id. r may be nil.
func (r *Record) Obeyed(seekID string) bool {
	return r != nil && slices.Contains(r.Tracking.Seeks, Digest(r.SubscriptionID, seekID))
}

// Verifies reports whether the subscription's deliveries may go to the URL.
func (t Tracking) Verifies(id, url string) bool { return t.Verified == Digest(id, url) }
