package manage

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// withAnswers returns an admin on topics where every record is answered as active, or as paused if it asks for that.
func withAnswers(t *testing.T) Caller {
	t.Helper()
	admin, _ := onEmptyTopics(t, 1)
	wantSuccess(t, "loading", admin.Load(t.Context()))
	answerAll(t, admin)
	return admin
}

func answerAll(t *testing.T, admin Caller) {
	var registrar sync.WaitGroup
	t.Cleanup(registrar.Wait)
	registrar.Go(func() {
		answered := map[string]int64{}
		for ctx := t.Context(); ctx.Err() == nil; {
			changed := admin.store.Table.Changed()
			admin.store.Table.Each(func(e table.Entry) {
				if e.Record == nil || answered[e.ID] > e.Record.Offset {
					return
				}
				answered[e.ID] = e.Record.Offset + 1
				status := stored{table.Entry{ID: e.ID, Record: e.Record}}.current()
				if status.Status == state.PendingVerification {
					status.Status = state.Active
				}
				_ = putStatus(ctx, admin, status) // it fails when the test ends
			})
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
}

func putStatus(ctx context.Context, admin Caller, status state.Status) error {
	status.CreatedAt = time.Now().Add(-time.Hour)
	value, err := (&statusrecord.Record{Status: status, Tracking: statusrecord.Tracking{Version: 1}}).Encode()
	if err != nil {
		return err
	}
	return admin.store.Client().ProduceSync(ctx, &kgo.Record{Topic: admin.names.Status, Key: []byte(status.SubscriptionID), Value: value}).FirstErr()
}

func mustSubscribe(t *testing.T, c Caller, more string) Subscribed {
	t.Helper()
	s, _, err := c.Subscribe(t.Context(), []byte(record(more)))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func applyOne(t *testing.T, admin Caller, id, more string) (Change, error) {
	t.Helper()
	d, err := Declare([]byte(record(`,"subscription_id":"` + id + `"` + more)))
	if err != nil {
		return Change{}, err
	}
	changes, err := admin.PlanApply(t.Context(), []Declaration{d})
	if err != nil {
		return Change{}, err
	}
	if err := admin.Commit(t.Context(), changes, 0); err != nil {
		return Change{}, err
	}
	return changes[0], admin.AwaitAnswers(t.Context(), changes, 10*time.Second, func(int) {})
}

func mustApply(t *testing.T, admin Caller, id, more string) string {
	t.Helper()
	change, err := applyOne(t, admin, id, more)
	if err != nil {
		t.Fatal(err)
	}
	return change.Action
}

func mustFind(t *testing.T, c Caller, id string) stored {
	t.Helper()
	s, err := c.find(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// errorOf drops a result.
func errorOf[T any](_ T, err error) error { return err }

func subscribeError(t *testing.T, c Caller, more string) error {
	_, _, err := c.Subscribe(t.Context(), []byte(record(more)))
	return err
}

func wantProblem(t *testing.T, doing string, err error, status int, pointer string) {
	t.Helper()
	if p, is := errors.AsType[*state.Problem](err); !is || p.Status != status || p.Pointer != pointer {
		t.Errorf("%s gives %v, want a %d at %q", doing, err, status, pointer)
	}
}

func wantSuccess(t *testing.T, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("%s gives %v", doing, err)
	}
}
