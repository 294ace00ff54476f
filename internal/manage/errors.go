package manage

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// NotFoundError is also the answer for another owner's subscription.
type NotFoundError struct{ ID string }

func (e NotFoundError) Error() string { return fmt.Sprintf("there is no subscription %q", e.ID) }

func isNotFound(err error) bool {
	_, is := errors.AsType[NotFoundError](err)
	return is
}

// ExpiredError refuses a change that would bring an expired subscription back as a side effect.
type ExpiredError struct{ At time.Time }

func (e ExpiredError) Error() string {
	return fmt.Sprintf("the subscription's lease ended at %s", e.At.Format(time.RFC3339))
}

// PlanError says which of several subscriptions could not be changed.
type PlanError struct {
	ID  string
	Err error
}

func (e PlanError) Error() string { return "subscription " + e.ID + ": " + e.Err.Error() }
func (e PlanError) Unwrap() error { return e.Err }

// EventError says which of several events cannot be published.
type EventError struct {
	Index  int
	Detail string
}

func (e EventError) Error() string { return fmt.Sprintf("event %d: %s", e.Index+1, e.Detail) }

func forbidden(pointer, detail string) error {
	return &state.Problem{Status: http.StatusForbidden, Pointer: pointer, Detail: detail}
}

func conflict(detail string) error {
	return &state.Problem{Status: http.StatusConflict, Detail: detail}
}
