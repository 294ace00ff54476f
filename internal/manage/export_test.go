package manage

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

func TestVariablesAreFilledInAsTextAndOnlyWhereTheyBelong(t *testing.T) {
	lookUp := func(name string) (string, bool) {
		value, set := map[string]string{"A": `1","x":"${B}`, "N": "007", "EMPTY": "", "BYTES": "\xff"}[name]
		return value, set
	}
	filled, problems := FillVariables([]byte(`{"headers":{"${A}":"${A}","b":"$${A} $A ${EMPTY}$"},"metadata":{"a":"${A}"},"oauth2":{"scopes":["${N}"]}}`), lookUp)
	if want := `{"headers":{"${A}":"1\",\"x\":\"${B}","b":"${A} $A $"},"metadata":{"a":"${A}"},"oauth2":{"scopes":["007"]}}`; string(filled) != want || problems != nil {
		t.Errorf("it gives %s and %v", filled, problems)
	}
	_, problems = FillVariables([]byte(`{"delivery_url":"${HOST}/${BYTES}","tls":{"key":"${A:-private}"}}`), lookUp)
	if text := fmt.Sprint(problems); len(problems) != 3 || !strings.Contains(text, "/delivery_url: the environment variable HOST is not set") ||
		!strings.Contains(text, "BYTES is not UTF-8") || !strings.Contains(text, "/tls/key: has a ${") || strings.Contains(text, "private") {
		t.Errorf("the problems are %s", text)
	}
}

func FuzzFillingUndoesEscaping(f *testing.F) {
	f.Add("$$${A}${$")
	f.Fuzz(func(t *testing.T, text string) {
		written, unset := fields{}, func(string) (string, bool) { return "", false }
		written.setText(fieldSecret, strings.ToValidUTF8(text, "?"))
		want := written.encode()
		FillVariables(want, unset)
		written.escapeVariables()
		if got, problems := FillVariables(written.encode(), unset); problems != nil || !jsonscan.Same(got, want) {
			t.Fatalf("%s comes back as %s, with %v", want, got, problems)
		}
	})
}

// storedAgo is a record that was written so long ago, in a table that keeps values.
func storedAgo(value string, ago time.Duration) stored {
	t := table.New(nil)
	t.KeepValues()
	t.ApplyRecords([]event.Record{{Key: []byte("s"), Value: []byte(value), Time: time.Now().Add(-ago)}}, time.Now())
	e, _ := t.Get("s")
	return stored{e}
}

// planOver plans a file's fields over s, or as new if s is nil.
func planOver(t *testing.T, admin Caller, f fields, s *stored) (change Change, err error) {
	t.Helper()
	filled, problems := FillVariables(f.encode(), func(string) (string, bool) { return "", false })
	d, err := Declare(filled)
	if err != nil || problems != nil {
		t.Fatalf("%s gives %v and %v", f.encode(), err, problems)
	}
	if s == nil {
		err = admin.planCreation(&change, d)
	} else {
		err = admin.planUpdate(&change, d, *s)
	}
	return change, err
}

const privateParts = `,"previous_delivery_secret":"the-private-one-before","headers":{"X-A":"private ${A}"},"gate_proofs":{"a":"private"},` +
	`"oauth2":{"token_url":"https://example.com/token","client_id":"id","client_secret":"private"},"template":{"z":"\u00e9 ${A}","a":1.0},` +
	`"seek":{"id":"1","to":"earliest"},"paused":true,"lease_seconds":3600`

func TestAnExportChangesNothingWhereItCameFrom(t *testing.T) {
	admin, _ := onEmptyTopics(t, 1)
	for _, ago := range []time.Duration{time.Minute, 2 * time.Hour} {
		for _, secrets := range []bool{false, true} {
			s := storedAgo(record(privateParts), ago)
			f := s.exported(secrets)
			if text := string(f.encode()); strings.Contains(text, "private") != secrets || strings.Contains(text, "seek") {
				t.Errorf("with secrets %t it is %s", secrets, text)
			}
			if change, err := planOver(t, admin, f, &s); err != nil || change.Writes() {
				t.Errorf("%s is %s, %v", f.encode(), change.Action, err)
			}
			if _, _, err := SelectionIn(f.encode()); err != nil {
				t.Errorf("match refuses %s: %v", f.encode(), err)
			}
		}
	}
}

func TestASecretIsKeptOnlyWhereItIsStoredAndForTheSameHost(t *testing.T) {
	admin, _ := onEmptyTopics(t, 1)
	s := storedAgo(record(privateParts), 0)
	f := s.exported(false)
	wantProblem(t, "creating", errorOf(planOver(t, admin, f, nil)), 400, "/previous_delivery_secret")
	f.setText(fieldURL, "https://example.com/elsewhere")
	if change, err := planOver(t, admin, f, &s); err != nil || change.draft.subscription.Headers["X-A"] != "private ${A}" {
		t.Errorf("another path gives %+v, %v", change, err)
	}
	f.setText(fieldURL, "https://example.org/")
	wantProblem(t, "another host", errorOf(planOver(t, admin, f, &s)), 400, "/oauth2/client_secret")
}

