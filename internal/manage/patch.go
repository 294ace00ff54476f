package manage

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

const shortestLeaseSeconds = 300

// patch returns the subscription with a JSON merge patch applied.
//
// A lease counts from the record's time, so any rewrite would renew it. Unless the patch sets
// lease_seconds, the draft therefore gets the time that is left, or the shortest lease allowed.
// An error is a *state.Problem or an ExpiredError.
func (s stored) patch(patch fields, now time.Time) (draft, error) {
	f := s.fields()
	if !patch.names(fieldLease) && !s.expiry().IsZero() {
		left := s.expiry().Sub(now)
		if left <= 0 || s.current().Status == state.Expired {
			return draft{}, ExpiredError{At: s.expiry()}
		}
		f.setNumber(fieldLease, min(max(int(left/time.Second), shortestLeaseSeconds), s.Record.Subscription.LeaseSeconds))
	}
	if err := f.merge(patch); err != nil {
		return draft{}, err
	}
	return f.draft(s.ID)
}

// pausePatch returns the patch that pauses or resumes.
func pausePatch(paused bool) fields {
	return fields{fieldPaused: json.RawMessage(strconv.FormatBool(paused))}
}

// seekPatch returns a patch that moves the position, whatever seeks came before.
func seekPatch(to string) fields {
	seek := fields{}
	seek.setText("to", to)
	patch := fields{fieldSeek: seek.encode()}
	patch.nameSeek()
	return patch
}

// nameSeek gives an id to a patch's seek that has none. Merged without one, it would inherit the id
// of the last seek and move nothing.
func (f fields) nameSeek() {
	if seek, err := parseFields(f[fieldSeek]); err == nil && !seek.has("id") {
		seek.setText("id", rand.Text())
		f[fieldSeek] = seek.encode()
	}
}
