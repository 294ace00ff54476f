package ondemand

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/state"
)

func (o rig) event(id, eventType string) request.Place {
	o.t.Helper()
	r := &kgo.Record{Topic: o.names.Events, Value: fmt.Appendf(nil, `{"id":%q,"source":"s","type":%q}`, id, eventType)}
	return request.Place{Topic: r.Topic, Offset: o.produce(r), UnixMilli: r.Timestamp.UnixMilli()}
}

func TestARedeliveryIsCheckedAgainBeforeItIsSent(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, `,"max_batch_size":10,"tier":"public","filter":{"match":"all","conditions":[{"path":"id","op":"ne","value":"filtered"}]}`)
	events := []request.Place{o.event("a", "t"), o.event("b", "t"), o.event("filtered", "t"), o.event("gated", "premium"), o.event("replaced", "t")}
	events[4].UnixMilli--
	events = append(events, request.Place{Topic: o.names.Events, Offset: 99})

	done := o.run(request.NewRedelivery("s", events))

	for i, want := range []string{"HTTP 200", "HTTP 200", "event_types or filter", "tier", "no longer", "no longer"} {
		if i >= len(done.Results) || !strings.Contains(done.Results[i].Summary, want) {
			t.Fatalf("want %q for event %d in %+v", want, i, done)
		}
	}
	elsewhere := o.letter("another", 0, 1, 0)
	elsewhere.Topic = o.names.DeadLetters
	if done := o.run(request.NewRedelivery("s", []request.Place{elsewhere})); !done.StoppedPlainly {
		t.Errorf("a redelivery from another topic ends as %+v", done)
	}
	if !slices.Equal(o.batches(), []string{"a b"}) {
		t.Errorf("the batches are %q", o.batches())
	}
}

func TestAPausedSubscriptionIsTestedOnlyAtAnAllowedURL(t *testing.T) {
	o := newRig(t)
	o.subscribe("allowed", state.Paused, `,"verify_intent":false`)
	if done := o.run(request.NewTest("allowed")); len(done.Results) != 1 || !done.Results[0].Delivered {
		t.Errorf("the test ends as %+v", done)
	}
	if done := o.run(request.NewRedelivery("allowed", []request.Place{o.event("e", "t")})); !strings.Contains(done.Stopped, "paused") {
		t.Errorf("a redelivery ends as %+v", done)
	}
	// This processor's settings refuse the record, as they would a URL that they do not allow.
	o.subscribe("refused", state.Paused, `,"verify_intent":false,"tier":"unknown"`)
	if done := o.run(request.NewTest("refused")); done.Stopped == "" || len(o.Requests()) != 1 {
		t.Errorf("the test ends as %+v, and the endpoint got %q", done, o.batches())
	}
}

func TestAResolutionLastsAsLongAsItsLetter(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, "")
	written := time.Now()
	o.run(request.NewRedrive("s", []request.Place{o.letter("s", 0, 1, 0)}))
	resolvedAfterASweep := func() bool {
		Runner{Store: o.store}.sweepResolutions(t.Context(), written.AddDate(1, 0, 0))
		must(t, o.store.SyncCheckpoints(t.Context()))
		return o.store.IsResolved(request.DeliveryOf("s", "", 0, 1, time.Time{}), written)
	}
	if !resolvedAfterASweep() {
		t.Fatal("a letter that is still in the topic is not resolved")
	}
	var expired kadm.Offsets
	expired.AddOffset(o.names.DeadLetters, 0, 1, -1)
	_, err := kadm.NewClient(o.store.Client()).DeleteRecords(t.Context(), expired)
	must(t, err)
	if resolvedAfterASweep() {
		t.Error("the resolution outlives its letter")
	}
}
