package partition

import (
	"maps"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

func TestOnlyASelectedEventIsOwed(t *testing.T) {
	r := newRig(t, roomy)
	expect := func(want map[string]time.Duration) {
		t.Helper()
		got := map[string]time.Duration{}
		r.m.Owed(r.now, time.Second, func(route *table.Route, age time.Duration) { got[route.ID] = age })
		if !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	for _, id := range []string{"served", "slow", "failing", "paused"} {
		r.subscribe(id, "a", "")
	}
	r.subscribe("filling", "b", `,"max_batch_size":10,"max_batch_wait_ms":60000`)
	r.subscribe("unconcerned", "c", "")
	r.write("paused", "a", `,"paused":true`)
	r.answer("paused", state.Paused)
	r.write("unconcerned", "c", "")
	r.produce("a")
	r.reply("served", 200)
	r.reply("failing", 500)
	r.pass(2 * time.Second)
	r.produce("ab")
	r.reply("served", 200)
	r.pass(3 * time.Second)
	expect(map[string]time.Duration{"slow": 5 * time.Second, "failing": 5 * time.Second, "filling": 3 * time.Second})

	r.reply("failing", 200)
	r.acceptAll("slow")
	expect(map[string]time.Duration{"failing": 3 * time.Second, "filling": 3 * time.Second})

	r.subscribe("failing", "c", "")
	expect(map[string]time.Duration{"filling": 3 * time.Second})
}
