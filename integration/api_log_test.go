package integration

import (
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

func TestAPILogLeavesOutAnEarlierSubscriptionOfTheSameID(t *testing.T) {
	const path = "/eep/subscriptions/reused"
	d := deploy(t, 1)
	acme := d.startAPI()
	globex := acme.as(globexKey)
	d.subscribe("reused", fields{"owner": "acme", "source_did": "did:web:example.com"})
	d.produce(series("e", 1)...)
	acme.awaitAnswer(path+"/delivery-log", "an attempt", func(a apiAnswer) bool { return len(a.Attempts) == 1 })
	acme.send(204, "DELETE", path, nil)

	// A start of "now" may reach back a few seconds, so the new one must not select the earlier event itself.
	d.subscribe("reused", fields{"owner": "globex", "event_types": []string{"none.of.these"}})
	if log := globex.get(200, path+"/delivery-log"); len(log.Attempts) != 0 {
		t.Fatalf("the new owner sees %s", log.raw)
	}
	test := globex.post(202, path+"/test")
	globex.awaitAnswer(path+"/delivery-log", "an attempt", func(a apiAnswer) bool { return len(a.Attempts) > 0 })

	// After a seek the status no longer tells when the subscription was created.
	globex.patch(200, path, fields{"seek": fields{"to": "now"}})
	if log := globex.get(200, path+"/delivery-log"); len(log.Attempts) != 1 || log.Attempts[0].EventIDs[0] != test.EventID {
		t.Errorf("want the test event alone, but the new owner sees %s", log.raw)
	}
}

func TestAPIResumesBeforeTheStatusShowsTheFailure(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	api := d.startAPI()
	s, created := d.subscribeOver(api, nil)
	s.Answer(inTurn(testbed.Reply{Status: 500}, testbed.Reply{}))
	d.produce(series("e", 1)...)
	api.awaitAnswer(created.path()+"/delivery-log", "an attempt", func(a apiAnswer) bool { return len(a.Attempts) == 1 })

	api.post(200, created.path()+"/resume")

	api.awaitAnswer(created.path()+"/delivery-log", "the retry", func(a apiAnswer) bool { return len(a.Attempts) == 2 })
	// The failure may reach the status after all, and stays there until the retry is in a checkpoint. Once the
	// processor has that checkpoint and has answered a later record, no status with the failure is still to come.
	api.awaitAnswer(created.path(), "the retry's checkpoint", func(a apiAnswer) bool { return strings.Contains(a.raw, `"position":1`) })
	d.subscribe("later", nil)
	api.awaitAnswer(created.path(), "no failure", func(a apiAnswer) bool { return a.is("active") && a.LastError == "" })
	api.post(409, created.path()+"/resume")
}