func TestAnExportedLeaseIsNotRenewed(t *testing.T) {
	admin, _ := onEmptyTopics(t, 1)
	running, ended := storedAgo(record(`,"lease_seconds":3600`), 30*time.Minute), storedAgo(record(`,"lease_seconds":3600`), 2*time.Hour)
	changed := func(s stored) fields {
		f := s.exported(true)
		f.setNumber("max_batch_size", 2)
		return f
	}
	for _, over := range []*stored{nil, &running} {
		change, err := planOver(t, admin, changed(running), over)
		if err != nil || change.draft.subscription.LeaseSeconds > 1800 || change.draft.subscription.LeaseSeconds < 1500 || change.draft.subscription.Paused {
			t.Errorf("half a lease gives %s, %v", change.draft.value, err)
		}
	}
	if change, err := planOver(t, admin, changed(ended), nil); err != nil || !change.draft.subscription.Paused {
		t.Errorf("one that has ended is created as %s, %v", change.draft.value, err)
	}
	wantProblem(t, "changing one that has ended", errorOf(planOver(t, admin, changed(ended), &ended)), 400, "/expires_at")
}

func TestADiffHasEveryChangeAndNoSecret(t *testing.T) {
	admin, _ := onEmptyTopics(t, 1)
	s := storedAgo(record(privateParts), 0)
	f := fieldsOf(t, `{"subscription_id":"s","event_types":["a","c"],"delivery_url":"https://example.org/private?private","lease_seconds":3600,
		"delivery_secret":"another-private-secret","headers":{"New":"private"},"gate_proofs":{"private":1},"template":{"a":1.0,"z":"é ${A}"}}`)
	change, err := planOver(t, admin, f, &s)
	wantSuccess(t, "planning", err)
	var got strings.Builder
	for _, d := range change.Diff() {
		fmt.Fprintf(&got, "%s %s>%s\n", d.Pointer, d.Old, d.New)
	}
	const want = `/delivery_secret "(hidden)">"(hidden)"
/delivery_url "https://example.com/(hidden)">"https://example.org/(hidden)"
/event_types/1 "b">"c"
/gate_proofs "(hidden)">"(hidden)"
/headers/New >"(hidden)"
/headers/X-A "(hidden)">
/oauth2/client_id "(hidden)">
/oauth2/client_secret "(hidden)">
/oauth2/token_url "https://example.com/(hidden)">
/previous_delivery_secret "(hidden)">
/template {"z":"é ${A}","a":1.0}>{"a":1.0,"z":"é ${A}"}
`
	if got.String() != want {
		t.Errorf("the diff is\n%s", &got)
	}
	misspelt := storedAgo(record(`,"delivery_secrte":"private"`), 0)
	for _, over := range []*stored{nil, &misspelt} {
		change, err := planOver(t, admin, f, over)
		if text, _ := json.Marshal(change.Diff()); err != nil || strings.Contains(string(text), "private") || !strings.Contains(string(text), "/event_types") {
			t.Errorf("the diff is %s, %v", text, err)
		}
	}
}

func TestPositionsOfSubscriptionsThatNoProcessorHasAnswered(t *testing.T) {
	admin, broker := onEmptyTopics(t, 1)
	// The store's client takes an old timestamp for a write that has timed out.
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ProducerLinger(0))
	wantSuccess(t, "connecting", err)
	defer client.Close()
	events, base := admin.names.AllEvents[0], time.Now().Add(-time.Hour).Truncate(time.Second)
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, events)
	wantSuccess(t, "creating the topic", err)
	minute := func(n int) time.Time { return base.Add(time.Duration(n) * time.Minute) }
	write := func(topic, key, value string, at int) {
		wantSuccess(t, "writing", client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value), Timestamp: minute(at)}).FirstErr())
	}
	for _, at := range []int{1, 10, 5, 20, 15} {
		write(events, "", "{}", at)
	}
	subscriptions := admin.names.Subscriptions
	write(subscriptions, "earliest", record(`,"start_from":"earliest"`), 30)
	write(subscriptions, "time", record(`,"start_from":"`+startWords(minute(8))+`"`), 30)
	write(subscriptions, "updated", record(""), 18)
	write(subscriptions, "updated", record(`,"paused":true`), 30)
	write(subscriptions, "again", record(`,"start_from":"earliest"`), 2)
	write(subscriptions, "again", "", 3)
	write(subscriptions, "again", record(""), 18)
	write(subscriptions, "saved", `{"event_types":["a"],"delivery_method":"sse"}`, 7)
	write(subscriptions, "broken", `{`, 7)

	exported, err := admin.Export(t.Context(), ExportQuery{Positions: true}, func(int) {})
	if err != nil || len(exported.Subscriptions) != 5 || len(exported.LeftOut) != 1 {
		t.Fatalf("the export is %+v, %v", exported, err)
	}
	want := map[string]int{"earliest": 1, "time": 5, "updated": 15, "again": 15, "saved": 7}
	for _, s := range exported.Subscriptions {
		if got := fieldsOf(t, string(s.JSON)).text(fieldStartFrom); got != startWords(minute(want[s.ID])) {
			t.Errorf("%s starts from %s, want %s", s.ID, got, startWords(minute(want[s.ID])))
		}
	}
	if got := startWords(time.UnixMilli(-1)); got != state.Earliest {
		t.Errorf("a record without a timestamp is at %s", got)
	}
}

func TestStretchesAgreeWithAReadingForEachPosition(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		positions := []int64{math.MaxInt64}
		for range 1 + random.IntN(6) {
			positions = append(positions, random.Int64N(25))
		}
		s, want := newStretches(positions), map[int64]int64{}
		for _, position := range positions {
			want[position] = math.MaxInt64
		}
		for offset := s.starts[0]; offset < 20; offset += 1 + random.Int64N(3) {
			stamp := random.Int64N(100)
			s.add(offset, stamp)
			for position := range want {
				if position <= offset {
					want[position] = min(want[position], stamp)
				}
			}
		}
		if got := s.oldestFrom(); !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
