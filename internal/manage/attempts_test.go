package manage

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
)

func TestEachAttemptVisitsWhatWouldBeHeld(t *testing.T) {
	r, _ := onEmptyTopics(t, 1)
	logAttempts(t, r, slices.Repeat([]string{"a", "b", "a"}, 2*firstWindow))
	for _, q := range []AttemptsQuery{{Limit: mostHeld, SearchFor: time.Hour}, {Limit: mostHeld + 1, SearchFor: time.Hour}, {Limit: 700, SearchFor: time.Hour}, {Limit: 5000, SearchFor: time.Hour}, {Limit: 5000, SearchFor: 0}} {
		var got []int
		searchedBackTo, err := r.EachAttempt(t.Context(), "a", q, func(a deliverylog.Attempt) error {
			got = append(got, a.Attempt)
			return nil
		})
		held, heldErr := r.attemptsSince(t.Context(), "a", time.Time{}, q.Limit, q.SearchFor)
		same := slices.EqualFunc(got, held.Attempts, func(n int, a deliverylog.Attempt) bool { return n == a.Attempt })
		if err := errors.Join(err, heldErr); err != nil || !same || len(got) == 0 || !searchedBackTo.Equal(held.SearchedBackTo) {
			t.Errorf("%+v: %d attempts back to %v, want %d back to %v: %v", q, len(got), searchedBackTo, len(held.Attempts), held.SearchedBackTo, err)
		}
	}
	if _, err := r.EachAttempt(t.Context(), "unknown", AttemptsQuery{Limit: 5000, SearchFor: time.Hour}, nil); !isNotFound(err) {
		t.Errorf("for an unknown id: %v", err)
	}
}
