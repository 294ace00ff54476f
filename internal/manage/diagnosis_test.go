package manage

import (
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/state"
)

func TestTheDiagnosisNamesTheObstacle(t *testing.T) {
	for want, status := range map[string]state.Status{
		"hub.challenge":       {Status: state.PendingVerification},
		"/tier: unknown":      {Status: state.Rejected, Error: &state.Problem{Pointer: "/tier", Detail: "unknown"}},
		"lease has ended":     {Status: state.Expired},
		"410":                 {Status: state.Paused, Reason: state.ReasonGone},
		"on request":          {Status: state.Paused, Reason: state.ReasonRequested},
		"failing (HTTP 500).": {Status: state.Paused, Reason: state.ReasonFailures, LastError: "HTTP 500"},
		"retries at once":     {Status: state.Active, FailingSince: time.Now()},
		"events trace":        {Status: state.Active},
	} {
		lag := &Lag{Partitions: []PartitionLag{{End: 1, Position: new(int64(1))}}}
		p := Diagnosis{View: View{Status: status, Answered: true, Lag: lag}}
		if got := p.explain(); !strings.Contains(got, want) {
			t.Errorf("%+v is diagnosed as %q, want %q", status, got, want)
		}
	}
}

func TestTheDiagnosisIsNotUpToDateBeforeTheStatusIs(t *testing.T) {
	lag := &Lag{Partitions: []PartitionLag{{End: 1}}}
	p := Diagnosis{View: View{Status: state.Status{Status: state.Active}, Answered: true, Lag: lag}}
	if got := p.explain(); !strings.Contains(got, "look again") {
		t.Errorf("without a checkpoint the diagnosis is %q", got)
	}
	p.LastAttempt = &deliverylog.Attempt{Outcome: deliverylog.Failed, Error: "connection refused"}
	if got := p.explain(); !strings.Contains(got, "connection refused") {
		t.Errorf("after a failure the diagnosis is %q", got)
	}
}
