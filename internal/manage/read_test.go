package manage

import (
	"fmt"
	"testing"

	"github.com/eep-stream/eep-stream/state"
)

func TestPagesLeaveOutARecordWithAnEmptyKey(t *testing.T) {
	c, _ := onEmptyTopics(t, 1)
	if err := c.Load(t.Context()); err != nil {
		t.Fatal(err)
	}
	value := []byte(record(""))
	if err := c.write(t.Context(), draft{id: "b", value: value}, draft{id: "", value: value}, draft{id: "a", value: value}); err != nil {
		t.Fatal(err)
	}
	for query, want := range map[ListQuery]string{
		{}: `["" "a" "b"] false`, {Limit: 1}: `["a"] true`, {Limit: 1, After: "a"}: `["b"] false`, {Status: state.Rejected}: `[""] false`,
	} {
		views, more, err := c.List(t.Context(), query)
		var ids []string
		for _, v := range views {
			ids = append(ids, v.ID)
		}
		if got := fmt.Sprintf("%q %t", ids, more); err != nil || got != want {
			t.Errorf("%+v gives %s, %v; want %s", query, got, err, want)
		}
	}
}
