package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// subscribeToNotices starts at the earliest, so that no test depends on the margin of a start "now".
func (d *deployment) subscribeToNotices(id string, f fields) *subscriber {
	d.t.Helper()
	return d.subscribe(id, fields{"feed": "notices", "start_from": "earliest"}.with(f))
}

// awaitNotices waits until the subscriber has acknowledged just these, each as "KIND SUBJECT".
func (s *subscriber) awaitNotices(want ...string) {
	s.d.t.Helper()
	await(s.d.t, func() error {
		var got []string
		for _, r := range s.Requests() {
			var notice struct{ Type, Subject string }
			if must(s.d.t, json.Unmarshal(r.Body, &notice)); r.Acknowledged() {
				got = append(got, strings.TrimPrefix(notice.Type, "com.eep.subscription.")+" "+notice.Subject)
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has the notices %q, want %q", s.id, got, want)
		}
		return nil
	})
}

// awaitNoticesRead waits until `show` has the subscription at the end of the notices topic, and in no other.
func (s *subscriber) awaitNoticesRead() {
	s.d.t.Helper()
	await(s.d.t, func() error {
		var shown struct {
			Partitions []struct {
				Topic         string
				Position, End int64
			}
		}
		must(s.d.t, json.Unmarshal([]byte(s.d.cli("subscriptions", "show", s.id, "--json")), &shown))
		if p := shown.Partitions; len(p) != 1 || p[0].Topic != s.d.topic("notices") || p[0].Position != p[0].End {
			return fmt.Errorf("show has %+v", p)
		}
		return nil
	})
}

func TestANoticeReachesItsOwnerAlone(t *testing.T) {
	d := deploy(t, 2, "--notice-after=200ms")
	first := d.start()
	acme, globex := d.subscribeToNotices("acme-alerts", fields{"owner": "acme"}), d.subscribeToNotices("globex-alerts", fields{"owner": "globex"})
	nobody, operator := d.subscribeToNotices("ownerless", nil), d.subscribeToNotices("operator", fields{"all_owners": true})
	orders, other := d.subscribe("orders", fields{"owner": "acme"}), d.subscribe("other", fields{"owner": "globex"})

	orders.Answer(testbed.Always(http.StatusInternalServerError))
	forged := d.produce(envelope("forged", fields{"type": "com.eep.subscription.paused", "subject": "forged", "data": fields{"owner": "acme"}}))
	acme.awaitNotices("failing orders")
	body := string(acme.Requests()[0].Body)
	must(t, says(body, `"subscription_id":"orders"`, `"owner":"acme"`, "500"))
	if strings.Contains(body, testSecret) || strings.Contains(body, "/hook") || strings.Contains(body, "forged") {
		t.Errorf("the notice tells too much: %s", body)
	}

	// The registrar and the notices move to another processor together, and repeat nothing.
	second := d.start()
	d.stop(first)
	d.awaitLog(second, "delivering notices")
	orders.Answer(testbed.Always(http.StatusOK))
	acme.awaitNotices("failing orders", "recovered orders")
	other.awaitExactly(forged)
	other.update(fields{"paused": true}, state.Paused)
	globex.awaitNotices("paused other")
	operator.awaitNotices("failing orders", "recovered orders", "paused other")
	nobody.awaitNoticesRead()
	nobody.awaitNotices()
	acme.awaitNotices("failing orders", "recovered orders")
	orders.awaitExactly(forged)

	d.awaitMetric(second, 2, "eep_partitions_owned")
	must(t, says(d.cli("subscriptions", "show", "ownerless"), "no notice yet"))
	metrics, err := second.Get("/metrics")
	must(t, err)
	must(t, says(metrics, fmt.Sprintf(`eep_head_lag_events{partition="0",topic=%q}`, d.topic("notices"))))
	if shown := d.cli("subscriptions", "show", "orders", "--json"); strings.Contains(shown, d.topic("notices")) {
		t.Errorf("an ordinary subscription has a position among the notices:\n%s", shown)
	}

	globex.write(fields{"seek": fields{"id": "again", "to": "earliest"}})
	globex.awaitNotices("paused other", "paused other")
	if status := globex.update(fields{"feed": nil}, state.Rejected); status.Error.Pointer != "/feed" || status.Owner != "globex" || status.CreatedAt.IsZero() {
		t.Errorf("the status is %+v", status)
	}
}

func TestAFailingSubscriptionToNoticesHoldsNoOffset(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	alerts, orders := d.subscribeToNotices("alerts", fields{"start_from": "now"}), d.subscribe("orders", nil)
	alerts.Answer(testbed.Always(http.StatusInternalServerError))
	orders.update(fields{"paused": true}, state.Paused)
	alerts.awaitFailing()
	d.produce(series("e", 3)...)
	d.awaitCommitted(3)
	offsets, err := d.admin.FetchOffsets(d.context(), d.group)
	if must(t, err); len(offsets) != 1 {
		t.Errorf("the group has the offsets %v", offsets)
	}

	d.stop(p)
	alerts.Answer(testbed.Always(http.StatusOK))
	d.start()
	alerts.awaitNotices("paused orders")
	alerts.awaitHealthy()
}

func TestNoticesFollowTheirTopicAsItGoesAndComes(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	alerts, before, during := d.subscribeToNotices("alerts", nil), d.subscribe("before", nil), d.subscribe("during", nil)
	before.update(fields{"paused": true}, state.Paused)
	alerts.awaitNotices("paused before")
	alerts.awaitNoticesRead()

	_, err := d.admin.DeleteTopic(d.context(), d.topic("notices"))
	must(t, err)
	during.update(fields{"paused": true}, state.Paused)
	d.awaitLog(p, "feature is off", "notices", "topics apply")
	must(t, says(d.cli("subscriptions", "show", "alerts"), d.topic("notices"), "topics apply"))
	d.requireDelivery()

	d.applyTopics()
	alerts.awaitNotices("paused before", "paused during")
}

func TestStatusesAreWrittenWithoutTheRightsToNotices(t *testing.T) {
	t.Parallel()
	kafka := startSecuredKafka(t)
	for missing, said := range map[string]string{"Write": "lacks the Write right", "Read": "lacks the Read right", "": "no right"} {
		t.Run(said, func(t *testing.T) {
			t.Parallel()
			d := kafka.deploy(t)
			d.cliAs(plainLogin, "topics", "apply")
			rights := d.documentedRights("processor")
			isWithheld := func(r right) bool { return r.name == "eep.notices" && (missing == "" || r.operation == missing) }
			p := d.start(append(d.scramUser("processor", slices.DeleteFunc(slices.Clone(rights), isWithheld)), "--create-topics=false")...)
			alerts := d.subscribeToNotices("alerts", nil)
			d.subscribe("orders", nil).update(fields{"paused": true}, state.Paused)
			d.awaitLog(p, "feature is off", "notices", said)
			d.requireDelivery()

			d.grant(d.group+"-processor", slices.DeleteFunc(rights, func(r right) bool { return !isWithheld(r) }))
			alerts.awaitNotices("paused orders")
		})
	}
}

func TestARefusedNoticeHoldsUpNoStatus(t *testing.T) {
	d := deploy(t, 1)
	d.createTopic(d.topic("notices"), 2, map[string]string{"max.message.bytes": "100"})
	p := d.start()
	d.subscribe("orders", nil).update(fields{"paused": true}, state.Paused)
	d.awaitLog(p, "feature is off", "notices", "max.message.bytes")
	d.configure(d.topic("notices"), map[string]string{"max.message.bytes": "100000"})
	d.subscribeToNotices("alerts", nil).awaitNotices("paused orders")
}

func TestALeasesEndIsToldToWhoeverOwnsTheID(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	acme, globex := d.subscribeToNotices("acme-alerts", fields{"owner": "acme"}), d.subscribeToNotices("globex-alerts", fields{"owner": "globex"})
	d.subscribe("leased", fields{"owner": "acme"}).delete()
	s := d.subscribe("leased", fields{"owner": "globex", "lease_seconds": 300})

	s.endLeaseIn(9 * time.Second)
	globex.awaitNotices("expiring leased", "expired leased")
	acme.awaitNoticesRead()
	acme.awaitNotices()
}

func TestAGapIsTold(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	alerts, s := d.subscribeToNotices("alerts", nil), d.subscribe("orders", nil)
	d.produce(series("first", 1)...)
	d.awaitNoLag()
	s.update(fields{"paused": true}, state.Paused)
	alerts.awaitNotices("paused orders")
	d.stop(p) // so that the events are in no memory
	d.produce(series("lost", 3)...)
	d.expire(4)
	d.start()
	s.update(fields{"paused": false}, state.Active)
	alerts.awaitNotices("paused orders", "gap orders")
	must(t, says(string(alerts.Requests()[1].Body), `"first_offset":1`, `"last_offset":3`))
}
