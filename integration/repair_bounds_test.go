package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func TestAScopedKeyRepairsOnlyEventsInItsScope(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	c := d.startAPI()
	scope := fields{"match": "all", "conditions": []fields{{"path": "id", "op": "eq", "value": "mine"}}}
	created := c.as(adminKey).send(http.StatusCreated, "POST", "/eep/keys", fields{"owner": "acme", "sources": []string{"*"}, "scope": scope}.json())
	scoped := c.as(repairReply[struct{ Key string }](t, created.raw).Key)
	s := d.subscribe("narrowed", deadLettering.with(fields{"owner": "acme"}))
	d.exhaust([]*kgo.Record{repairEvent("hidden", repairShop, "entity.made"), repairEvent("mine", repairShop, "entity.made")}, s)
	const path = "/eep/subscriptions/narrowed"
	both := fields{"event_ids": []string{"hidden", "mine", "absent"}}.json()

	scoped.get(http.StatusForbidden, path+"/dead-letters")
	scoped.post(http.StatusForbidden, path+"/dead-letters/redrive")
	scoped.send(http.StatusForbidden, "POST", path+"/redeliver", both)

	s.update(fields{"scope": scope}, state.Active)
	if got := lettersOver(scoped, path+"/dead-letters?limit=1"); got != "mine" {
		t.Errorf("the key lists %q", got)
	}
	must(t, says(scoped.send(http.StatusAccepted, "POST", path+"/dead-letters/redrive", []byte(`{"offsets":[0,1,9]}`)).raw, `"accepted":[1]`, `"not_found":[0,9]`))
	must(t, says(scoped.send(http.StatusAccepted, "POST", path+"/redeliver", both).raw, `"accepted":["mine"]`, `"not_found":["hidden","absent"]`, `"not_selected":[]`))
	s.awaitAcknowledgedSince(0, "mine", "mine")
}

func TestSendingAgainStoresNothingUnlessItResolvesALetter(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	c := d.startAPI()
	s := d.subscribe("orders", deadLettering.with(fields{"owner": "acme", "source_did": repairShop}))
	d.exhaust([]*kgo.Record{repairEvent("lettered", repairShop, "entity.made")}, s)
	d.produce(repairEvent("fine", repairShop, "entity.made"))
	s.awaitAcknowledgedSince(0, "fine")
	const path = "/eep/subscriptions/orders"
	d.cli("dead-letters", "redrive")

	for range 3 {
		c.send(http.StatusAccepted, "POST", path+"/redeliver", []byte(`{"event_ids":["lettered","fine"]}`))
		c.post(http.StatusAccepted, path+"/dead-letters/redrive")
	}

	var resolutions int
	await(t, func() error {
		records := d.readAll(d.topic("checkpoints"))
		count := func(prefix string, ended bool) int {
			return len(slices.DeleteFunc(slices.Clone(records), func(r *kgo.Record) bool {
				return !strings.HasPrefix(string(r.Key), prefix) || ended != (len(r.Value) == 0)
			}))
		}
		if resolutions = count("resolved/", false); count("errand/", true) < 7 {
			return fmt.Errorf("%d of 7 requests have ended", count("errand/", true))
		}
		return nil
	})
	if resolutions != 1 {
		t.Errorf("one letter left %d resolutions", resolutions)
	}
}

func TestAnOwnersWaitingRedeliveriesAreBounded(t *testing.T) {
	d := deploy(t, 1)
	c := d.startAPI()
	d.produce(repairEvent("e", "did:web:example.com", "entity.made"))
	body := fields{"event_ids": []string{"e"}}.json()
	for range 5 {
		s, created := d.subscribeOver(c, fields{"timeout_ms": 120000})
		s.Answer(testbed.Hang)
		for range 100 {
			c.send(http.StatusAccepted, "POST", created.path()+"/redeliver", body)
		}
	}
	_, idle := d.subscribeOver(c, nil)
	must(t, says(c.send(http.StatusTooManyRequests, "POST", idle.path()+"/redeliver", body).raw, "owner"))
	c.post(http.StatusAccepted, idle.path()+"/test")
	c.as(adminKey).send(http.StatusAccepted, "POST", idle.path()+"/redeliver", body)
}
