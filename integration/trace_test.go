package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

const tracedSource = "did:web:example.com:u:shop"

var tracedOwner = fields{"owner": "acme", "source_did": tracedSource}

func tracedEvent(id, source string, total int) *kgo.Record {
	return &kgo.Record{Value: fields{
		"specversion": "1.0", "id": id, "source": source, "type": "com.example.entity.updated", "data": fields{"total": total},
	}.json()}
}

// produceTraced returns once the clock has left the event's millisecond, so that what follows is later by its timestamp.
func (d *deployment) produceTraced(id string, total int) {
	d.t.Helper()
	d.produce(tracedEvent(id, tracedSource, total))
	for began := time.Now(); time.Since(began) < 2*time.Millisecond; {
		time.Sleep(time.Millisecond)
	}
}

func (c apiCaller) awaitVerdict(subscription, event string, want manage.Verdict, words ...string) (got manage.Trace) {
	c.t.Helper()
	await(c.t, func() error {
		got = manage.Trace{}
		must(c.t, json.Unmarshal([]byte(c.get(200, "/eep/subscriptions/"+subscription+"/events/"+event).raw), &got))
		if got.Verdict != want {
			return fmt.Errorf("%s is %s for %s, not %s: %s", event, got.Verdict, subscription, want, got.Detail)
		}
		return says(got.Detail, words...)
	})
	return got
}

func TestTraceFollowsAnEventFromOwedToDeliveredTwice(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	api := d.startAPI()
	s := d.subscribe("s", tracedOwner)
	s.Answer(inTurn(testbed.Reply{Status: 500}, testbed.Reply{}))
	d.produceTraced("first", 1)
	api.awaitVerdict("s", "first", manage.VerdictOwed, "in a batch", "500", "next attempt")
	d.produceTraced("second", 1)
	api.awaitVerdict("s", "second", manage.VerdictOwed, "behind a batch")

	api.post(200, "/eep/subscriptions/s/resume")
	got := api.awaitVerdict("s", "first", manage.VerdictDelivered, "after 1 failed attempt")
	if len(got.Attempts) != 2 || got.Topic != d.topic("events") || *got.Partition != 0 || *got.Offset != 0 || !strings.Contains(string(got.Event), `"total":1`) {
		t.Errorf("the trace is %+v", got)
	}
	api.awaitVerdict("s", "second", manage.VerdictDelivered)

	for query, want := range map[string]int{"event_id=first": 2, "event_id=firs": 0, "outcome=failed": 1, "outcome=delivered&event_id=second": 1, "since=1h": 3, "since=2999-01-01T00:00:00Z": 0} {
		if log := api.get(200, "/eep/subscriptions/s/delivery-log?"+query); len(log.Attempts) != want {
			t.Errorf("%s: want %d attempts in %s", query, want, log.raw)
		}
	}
	api.get(400, "/eep/subscriptions/s/delivery-log?outcome=lost")
	api.get(400, "/eep/subscriptions/s/delivery-log?since=yesterday")
	for _, limit := range []string{"20", "500"} {
		if out := d.cli("subscriptions", "log", "s", "--event-id=first", "--outcome=failed", "--since=2d", "--limit="+limit); strings.Count(out, "first") != 1 || strings.Contains(out, "second") {
			t.Errorf("want one failure, but the command prints %s", out)
		}
	}

	api.patch(200, "/eep/subscriptions/s", fields{"seek": fields{"to": "earliest"}})
	api.awaitVerdict("s", "first", manage.VerdictDelivered, "2 times", "after the seek")
}

func TestTraceGoesByTheFilterThatTheEventMet(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	widened := d.subscribe("widened", tracedOwner.with(fields{"filter": where("data.total", "gt", 100)}))
	narrowed := d.subscribe("narrowed", tracedOwner)
	narrowed.update(fields{"paused": true}, state.Paused)
	d.produceTraced("small", 7)
	api.awaitVerdict("widened", "small", manage.VerdictFiltered, "data.total gt 100", "the value is 7")
	api.awaitVerdict("narrowed", "small", manage.VerdictOwed, "paused")
	d.awaitCommitted(1)

	widened.update(fields{"filter": where("data.total", "gt", 0)}, state.Active)
	narrowed.update(fields{"filter": where("data.total", "gt", 50)}.with(fields{"paused": false}), state.Active)

	api.awaitVerdict("widened", "small", manage.VerdictFiltered, "data.total gt 100", "would select it now")
	api.awaitVerdict("narrowed", "small", manage.VerdictFiltered, "data.total gt 50")
}

