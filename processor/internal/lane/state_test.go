package lane

import (
	"testing"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

func TestWhatALaneDoesInEachState(t *testing.T) {
	failed := &checkpoint.Batch{Last: 5, Attempts: 1}
	for _, c := range []struct {
		mode                    table.Mode
		window                  int
		entry                   checkpoint.Entry
		state                   State
		takes, sends, holdsBack bool
	}{
		{table.Sending, 1, checkpoint.Entry{}, Sending, true, true, true},
		{table.Sending, 2, checkpoint.Entry{Batch: failed}, Sending, true, true, true},
		{table.Collecting, 1, checkpoint.Entry{}, Collecting, true, false, true},
		{table.Sending, 1, checkpoint.Entry{Batch: failed}, Blocked, false, true, true},
		{table.Sending, 1, checkpoint.Entry{Trouble: &checkpoint.Trouble{Gone: true}}, Stopped, false, false, true},
		{table.Sending, 1, checkpoint.Entry{Batch: failed, Trouble: &checkpoint.Trouble{Failures: 2}}, Stopped, false, false, true},
		{table.Stopped, 0, checkpoint.Entry{}, Stopped, false, false, true},
		{table.Dormant, 0, checkpoint.Entry{Trouble: &checkpoint.Trouble{Gone: true}}, Dormant, false, false, false},
	} {
		l := New(&table.Route{Mode: c.mode, Window: c.window}, &Policy{PauseAfter: 2}, c.entry)
		if l.State() != c.state || l.takesEvents() != c.takes || l.sends() != c.sends || l.Entry().Dormant == c.holdsBack {
			t.Errorf("%+v: state %d, takes %t, sends %t, dormant %t", c, l.State(), l.takesEvents(), l.sends(), l.Entry().Dormant)
		}
	}
}
