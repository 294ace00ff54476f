package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// eventPage returns the console's page of one event, which lists who got it.
func (c apiCaller) eventPage(query string) string {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.base+"/console/events/event?"+query, nil)
	must(c.t, err)
	request.AddCookie(&http.Cookie{Name: "eep_key", Value: c.key})
	response, err := grantBrowser.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(c.t, err)
	must(c.t, says(string(page), "Who got it"))
	return string(page)
}

func TestTraceByEveryWayOfAsking(t *testing.T) {
	const otherSource = "did:web:other.example"
	d := deploy(t, 1, "--max-event-bytes=4096")
	acme := d.startAPI()
	d.subscribe("plain", tracedOwner)
	d.subscribe("loud", tracedOwner.with(fields{"template": fields{"text": "{{data.note}} {{data.note}}"}}))
	d.subscribe("picky", tracedOwner.with(fields{"filter": where("data.total", "gt", 100)}))
	alerts := d.subscribeToNotices("alerts", fields{"owner": "acme"})
	d.subscribe("resting", tracedOwner).update(fields{"paused": true}, state.Paused)
	d.produce(&kgo.Record{Value: fields{
		"specversion": "1.0", "id": "e", "source": tracedSource, "type": "com.example.entity.updated", "subject": "order-1",
		"data": fields{"total": 1, "note": strings.Repeat("x", 3000)},
	}.json()}, tracedEvent("e", otherSource, 1))
	acme.awaitVerdict("plain", "e", manage.VerdictDelivered, "was delivered at")
	acme.awaitVerdict("loud", "e", manage.VerdictDeadLettered, "template is too large")

	t.Log("the command")
	for _, args := range [][]string{{"e", "--source=" + tracedSource}, {"--subject=order-1", "--from=1h"}} {
		var got manage.Recipients
		must(t, json.Unmarshal([]byte(d.cli(append([]string{"events", "trace", "--json"}, args...)...)), &got))
		var verdicts []string
		for _, one := range got.Traces {
			verdicts = append(verdicts, one.SubscriptionID+" "+string(one.Verdict))
		}
		if all := strings.Join(verdicts, ", "); all != "loud dead_lettered, plain delivered, resting owed" {
			t.Errorf("%q gives %s", args, all)
		}
	}
	must(t, says(d.cli("events", "trace", "e"), "offset 1", "No subscription selects it"))
	must(t, says(d.cli("events", "trace", "e", "--subscription=plain", "--from=1h"), "offset 0", "delivered"))
	must(t, says(d.cli("events", "trace", "e", "--subscription=plain", "--source="+otherSource), "filtered", "source_did"))
	must(t, says(d.cli("events", "trace", "--subject=order-1", "--subscription=picky"), "filtered", "the value is 1"))

	t.Log("MCP")
	reply := connectMCP(acme).call("trace_event", fields{"subscription_id": "plain", "event_id": "e", "source_did": tracedSource}).text
	must(t, says(reply, `"verdict":"delivered"`, `"attempt_count":1`, `"outcome":"delivered"`))
	if strings.Contains(reply, "xxx") {
		t.Errorf("the reply has the event: %s", reply)
	}

	t.Log("a notice")
	alerts.awaitNotices("paused resting")
	var notice struct{ ID string }
	must(t, json.Unmarshal(alerts.Requests()[0].Body, &notice))
	if got := acme.awaitVerdict("alerts", notice.ID, manage.VerdictDelivered, "was delivered at"); got.Topic != d.topic("notices") {
		t.Errorf("the notice is in %s", got.Topic)
	}
	d.subscribeToNotices("others", fields{"owner": "globex"})
	acme.as(globexKey).awaitVerdict("others", notice.ID, manage.VerdictNotFound)

	t.Log("the console, where a processor's index names an admin's recipients")
	// Nothing is logged for this one, so only the index can name it.
	d.subscribe("late", tracedOwner.with(fields{"filter": where("data.total", "lt", 5), "start_from": time.Now().UTC().Format(time.RFC3339Nano)}))
	page := acme.as(adminKey).eventPage("id=e&source=" + tracedSource)
	must(t, says(page, "Delivered", "Dead-lettered", "Still owed", "Before the start"))
	if strings.Contains(page, "Filtered out") {
		t.Errorf("the page lists a subscription that does not select the event: %s", page)
	}
}

func TestTraceListsWhoGotAnEventWhateverBecameOfThem(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	acme := d.startAPI()
	narrowed, deleted, remade := d.subscribe("narrowed", tracedOwner), d.subscribe("deleted", tracedOwner), d.subscribe("remade", tracedOwner)
	failed, rejected := d.subscribe("failed", tracedOwner), d.subscribe("rejected", tracedOwner)
	failed.Answer(testbed.Always(500))
	d.produceTraced("e", 1)
	for _, id := range []string{"narrowed", "deleted", "remade", "rejected"} {
		acme.awaitVerdict(id, "e", manage.VerdictDelivered, "was delivered at")
	}
	await(t, func() error { return says(acme.get(200, "/eep/subscriptions/failed/delivery-log").raw, "500") })

	narrowed.update(fields{"filter": where("data.total", "gt", 100)}, state.Active)
	rejected.update(fields{"feed": "notices"}, state.Rejected)
	for _, s := range []*subscriber{deleted, remade, failed} {
		s.delete()
		s.awaitTombstone()
	}
	d.subscribe("remade", fields{"start_from": time.Now().Add(-time.Millisecond).UTC().Format(time.RFC3339Nano)})

	var got []string
	for _, one := range repairReply[manage.Recipients](t, d.cli("events", "trace", "e", "--json")).Traces {
		got = append(got, fmt.Sprint(one.SubscriptionID, " ", one.Verdict, " ", one.Deleted, " ", len(one.Attempts)))
	}
	want := []string{
		"deleted delivered true 1", "failed unknown true 1", "narrowed delivered false 1", "rejected delivered false 1",
		"remade before_start false 0", "remade delivered true 1",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the recipients are %q, want %q", got, want)
	}
	must(t, says(d.cli("events", "trace", "e"), "has since been deleted"))

	// The log does not say whose a deleted subscription was.
	for key, want := range map[string]int{adminKey: 3, acmeKey: 0, globexKey: 0} {
		if n := strings.Count(acme.as(key).eventPage("id=e"), "has since been deleted"); n != want {
			t.Errorf("%s sees %d deleted subscriptions, want %d", key, n, want)
		}
	}
}