func TestTraceNamesTheStartSeekOrResetThatPassedAnEvent(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	p := d.start()
	sought, reset := d.subscribe("sought", tracedOwner), d.subscribe("reset", tracedOwner)
	sought.update(fields{"paused": true}, state.Paused)
	reset.Answer(testbed.Always(500))
	d.produceTraced("e", 1)
	reset.awaitFailing()
	d.stop(p)
	d.awaitEmptyGroup()
	var offsets kadm.Offsets
	offsets.AddOffset(d.topic("events"), 0, 1, -1)
	await(t, func() error { return d.admin.CommitAllOffsets(t.Context(), d.group, offsets) })
	api := d.startAPI()
	api.awaitVerdict("reset", "e", manage.VerdictSkipped, "reset of the offsets")

	// A start at a time, unlike "now", never reaches back.
	after := time.Now().Add(-time.Millisecond).UTC().Format(time.RFC3339Nano)
	sought.update(fields{"seek": fields{"id": "1", "to": after}}, state.Paused)
	d.subscribe("later", tracedOwner.with(fields{"start_from": after}))
	api.awaitVerdict("sought", "e", manage.VerdictSkipped, "A seek to")
	api.awaitVerdict("later", "e", manage.VerdictBeforeStart, "before the subscription's start")
}

func TestTraceFindsDeadLettersAndGapsAlsoAfterRetention(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	api := d.startAPI()
	d.subscribe("fine", tracedOwner)
	d.subscribe("lettered", tracedOwner.with(fields{"on_exhausted": "dead_letter"})).Answer(testbed.Always(500))
	held := d.subscribe("held", tracedOwner)
	held.Answer(testbed.Always(410))
	d.produceTraced("e", 1)
	api.awaitVerdict("fine", "e", manage.VerdictDelivered)
	api.awaitVerdict("lettered", "e", manage.VerdictDeadLettered, "500")
	api.awaitVerdict("held", "e", manage.VerdictOwed, "410")
	must(t, says(d.cli("events", "trace", "e"), "fine", "delivered", "lettered", "dead_lettered", "held", "owed"))

	d.expire(1)

	api.awaitVerdict("fine", "e", manage.VerdictDelivered, "no longer kept")
	if got := api.awaitVerdict("lettered", "e", manage.VerdictDeadLettered); len(got.Event) == 0 {
		t.Error("the letter has the event, but the trace does not")
	}
	api.awaitVerdict("held", "e", manage.VerdictGap, "Retention")
}

func TestTraceWithoutADeliveryLogGoesByThePosition(t *testing.T) {
	d := deploy(t, 2, "--delivery-log=off")
	api := d.startAPI()
	d.subscribe("s", tracedOwner)
	d.produceTraced("e", 1)
	api.awaitVerdict("s", "e", manage.VerdictDelivered, "does not say when")
	// A command cannot know whether a gate kept the event back.
	must(t, says(d.cli("events", "trace", "e", "--subscription=s"), "unknown", "gates"))

	saved := api.subscribe(201, fields{"delivery_method": "sse", "source_did": tracedSource, "event_types": []string{"com.example.entity.*"}})
	api.awaitVerdict(saved.ID, "e", manage.VerdictUnknown, "saved selection")
}

func TestTraceTellsAKeyNothingBeyondItsGrants(t *testing.T) {
	d := deploy(t, 1)
	acme := d.startAPI()
	globex, admin := acme.as(globexKey), acme.as(adminKey)
	s := d.subscribe("s", tracedOwner)
	d.produce(tracedEvent("foreign", "did:web:other.example", 1), &kgo.Record{Value: []byte(`{"id":"broken","source":"` + tracedSource + `"}`)})
	d.produceTraced("own", 1)
	acme.awaitVerdict("s", "own", manage.VerdictDelivered)

	admin.awaitVerdict("s", "foreign", manage.VerdictFiltered, "source_did")
	admin.awaitVerdict("s", "broken", manage.VerdictInvalid, "type")
	absent := acme.get(200, "/eep/subscriptions/s/events/absent").raw
	must(t, says(absent, `"not_found"`, "goes back to"))
	for _, id := range []string{"foreign", "broken"} {
		if got := acme.get(200, "/eep/subscriptions/s/events/"+id).raw; strings.Replace(got, id, "absent", 1) != absent {
			t.Errorf("%s gives %s, but an absent event %s", id, got, absent)
		}
	}
	globex.get(404, "/eep/subscriptions/s/events/own")

	s.delete()
	s.awaitTombstone()
	d.subscribe("s", fields{"owner": "globex", "start_from": time.Now().Add(-time.Millisecond).UTC().Format(time.RFC3339Nano)})
	if got := globex.awaitVerdict("s", "own", manage.VerdictBeforeStart); len(got.Attempts) > 0 {
		t.Errorf("the new owner sees the attempts %+v", got.Attempts)
	}
}
