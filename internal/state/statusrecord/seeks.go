package statusrecord

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
)

// Obeyed reports whether the subscription has been moved for the seek with that id. r may be nil.
func (r *Record) Obeyed(seekID string) bool {
	if r == nil {
		return false
	}
	sum := sha256.Sum256([]byte(r.SubscriptionID + "\x00" + seekID))
	return slices.Contains(r.Tracking.Seeks, base64.RawURLEncoding.EncodeToString(sum[:12]))
}
