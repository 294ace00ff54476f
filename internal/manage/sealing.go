package manage

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/state"
)

const resealsAtOnce = 64

// ErrNoSealKeys refuses to reseal without keys.
var ErrNoSealKeys = errors.New("there are no keys to seal with")

// SealedError refuses what needs the secrets of a record that the keys at hand do not open.
type SealedError struct {
	ID string
	// Cause says what is wrong with the seal, and the fix.
	Cause string
}

func (e SealedError) Error() string { return "the seal of subscription " + e.ID + " " + e.Cause }

// requireOpened returns a SealedError if the record's secrets cannot be read.
func (s stored) requireOpened() error {
	if s.Record.Seal != seal.Unopened {
		return nil
	}
	cause := "cannot be opened: give --seal-keys the file that it was sealed with"
	if p := s.Record.Problem; p != nil && p.Pointer == "/"+seal.Field {
		cause = p.Detail
	}
	return SealedError{s.ID, cause}
}

// storedForm returns what is written for a draft. One made from an unopened record has its seal already.
func (s *Service) storedForm(d draft) []byte {
	if d.value == nil || d.inClear || d.isSaved() || len(s.store.SealKeys) == 0 {
		return d.value
	}
	return s.store.SealKeys.Seal(d.id, d.value)
}

// whyNotRewritten says why the record cannot be written again as it is without changing its status, or is empty.
func (s stored) whyNotRewritten() string {
	if sealed, is := errors.AsType[SealedError](s.requireOpened()); is {
		return "its seal " + sealed.Cause
	}
	switch status := s.current(); {
	case status.Status == state.Rejected:
		return "it is rejected: fix it and apply it, or delete it"
	case status.Status == state.Expired || !s.expiry().IsZero() && !s.expiry().After(time.Now()):
		return "a write would renew its lease, which has ended: apply it, or delete it"
	case status.Status == state.Paused && !s.pauseRequested():
		return "a write would resume it: resume it, or delete it"
	}
	return ""
}

// Resealed is what Reseal did.
type Resealed struct {
	Written   int `json:"written"`
	Unchanged int `json:"unchanged"`
	// PassedOver is in the order of the ids.
	PassedOver []PassedOver `json:"passed_over"`
}

// PassedOver is a subscription that is left as it was stored.
type PassedOver struct {
	ID     string `json:"subscription_id"`
	Reason string `json:"reason"`
}

func (p PassedOver) Error() string { return p.Reason }

// Reseal writes every subscription under the first key or, with inClear, without a seal. It takes each one's
// lock, as customers go on changing theirs. After an error it is safe to call again.
func (c Caller) Reseal(ctx context.Context, inClear bool, done Progress) (Resealed, error) {
	if err := c.requireAdmin(); err != nil {
		return Resealed{}, err
	}
	if len(c.store.SealKeys) == 0 {
		return Resealed{}, ErrNoSealKeys
	}
	wanted := seal.Current
	if inClear {
		wanted = seal.Clear
	}
	result := Resealed{PassedOver: []PassedOver{}}
	due, err := c.findAll(ctx, func(s stored) bool {
		// A saved selection has nothing to seal.
		done := s.Record.Seal == wanted || s.Record.Seal == seal.Clear && s.isSaved()
		if done {
			result.Unchanged++
		}
		return !done
	})
	if err != nil {
		return Resealed{}, err
	}
	outcomes := make([]error, len(due))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(resealsAtOnce)
	for i, s := range due {
		group.Go(func() error {
			defer done(1)
			_, outcomes[i] = c.writeLocked(ctx, s.ID, func(_ context.Context, s stored) (draft, error) { return s.rewritten(inClear) })
			if _, passedOver := errors.AsType[PassedOver](outcomes[i]); passedOver || isNotFound(outcomes[i]) {
				return nil
			}
			return outcomes[i]
		})
	}
	err = group.Wait()
	for _, outcome := range outcomes {
		if passedOver, is := errors.AsType[PassedOver](outcome); is {
			result.PassedOver = append(result.PassedOver, passedOver)
		} else if outcome == nil {
			result.Written++
		}
	}
	return result, err
}

// rewritten returns the record as it is, with what is left of its lease. An error is a PassedOver.
func (s stored) rewritten(inClear bool) (draft, error) {
	if reason := s.whyNotRewritten(); reason != "" {
		return draft{}, PassedOver{s.ID, reason}
	}
	d, err := s.patch(fields{}, time.Now())
	if err != nil {
		return draft{}, PassedOver{s.ID, err.Error()}
	}
	d.inClear = inClear
	return d, nil
}
