package manage

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eep-stream/eep-stream/internal/state/activity"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/state"
)

func TestADiagnosisClaimsNothingThatItHasNotRead(t *testing.T) {
	admin := withActivity(t, counted{"slow", "", state.Status{Status: state.Active}, []activity.Entry{{Owed: time.Hour}}})
	cluster := kadm.NewClient(admin.store.Client())
	wantSuccess(t, "creating the topic", errorOf(cluster.CreateTopic(t.Context(), 1, 1, nil, admin.names.Events)))
	wantSuccess(t, "deleting the log", errorOf(cluster.DeleteTopic(t.Context(), admin.names.Deliveries)))
	d, err := admin.Diagnose(t.Context(), "slow")
	if err != nil || d.LastAttemptErr == nil {
		t.Fatalf("got %v and %v", err, d.LastAttemptErr)
	}
	if d.noAttempts {
		t.Error("a log that cannot be read is taken for an empty one")
	}
	if shown, _ := json.Marshal(d); strings.Contains(string(shown), string(HealthOK)) {
		t.Errorf("a command, which reads no delay, shows %s", shown)
	}
}

func TestACustomersOverviewOwnsUpToOurStall(t *testing.T) {
	active := state.Status{Status: state.Active}
	admin := withActivity(t,
		counted{"waiting", `,"owner":"acme"`, active, nil},
		counted{"served", `,"owner":"globex"`, active, nil},
		counted{"limited", `,"owner":"initech"`, active, nil},
	)
	var tally stall.Tally
	tally.AddLane(stall.OutOfResources, admin.names.Events, 0, "waiting", time.Now().Add(-time.Minute), "secret")
	tally.AddLane(stall.RateLimit, admin.names.Events, 0, "limited", time.Now().Add(-time.Minute), "")
	report := stall.Report{Run: "run", Host: "secret", At: time.Now(), Stalls: tally.Stalls()}
	wantSuccess(t, "reporting", admin.store.PutStallReport(t.Context(), report))
	wantSuccess(t, "loading", admin.loadCheckpoints(t.Context(), "testing"))
	for owner, well := range map[string]bool{"acme": false, "globex": true, "initech": true} {
		o, err := admin.As(Grants{owner: owner, sources: []string{"*"}}).Overview(t.Context())
		if err != nil || o.Well != well || (o.Sentence == ourDelay) == well {
			t.Errorf("%s is told %q, %v", owner, o.Sentence, err)
		}
	}
}
