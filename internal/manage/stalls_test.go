package manage

import (
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/state"
)

func TestTheDiagnosisTakesOnlyTheStallsOfItsSubscription(t *testing.T) {
	now := time.Now()
	reports := []stall.Report{
		{At: now, Host: "eep-0", Stalls: []stall.Stall{
			{Reason: stall.SettingsDiffer, Lanes: 2, Detail: "theirs", Subscriptions: map[string]string{"other": "theirs", "mine": "ours"}},
			{Reason: stall.RequestSlots, Lanes: 1, Subscriptions: map[string]string{"other": ""}},
			{Reason: stall.RetryBuffer, Lanes: 900, Detail: "theirs", More: true},
			{Reason: stall.Fetching, Topic: "orders", Detail: "no leader"},
		}},
		{At: now.Add(-stall.ExpiresAfter - time.Second), Stalls: []stall.Stall{{Reason: stall.NoGroup}}},
	}
	d := Diagnosis{View: View{Status: state.Status{Status: state.Active}, Answered: true, Lag: &Lag{}}, Stalls: stallsOf("mine", reports, now)}
	got := d.explain()
	for _, want := range []string{"eep-0", "(ours)", stall.SettingsDiffer.Fix(), "perhaps this one", "on topic orders", "(no leader)"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %q", want, got)
		}
	}
	if len(d.Stalls) != 3 || strings.Contains(got, "theirs") {
		t.Errorf("the stalls are %+v", d.Stalls)
	}
}
