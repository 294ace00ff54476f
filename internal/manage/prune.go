package manage

import (
	"context"
	"errors"
)

// PlanPrune plans to delete the owner's subscriptions that are not declared, in the order of their ids.
func (c Caller) PlanPrune(ctx context.Context, owner string, declarations []Declaration) ([]Change, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	// Either is more likely an unset variable or a wrong path than a wish.
	if owner == "" || len(declarations) == 0 {
		return nil, errors.New("pruning needs an owner, and at least one subscription to keep")
	}
	declared := make(map[string]bool, len(declarations))
	for _, d := range declarations {
		declared[d.ID] = true
	}
	others, err := c.findAll(ctx, func(s stored) bool { return s.owner() == owner && !declared[s.ID] })
	changes := make([]Change, len(others))
	for i, s := range others {
		changes[i] = Change{ID: s.ID, Action: actionDeleted, draft: new(deletion(s.ID))}
	}
	return changes, err
}
