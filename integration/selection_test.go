package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/state"
)

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestFilteredOutEventsCauseNoRequestFailureOrLag(t *testing.T) {
	d := deploy(t, 2)
	p := d.start()
	s := d.subscribe("choosy", fields{"filter": where("data.n", "lt", 0)})

	d.produce(d.spread(series("e", 200))...)

	d.awaitNoLag()
	must(t, s.hasHadRequests(0)())
	s.awaitHealthy()
	d.awaitMetric(p, 200, "eep_events_read_total")
	d.awaitMetric(p, 0, "eep_head_lag_events")
	d.awaitMetric(p, 0, "eep_requests_total")
}

func TestEachOperatorSelectsItsOwn(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	events := []*kgo.Record{
		envelope("one", fields{"data": fields{"v": 1}}),
		envelope("two", fields{"data": fields{"v": 2.5}}),
		envelope("text", fields{"data": fields{"v": "1st"}}),
		envelope("null", fields{"data": fields{"v": nil}}),
		envelope("absent", nil),
	}
	want := map[*subscriber]string{}
	for op, c := range map[string]struct {
		value any
		ids   string
	}{
		"eq": {1, "one"}, "ne": {1, "two text null absent"},
		"in": {[]any{"1st", nil}, "text null"}, "nin": {[]any{"1st", 1}, "two null absent"},
		"prefix": {"1", "text"}, "exists": {true, "one two text null"},
		"gt": {1, "two"}, "lt": {2.5, "one"},
	} {
		want[d.subscribe(op, fields{"filter": where("data.v", op, c.value)})] = c.ids
	}

	d.produce(events...)

	d.awaitNoLag()
	for s, ids := range want {
		if got := strings.Join(s.Acknowledged(), " "); got != ids {
			t.Errorf("%s selects %q, want %q", s.id, got, ids)
		}
	}
}

func TestMalformedSubscriptionsAreRejectedAtTheirField(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	condition := fields{"path": "id", "op": "exists"}
	cases := map[string]struct {
		fields  fields
		pointer string
	}{
		"regex":         {fields{"filter": where("subject", "regex", "^(a+)+$")}, "/filter/conditions/0/op"},
		"21-conditions": {fields{"filter": fields{"match": "all", "conditions": slices.Repeat([]fields{condition}, 21)}}, "/filter/conditions"},
		"9-segments":    {fields{"filter": where("a.b.c.d.e.f.g.h.i", "ne", 1)}, "/filter/conditions/0/path"},
		"proto":         {fields{"filter": where("data.__proto__.x", "ne", 1)}, "/filter/conditions/0/path"},
		"mistyped":      {fields{"filters": where("id", "eq", "none")}, "/filters"},
		"pattern":       {fields{"event_types": []string{"com.*.updated"}}, "/event_types/0"},
		"short-secret":  {fields{"delivery_secret": "short"}, "/delivery_secret"},
		"sse":           {fields{"delivery_method": "sse"}, "/delivery_url"},
		"no-such-tier":  {fields{"tier": "premium"}, "/tier"},
		"too-large":     {fields{"metadata": fields{"note": strings.Repeat("x", 256<<10)}}, ""},
	}
	receiver := d.newReceiver()
	for id, c := range cases {
		problem := d.subscriberAt(receiver, id, c.fields).update(nil, state.Rejected).Error
		if problem == nil || problem.Status != 400 || problem.Pointer != c.pointer || problem.Detail == "" {
			t.Errorf("%s is rejected with %#v, want a 400 at %q", id, problem, c.pointer)
		}
	}
	for id, value := range map[string]string{"not-json": "hello", "too-deep": `{"gate_proofs":` + strings.Repeat("[", 200_000)} {
		s := d.subscriberAt(receiver, id, nil)
		s.revision = d.produce(&kgo.Record{Topic: d.topic("subscriptions"), Key: []byte(id), Value: []byte(value)})[0].Offset
		s.awaitPhase(state.Rejected)
	}
	atTheLimits := d.subscribe("at-the-limits", fields{"filter": fields{"match": "any", "conditions": append(
		slices.Repeat([]fields{condition}, 19), fields{"path": "a.b.c.d.e.f.g.h", "op": "exists"})}})

	events := d.produce(envelope("e", fields{"subject": strings.Repeat("a", 40)}))

	d.awaitNoLag()
	atTheLimits.awaitOnce(events)
	if n := len(receiver.Requests()) + len(receiver.Challenges()); n > 0 {
		t.Errorf("rejected subscriptions caused %d requests", n)
	}
}

