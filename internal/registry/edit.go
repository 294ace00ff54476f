package registry

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

const shortestLeaseSeconds = 300

// ExpiredError refuses a change that would bring an expired subscription back as a side effect.
type ExpiredError struct{ At time.Time }

func (e ExpiredError) Error() string {
	return fmt.Sprintf("the subscription's lease ended at %s", e.At.Format(time.RFC3339))
}

// Patch returns the subscription with a JSON merge patch applied.
//
// A lease counts from the record's time, so any rewrite would renew it. Unless the patch sets
// lease_seconds, the draft therefore gets the time that is left, or the shortest lease allowed.
// An error is a *state.Problem or an ExpiredError.
func (s Stored) Patch(patch Fields, now time.Time) (Draft, error) {
	f := s.Fields()
	if _, setsLease := patch[FieldLease]; !setsLease && !s.expiry().IsZero() {
		left := s.expiry().Sub(now)
		if left <= 0 || s.Current().Status == state.Expired {
			return Draft{}, ExpiredError{At: s.expiry()}
		}
		f.SetNumber(FieldLease, min(max(int(left/time.Second), shortestLeaseSeconds), s.Record.Subscription.LeaseSeconds))
	}
	if err := f.Merge(patch); err != nil {
		return Draft{}, err
	}
	return f.Draft(s.ID)
}

// PausePatch returns the patch that pauses or resumes.
func PausePatch(paused bool) Fields {
	return Fields{FieldPaused: json.RawMessage(strconv.FormatBool(paused))}
}

// SeekPatch returns a patch that moves the position, whatever seeks came before.
func SeekPatch(to string) Fields {
	seek := Fields{}
	seek.SetText("to", to)
	patch := Fields{FieldSeek: seek.encode()}
	patch.NameSeek()
	return patch
}

// NameSeek gives an id to a patch's seek that has none. Merged without one, it would inherit the id
// of the last seek and move nothing.
func (f Fields) NameSeek() {
	if seek, err := ParseFields(f[FieldSeek]); err == nil && !seek.Has("id") {
		seek.SetText("id", rand.Text())
		f[FieldSeek] = seek.encode()
	}
}

// PauseRequested reports whether the record itself asks for a pause.
func (s Stored) PauseRequested() bool {
	return s.Record.Subscription != nil && s.Record.Subscription.Paused
}
