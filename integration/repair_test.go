package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

const repairShop = "did:web:example.com:u:shop"

func repairEvent(id, source, eventType string) *kgo.Record {
	return &kgo.Record{Key: []byte(id), Value: fields{"id": id, "source": source, "type": "com.example." + eventType, "data": fields{"n": 1, "card": "4242"}}.json()}
}

func repairReply[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func refusingWithAReason(id string) testbed.Script {
	return func(r testbed.Request) testbed.Reply {
		if slices.Contains(r.EventIDs, id) {
			return testbed.Reply{Status: http.StatusUnprocessableEntity, Body: "no such customer"}
		}
		return testbed.Reply{}
	}
}

func TestOneRefusedEventOfAHundredFailsAloneInARedrive(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	p := d.start()
	s := d.subscribe("orders", deadLettering.with(fullBatchesOf(100)))
	s.Answer(refusingWithAReason("e-37"))
	events := d.produce(series("e", 100)...)
	d.awaitNoLag()
	before := len(s.Requests())

	d.cliFails([]string{"dead-letters", "redrive"}, "1 of 100", "offset 37: HTTP 422", "--unresolved")

	s.awaitOnce(slices.Delete(slices.Clone(events), 37, 38))
	if requests := len(s.Requests()) - before; requests > 15 {
		t.Errorf("the redrive took %d requests", requests)
	}
	await(t, func() error { return says(d.cli("subscriptions", "log", "orders", "--json"), "no such customer") })
	d.stop(p)
	type listed struct {
		Offset   int64
		Resolved bool
	}
	if all := repairReply[[]listed](t, d.cli("dead-letters", "list", "--json")); len(all) != 100 || !all[36].Resolved || all[37].Resolved {
		t.Errorf("the letters are %v", all)
	}
	if rest := repairReply[[]listed](t, d.cli("dead-letters", "list", "--unresolved", "--json")); len(rest) != 1 || rest[0].Offset != 37 {
		t.Errorf("the unresolved letters are %v", rest)
	}

	d.start()
	s.Answer(testbed.Always(http.StatusOK))
	for range 2 {
		d.cli("dead-letters", "redrive", "--unresolved")
	}
	s.awaitAcknowledgedSince(99, "e-37")
	if records := d.readAll(d.topic("dead-letters")); len(records) != 100 {
		t.Errorf("the dead-letters topic has %d records", len(records))
	}
}

func TestRedeliverSendsSelectedEventsAgainAndChangesNothing(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms", "--pause-after-failures=2")
	d.start()
	s := d.subscribe("orders", fields{"event_types": []string{"com.example.paid"}, "template": fields{"id": "{{id}}", "from": "{{source}}"}})
	d.produce(repairEvent("a", "one", "paid"), repairEvent("b", "one", "paid"), repairEvent("a", "two", "paid"),
		repairEvent("b", "two", "other"), repairEvent("c", "one", "other"))
	first := s.awaitRequests(3)
	d.awaitNoLag()

	must(t, says(d.cliFails([]string{"subscriptions", "redeliver", "orders", "a", "b", "a", "c", "d"}, "2 of 4 events"), "delivered: HTTP 200", "not selected", "not found"))
	d.cli("subscriptions", "redeliver", "orders", "a", "--source=one")
	d.cli("subscriptions", "redeliver", "orders", "a", "--from=2h")

	again := s.awaitRequests(7)[3:]
	for i, original := range []int{1, 2, 0, 0} {
		requireBody(t, again[i], string(first[original].Body))
	}
	s.Answer(testbed.Always(http.StatusGone))
	must(t, says(d.cliFails([]string{"subscriptions", "redeliver", "orders", "a", "b"}, "2 of 2"), "failed: HTTP 410"))
	s.Answer(testbed.Always(http.StatusOK))
	d.produce(repairEvent("next", "one", "paid"))
	requireBody(t, s.awaitRequests(10)[9], `{"from":"one","id":"next"}`)
	s.awaitHealthy()
	d.requireNoOpenErrand()
}

func TestRedeliveryOverTheAPIKeepsToTheGrants(t *testing.T) {
	d := deploy(t, 2)
	c := d.startAPI()
	events := d.produce(d.spread([]*kgo.Record{
		repairEvent("mine", repairShop, "entity.made"), repairEvent("unwanted", repairShop, "entity.other"), repairEvent("also", repairShop, "entity.made"),
		repairEvent("foreign", "did:web:elsewhere", "entity.made"), repairEvent("gated", repairShop, "trust.made"),
	})...)
	c = c.as(narrowAcmeKey)
	s, created := d.subscribeOver(c, fields{"source_did": repairShop, "event_types": []string{"com.example.entity.made"}, "start_from": "earliest"})
	s.awaitAcknowledgedSince(0, "mine", "also")
	path := created.path() + "/redeliver"

	answer := c.send(http.StatusAccepted, "POST", path+"?from=earliest", fields{"event_ids": append(idsOf(events), "absent")}.json())

	must(t, says(answer.raw, `"accepted":["mine","also"]`, `"not_found":["foreign","gated","absent"]`, `"not_selected":["unwanted"]`))
	s.awaitAcknowledgedSince(2, "mine", "also")
	one := fields{"event_ids": []string{"mine"}}
	c.as(globexKey).send(http.StatusNotFound, "POST", path, one.json())
	c.send(http.StatusBadRequest, "POST", path+"?form=now", one.json())
	for _, bad := range []fields{{}, {"event_ids": idsOf(series("e", 101))}, {"event_ids": []string{""}}, {"event_id": "mine"}, one.with(fields{"from": "soon"})} {
		c.send(http.StatusBadRequest, "POST", path, bad.json())
	}
	must(t, says(c.send(http.StatusAccepted, "POST", path, fields{"event_ids": idsOf(series("e", 100))}.json()).raw, `"accepted":[]`))
	c.post(http.StatusOK, created.path()+"/pause")
	c.send(http.StatusConflict, "POST", path, one.json())
}

func TestOverAHundredWaitingTestsAndRedeliveriesAreRefused(t *testing.T) {
	d := deploy(t, 1)
	c := d.startAPI()
	s, created := d.subscribeOver(c, fields{"timeout_ms": 120000})
	d.produce(repairEvent("e", "did:web:example.com", "entity.made"))
	s.awaitAcknowledgedSince(0, "e")
	s.Answer(testbed.Hang)
	body := fields{"event_ids": []string{"e"}}.json()
	for range 50 {
		c.post(http.StatusAccepted, created.path()+"/test")
		c.send(http.StatusAccepted, "POST", created.path()+"/redeliver", body)
	}
	if answer := c.send(http.StatusTooManyRequests, "POST", created.path()+"/redeliver", body); answer.header.Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	c.post(http.StatusTooManyRequests, created.path()+"/test")
}

// lettersOver pages through a list, and gives each letter as its event's id, with a + if it is resolved.
func lettersOver(c apiCaller, path string) string {
	c.t.Helper()
	type page struct {
		Letters []struct {
			Resolved bool
			Event    struct{ ID string }
		} `json:"dead_letters"`
	}
	var all []string
	for cursor := ""; ; {
		answer := c.get(http.StatusOK, path+cursor)
		for _, l := range repairReply[page](c.t, answer.raw).Letters {
			all = append(all, l.Event.ID+map[bool]string{true: "+"}[l.Resolved])
		}
		if cursor = "&cursor=" + answer.NextCursor; answer.NextCursor == "" {
			return strings.Join(all, " ")
		}
	}
}

func TestACustomerListsAndRedrivesOnlyItsOwnLetters(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	c := d.startAPI()
	shop := deadLettering.with(fields{"source_did": repairShop, "event_types": []string{"com.example.entity.*"}})
	// Offset 0 is a letter of an earlier subscription, 1 is outside the narrow key's sources, and 2 is an invalid record.
	earlier := d.subscribe("reused", shop.with(fields{"event_types": []string{"com.example.entity.old"}, "owner": "globex"}))
	d.exhaust([]*kgo.Record{repairEvent("earlier", repairShop, "entity.old")}, earlier)
	d.cli("subscriptions", "delete", "reused")
	s := d.subscribe("reused", shop.with(fields{"event_types": []string{"com.example.entity.new"}, "owner": "acme", "source_did": "did:web:example.com"}))
	d.exhaust([]*kgo.Record{repairEvent("wide", "did:web:example.com", "entity.new")}, s)
	s.update(fields{"source_did": repairShop}, state.Active)
	d.produce(&kgo.Record{Value: []byte("no event")})
	d.awaitNoLag()
	d.exhaust([]*kgo.Record{repairEvent("a", repairShop, "entity.new"), repairEvent("b", repairShop, "entity.new"), repairEvent("c", repairShop, "entity.new")}, s)
	const path = "/eep/subscriptions/reused/dead-letters"
	narrow := c.as(narrowAcmeKey)
	awaitLetters := func(c apiCaller, query, want string) {
		t.Helper()
		await(t, func() error {
			if got := lettersOver(c, path+query); got != want {
				return fmt.Errorf("%s lists %q, want %q", query, got, want)
			}
			return nil
		})
	}

	awaitLetters(c, "?limit=3", "c b a wide")
	awaitLetters(narrow, "?limit=1", "c b a")
	must(t, says(narrow.get(http.StatusOK, path).raw, `"code":"delivery_exhausted"`, "HTTP 500"))
	c.as(globexKey).get(http.StatusNotFound, path)
	c.as(globexKey).post(http.StatusNotFound, path+"/redrive")
	for _, query := range []string{"?cursor=4", "?unresolved=yes", "?resolved=false", "?limit=0"} {
		c.get(http.StatusBadRequest, path+query)
	}
	c.send(http.StatusBadRequest, "POST", path+"/redrive", []byte(`{"offsets":[]}`))

	answer := narrow.send(http.StatusAccepted, "POST", path+"/redrive", []byte(`{"offsets":[0,1,2,4,99]}`))
	must(t, says(answer.raw, `"accepted":[4]`, `"not_found":[0,1,2,99]`))
	awaitLetters(narrow, "?limit=9", "c b+ a")
	narrow.send(http.StatusAccepted, "POST", "/eep/subscriptions/reused/redeliver", []byte(`{"event_ids":["c"]}`))
	awaitLetters(narrow, "?unresolved=true", "a")
	narrow.send(http.StatusAccepted, "POST", path+"/redrive", []byte(`{"unresolved":true}`))
	awaitLetters(c, "?unresolved=true", "wide")
	narrow.post(http.StatusAccepted, path+"/redrive")
	s.awaitAcknowledgedSince(0, "b", "c", "a", "a", "b", "c")
}

func TestARedriveOverTheAPIGoesOnFromItsCursor(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms", "--pause-after-failures=1000")
	c := d.startAPI().as(adminKey)
	s := d.subscribe("many", deadLettering.with(batchesOf(500)))
	events := make([]*kgo.Record, 1100)
	for i := range events {
		events[i] = repairEvent(fmt.Sprint("e-", i), repairShop, "entity.made")
	}
	d.exhaust(events, s)
	calls := 0
	for cursor := ""; calls == 0 || cursor != ""; calls++ {
		cursor = c.send(http.StatusAccepted, "POST", "/eep/subscriptions/many/dead-letters/redrive", fields{"cursor": cursor}.json()).NextCursor
	}
	if s.awaitOnce(events); calls < 2 {
		t.Errorf("one call took all %d letters", len(events))
	}
}

func TestAPausedSubscriptionIsTestedAtItsVerifiedURLOnly(t *testing.T) {
	d := deploy(t, 1)
	c := d.startAPI()
	s, created := d.subscribeOver(c, nil)
	c.post(http.StatusOK, created.path()+"/pause")
	c.awaitStatus(created.path(), "paused")

	must(t, says(d.cli("subscriptions", "test", s.id), "HTTP 200"))
	test := c.post(http.StatusAccepted, created.path()+"/test")

	if got := s.awaitRequests(2)[1].EventIDs; !slices.Equal(got, []string{test.EventID}) || !c.get(http.StatusOK, created.path()).is("paused") {
		t.Errorf("the endpoint got %q, or the subscription was resumed", got)
	}
	unverified := d.newReceiver()
	c.patch(http.StatusOK, created.path(), fields{"delivery_url": unverified.URL})
	must(t, says(c.post(http.StatusConflict, created.path()+"/test").raw, "not been verified"))
	d.cliFails([]string{"subscriptions", "test", s.id}, "not been verified")
	if got := unverified.Requests(); len(got) > 0 {
		t.Errorf("an endpoint that was not verified got %+v", got)
	}
}

func TestWrappedRecordsAndNoticesAreRedeliveredAsTheyWere(t *testing.T) {
	d := deploy(t, 1, "--wrap-events=true")
	d.start()
	alerts := d.subscribe("alerts", fields{"feed": "notices", "event_types": []string{"com.eep.subscription.paused"}})
	wrapped := d.subscribe("wrapped", nil)
	d.produce(&kgo.Record{Value: []byte(`{"paid":true}`)})
	original := wrapped.awaitRequests(1)[0]

	d.cli("subscriptions", "redeliver", "wrapped", original.EventIDs[0], "--wrap-events")
	requireBody(t, wrapped.awaitRequests(2)[1], string(original.Body))

	d.cli("subscriptions", "pause", "wrapped")
	notice := alerts.awaitRequests(1)[0]
	d.cli("subscriptions", "redeliver", "alerts", notice.EventIDs[0])
	requireBody(t, alerts.awaitRequests(2)[1], string(notice.Body))
}