func TestPermissiveFilterStaysWithinItsTypesSourceAndTier(t *testing.T) {
	d := deploy(t, 1, "--gates="+writeFile(t, "gates.yaml", `
default_tier: public
tiers:
  public:  [com.example.entity.*]
  premium: [com.example.entity.*, com.example.trust.*]
`))
	d.start()
	anything := fields{"filter": fields{"match": "any", "conditions": []fields{
		{"path": "id", "op": "exists"}, {"path": "type", "op": "prefix", "value": ""}, {"path": "nowhere", "op": "ne", "value": 1},
	}}}
	public := d.subscribe("public", anything.with(fields{"gate_proofs": []fields{{"type": "payment"}}}))
	premium := d.subscribe("premium", anything.with(fields{"tier": "premium"}))
	typed := d.subscribe("typed", anything.with(fields{"tier": "premium", "event_types": []string{"com.example.trust.*"}}))
	sourced := d.subscribe("sourced", anything.with(fields{"source_did": "did:web:other.example"}))

	events := d.produce(
		envelope("entity", fields{"type": "com.example.entity.created"}),
		envelope("other-source", fields{"type": "com.example.entity", "source": "did:web:other.example"}),
		envelope("trust", fields{"type": "com.example.trust.changed", "source": "did:web:other.example"}),
		envelope("look-alike", fields{"type": "com.example.entityx"}),
		envelope("internal", fields{"type": "com.example.billing.charged"}),
	)

	d.awaitNoLag()
	public.awaitOnce(events[:2])
	premium.awaitOnce(events[:3])
	typed.awaitOnce(events[2:3])
	sourced.awaitOnce(events[1:2])
}

// githubEvent is what the test needs of a sample event to say, without the product, who should get it.
type githubEvent struct {
	ID, Type string
	Data     struct {
		Action       string
		Organization json.RawMessage
		Repository   struct {
			Private bool
			Stars   float64 `json:"stargazers_count"`
		}
	}
}

func TestSampleEventsReachExactlyTheirSubscribers(t *testing.T) {
	path := os.Getenv("EEP_SAMPLE_EVENTS")
	if path == "" {
		t.Skip("EEP_SAMPLE_EVENTS names no file of GitHub webhook payloads")
	}
	file, err := os.ReadFile(path)
	must(t, err)
	d := deploy(t, 4)
	d.start()
	selections := []struct {
		fields  fields
		selects func(githubEvent) bool
	}{
		{nil, func(githubEvent) bool { return true }},
		{
			fields{"event_types": []string{"com.github.pull_request.*"}},
			func(e githubEvent) bool { return strings.HasPrefix(e.Type+".", "com.github.pull_request.") },
		},
		{
			fields{"filter": where("data.action", "in", []string{"created", "deleted"})},
			func(e githubEvent) bool { return e.Data.Action == "created" || e.Data.Action == "deleted" },
		},
		{fields{"filter": where("data.repository.private", "ne", true)}, func(e githubEvent) bool { return !e.Data.Repository.Private }},
		{fields{"filter": where("data.repository.stargazers_count", "gt", 0)}, func(e githubEvent) bool { return e.Data.Repository.Stars > 0 }},
		{fields{"filter": where("data.organization", "exists", true)}, func(e githubEvent) bool { return e.Data.Organization != nil }},
	}
	subscribers := make([]*subscriber, len(selections))
	for i, selection := range selections {
		subscribers[i] = d.subscribe(fmt.Sprint("sample-", i), batchesOf(25).with(selection.fields))
	}
	var records []*kgo.Record
	owed := make([][]*kgo.Record, len(selections))
	valueOf := map[string][]byte{}
	for line := range bytes.Lines(file) {
		var event githubEvent
		must(t, json.Unmarshal(line, &event))
		record := &kgo.Record{Key: []byte(event.ID), Value: bytes.TrimSpace(line)}
		records, valueOf[event.ID] = append(records, record), record.Value
		for i, selection := range selections {
			if selection.selects(event) {
				owed[i] = append(owed[i], record)
			}
		}
	}

	d.produce(d.spread(records)...)

	d.awaitNoLag()
	for i, s := range subscribers {
		if len(owed[i]) == 0 || i > 0 && len(owed[i]) == len(records) {
			t.Errorf("%s is owed %d of %d events, which shows nothing", s.id, len(owed[i]), len(records))
		}
		s.awaitOnce(owed[i])
		for _, request := range s.Requests() {
			var batch []*kgo.Record
			for _, id := range request.EventIDs {
				batch = append(batch, &kgo.Record{Value: valueOf[id]})
			}
			if string(request.Body) != batchBody(batch) {
				t.Errorf("%s: the batch %v is not the produced bytes", s.id, request.EventIDs)
			}
		}
		t.Logf("%s: %d of %d events in %d batches", s.id, len(owed[i]), len(records), len(s.Requests()))
	}
}
