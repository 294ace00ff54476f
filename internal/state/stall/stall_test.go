package stall

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
)

var since = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestEveryReasonIsInTheManualAndHasAnAlert(t *testing.T) {
	manual, alerts := read(t, "../../../docs/stalls.md"), read(t, "../../../deploy/alerts.yaml")
	var subscribers []string
	for _, r := range Reasons() {
		if !strings.Contains(manual, "| `"+string(r)+"` |") {
			t.Errorf("the manual has no row for %s", r)
		}
		if !r.Operators() {
			subscribers = append(subscribers, string(r))
		}
	}
	// Keeping to a subscription's own rate raises no alert, however long it lasts.
	alerting := slices.DeleteFunc(slices.Clone(subscribers), func(r string) bool { return r == string(RateLimit) })
	for operator, reasons := range map[string][]string{"=~": alerting, "!~": subscribers} {
		if selector := fmt.Sprintf("{reason%s%q}", operator, strings.Join(reasons, "|")); !strings.Contains(alerts, selector) {
			t.Errorf("no alert selects %s", selector)
		}
	}
	if declared := strings.Count(read(t, "reason.go"), ` Reason = "`); declared != len(Reasons()) {
		t.Errorf("%d reasons are declared, and %d have a meaning", declared, len(Reasons()))
	}
}

func TestWaitsAddUpByReasonAndTopic(t *testing.T) {
	var one, other, all Tally
	one.AddLane(RequestSlots, "orders", 3, "a", since.Add(time.Second), "later")
	one.AddLane(RequestSlots, "orders", 3, "b", since, "first")
	other.AddLane(RequestSlots, "orders", 1, "a", since.Add(time.Second), "later")
	for _, s := range append(one.Stalls(), other.Stalls()...) {
		all.Add(s)
	}
	all.Add(Stall{Reason: Registrar, Since: since.Add(time.Minute)})
	want := []Stall{
		{
			Reason: RequestSlots, Topic: "orders", Partitions: []int32{1, 3}, Since: since, Detail: "first",
			Lanes: 3, Subscriptions: map[string]string{"a": "later", "b": "first"},
		},
		{Reason: Registrar, Since: since.Add(time.Minute)},
	}
	if got := all.Stalls(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAStallNamesOnlySoManySubscriptions(t *testing.T) {
	var tally Tally
	for i := range 10 * mostNamed {
		tally.AddLane(SettingsDiffer, "orders", 0, fmt.Sprint(i), since, "")
	}
	if s := tally.Stalls()[0]; len(s.Subscriptions) != mostNamed || !s.More || s.Count() != 10*mostNamed {
		t.Errorf("it names %d of %d", len(s.Subscriptions), s.Count())
	}
}

func TestFormatVersion1StillOpens(t *testing.T) {
	want := Report{Version: 1, Run: "RUN", Host: "eep-0", At: since, Stalls: []Stall{{
		Reason: SettingsDiffer, Topic: "orders", Partitions: []int32{1}, Since: since, Detail: "/tier: unknown",
		Lanes: 300, Subscriptions: map[string]string{"a": "/tier: unknown"}, More: true,
	}}}
	got, isReport := Decode(&event.Record{Key: []byte("stalls/RUN"), Value: []byte(read(t, "testdata/report-v1.json"))})
	if !isReport || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got, isReport := Decode(&event.Record{Key: want.Key(), Value: []byte(`{"stalls":7}`)}); !isReport || got.Stalls != nil {
		t.Errorf("a report that cannot be read is %+v", got)
	}
}
