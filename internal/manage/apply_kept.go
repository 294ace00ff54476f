package manage

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// This file has the two things that an export says and no record can: keep this secret, and keep this lease.

// keepMark stands in a file for a secret that is to stay as it is stored.
const keepMark = `{"keep":true}`

// secretPlace is a field, or a member of one.
type secretPlace struct{ field, member string }

func (p secretPlace) pointer() string {
	if p.member == "" {
		return jsonscan.Pointer(p.field)
	}
	return jsonscan.Pointer(p.field, p.member)
}

func (f fields) at(p secretPlace) json.RawMessage {
	if p.member == "" {
		return f[p.field]
	}
	return f.object(p.field)[p.member]
}

func (f fields) setAt(p secretPlace, value json.RawMessage) {
	if p.member != "" {
		object := f.object(p.field)
		object[p.member] = value
		value = object.encode()
	}
	f[p.field] = value
}

// secrets lists where the fields have one.
func (f fields) secrets() []secretPlace {
	places := []secretPlace{{fieldSecret, ""}, {fieldPreviousSecret, ""}, {fieldProofs, ""}, {fieldOAuth2, "client_secret"}, {fieldTLS, "key"}}
	for _, name := range slices.Sorted(maps.Keys(f.object(fieldHeaders))) {
		if name != "" {
			places = append(places, secretPlace{fieldHeaders, name})
		}
	}
	return slices.DeleteFunc(places, func(p secretPlace) bool { return jsonscan.IsNull(f.at(p)) })
}

func (f fields) keptSecrets() []secretPlace {
	return slices.DeleteFunc(f.secrets(), func(p secretPlace) bool { return !jsonscan.Same(f.at(p), []byte(keepMark)) })
}

// withoutKept returns a copy that can be checked before the stored secrets are known.
func (f fields) withoutKept() fields {
	rest := maps.Clone(f)
	for _, place := range f.keptSecrets() {
		delete(rest, place.field)
	}
	return rest
}

// fillKept takes the marked secrets from old, which is empty for a new subscription. An error is a *state.Problem.
func (f fields) fillKept(old fields) error {
	tokenOrigin := func(f fields) string { return Origin(f.object(fieldOAuth2).text("token_url")) }
	moved := Origin(f.text(fieldURL)) != Origin(old.text(fieldURL))
	tokenMoved := f.has(fieldOAuth2) && tokenOrigin(f) != tokenOrigin(old)
	for _, place := range f.keptSecrets() {
		switch value := old.at(place); {
		case jsonscan.IsNull(value):
			return table.Invalid(place.pointer(), "is to be kept, but none is stored here: give the value or a ${VARIABLE}, or export with --secrets")
		case place.member != "" && (moved || tokenMoved && place.field != fieldHeaders):
			return table.Invalid(place.pointer(), "is not kept when a URL moves to another host: give the value or a ${VARIABLE}")
		default:
			f.setAt(place, value)
		}
	}
	return nil
}

// takeLeaseEnd removes expires_at, and returns it or the zero time. An error is a *state.Problem.
func (f fields) takeLeaseEnd() (time.Time, error) {
	given := f.has(fieldExpiresAt)
	end, isTime := ParseTime(f.text(fieldExpiresAt))
	delete(f, fieldExpiresAt)
	switch {
	case given && !isTime:
		return end, table.Invalid("/"+fieldExpiresAt, "must be a time with its zone, such as 2026-01-31T12:00:00Z")
	case given && f.leaseSeconds() == 0:
		return end, table.Invalid("/"+fieldExpiresAt, `is the end of a lease: give "lease_seconds" too, or leave it out`)
	}
	return end, nil
}

// leaseSeconds is 0 if there is no valid lease.
func (f fields) leaseSeconds() int {
	var seconds float64
	if f.alone(fieldLease).check() != nil || json.Unmarshal(f[fieldLease], &seconds) != nil {
		return 0
	}
	return int(seconds)
}

// endLeaseAt shortens the lease to what is left of it. No record can be expired from the first, so one whose lease has
// ended is paused, and gets no request in the shortest lease that it must have.
func (f fields) endLeaseAt(end, now time.Time) {
	left := int(end.Sub(now) / time.Second)
	f.setNumber(fieldLease, min(max(left, shortestLeaseSeconds), f.leaseSeconds()))
	if !end.After(now) {
		f[fieldPaused] = json.RawMessage("true")
	}
}

// keepLease is endLeaseAt for a subscription that has a lease, and that an update must not revive.
func (s stored) keepLease(f fields, now time.Time) error {
	if !s.expiry().After(now) || s.current().Status == state.Expired {
		return table.Invalid("/"+fieldExpiresAt, ExpiredError{At: s.expiry()}.Error()+", and a change would renew it: leave this field out to do that")
	}
	f.endLeaseAt(s.expiry(), now)
	return nil
}
