package manage

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAPauseDoesNotUndoAChangeThatATransactionHides(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, _ := onEmptyTopics(t, 1)
	must(c.Load(t.Context()))
	must(c.write(t.Context(), draft{id: "s", value: []byte(record(""))}))
	holder, err := kgo.NewClient(append(c.store.KafkaOptions, kgo.TransactionalID("holder"))...)
	must(err)
	defer holder.Close()
	must(holder.BeginTransaction())
	must(holder.ProduceSync(t.Context(), &kgo.Record{Topic: c.names.Subscriptions, Key: []byte("s")}).FirstErr())

	// The record that it would write brings the deleted subscription back.
	changes, err := c.PlanPause(t.Context(), []string{"s"})
	if held, is := errors.AsType[TransactionError](err); !is || held.Written {
		t.Errorf("the plan is %+v, %v", changes, err)
	}
}
