package manage

import (
	"context"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// The Action of a Change. That of a seek is "moved to" and the place.
const (
	actionUnchanged   = "unchanged"
	actionCreated     = "created"
	actionUpdated     = "updated"
	actionResubmitted = "resubmitted"
	actionRenewed     = "renewed"
	actionSealed      = "sealed"
	actionPaused      = "paused"
	actionResumed     = "resumed"
	actionDeleted     = "deleted"
)

// Change is what a plan does to one subscription. A plan is made whole before Commit writes any of it.
type Change struct {
	ID, Action string
	// NewSecret is set if the plan generated the subscription's secret.
	NewSecret string
	// Status is nil while the subscription does not exist. It is as of the plan, and then of AwaitAnswers.
	Status   *state.Status
	Answered bool
	// Warnings is set by PlanApply, for the record that the change leaves stored.
	Warnings []state.Warning

	// draft is nil if there is nothing to write.
	draft *draft
	// replaces is set by PlanApply, if the stored record can be read.
	replaces *state.Subscription
}

// Writes reports whether Commit has a record to write for the change.
func (c Change) Writes() bool { return c.draft != nil }

// PlanPause plans to pause the subscriptions.
func (c Caller) PlanPause(ctx context.Context, ids []string) ([]Change, error) {
	return c.planPatch(ctx, ids, actionPaused, pausePatch(true), func(s stored) bool { return !s.pauseRequested() })
}

// PlanResume plans to resume those of the subscriptions that are paused or failing.
func (c Caller) PlanResume(ctx context.Context, ids []string) ([]Change, error) {
	return c.planPatch(ctx, ids, actionResumed, pausePatch(false), func(s stored) bool {
		// A rejected one is validated again, and an expired one must get its refusal.
		return c.resumable(ctx, s) || s.current().Status == state.Rejected || s.current().Status == state.Expired
	})
}

// PlanSeek plans to move the subscriptions to "now", "earliest" or an RFC 3339 time.
func (c Caller) PlanSeek(ctx context.Context, ids []string, to string) ([]Change, error) {
	return c.planPatch(ctx, ids, "moved to "+to, seekPatch(to), func(stored) bool { return true })
}

// PlanDelete plans to delete the subscriptions.
func (c Caller) PlanDelete(ctx context.Context, ids []string, ignoreMissing bool) ([]Change, error) {
	return c.plan(ctx, asSet(ids), func(change *Change, s stored, missing error) error {
		if missing == nil {
			change.Action, change.draft = actionDeleted, new(deletion(s.ID))
		} else if !ignoreMissing {
			return missing
		}
		return nil
	})
}

func (c Caller) planPatch(ctx context.Context, ids []string, action string, patch fields, needed func(stored) bool) ([]Change, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	if err := c.awaitWritable(ctx); err != nil {
		return nil, err
	}
	return c.plan(ctx, asSet(ids), func(change *Change, s stored, missing error) error {
		if missing != nil || !needed(s) {
			return missing
		}
		d, err := s.patch(patch, time.Now())
		if err != nil {
			return PlanError{s.ID, err}
		}
		change.Action, change.draft = action, &d
		return nil
	})
}

// plan has decide fill in a change for each id. missing is the error for a subscription that does not exist.
func (c Caller) plan(ctx context.Context, ids []string, decide func(change *Change, s stored, missing error) error) ([]Change, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	if err := c.store.SyncTable(ctx); err != nil {
		return nil, err
	}
	changes := make([]Change, len(ids))
	for i, id := range ids {
		s, missing := c.get(id)
		changes[i] = Change{ID: id, Action: actionUnchanged}
		c.noteStatus(&changes[i])
		if err := decide(&changes[i], s, missing); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func (c Caller) noteStatus(change *Change) {
	change.Status, change.Answered = nil, false
	if s, err := c.get(change.ID); err == nil {
		change.Status, change.Answered = new(s.current()), s.Answered()
	}
}

// Commit writes a plan. After an error, some of it may have been written. wait is how long it waits for
// another producer's transaction that keeps the records from being read.
func (c Caller) Commit(ctx context.Context, changes []Change, wait time.Duration) error {
	if err := c.requireAdmin(); err != nil {
		return err
	}
	var drafts []draft
	for _, change := range changes {
		if change.Writes() {
			drafts = append(drafts, *change.draft)
		}
	}
	return c.writeWaiting(ctx, wait, drafts)
}

// AwaitAnswers waits until each subscription is answered and past its challenge, and then updates the
// changes' statuses. It gives up when none has got that far for the length of wait. Its only error is ctx's.
func (c Caller) AwaitAnswers(ctx context.Context, changes []Change, wait time.Duration, settled Progress) error {
	defer func() {
		for i := range changes {
			c.noteStatus(&changes[i])
		}
	}()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for open := slices.Clone(changes); ; {
		changed, before := c.store.Table.Changed(), len(open)
		open = slices.DeleteFunc(open, func(change Change) bool {
			s, err := c.get(change.ID)
			return err != nil || s.Answered() && s.current().Status != state.PendingVerification
		})
		if settled(before - len(open)); len(open) == 0 || wait <= 0 {
			return nil
		} else if len(open) < before {
			timeout.Reset(wait)
		}
		select {
		case <-changed:
		case <-timeout.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
