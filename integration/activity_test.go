package integration

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func (c apiCaller) awaitHour(id, wanted string, holds func(manage.Summary) bool) (a manage.Activity) {
	c.t.Helper()
	c.awaitAnswer("/eep/subscriptions/"+id+"/activity", wanted, func(answer apiAnswer) bool {
		a = manage.Activity{}
		must(c.t, json.Unmarshal([]byte(answer.raw), &a))
		return a.Off == "" && holds(a.Hour)
	})
	return a
}

func TestActivityCountsAndRanksByWhatIsReallyOwed(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	admin := d.startAPI().as(adminKey)
	d.subscribe("a-paused", fields{"event_types": []string{"none.of.these"}}).update(fields{"paused": true}, state.Paused)
	busy, failing := d.subscribe("busy", batchesOf(10)), d.subscribe("failing", nil)
	failing.Answer(inTurn(testbed.Reply{Status: 500}, testbed.Reply{}))
	busy.awaitOnce(d.produce(series("e", 30)...))

	a := admin.awaitHour("busy", "30 events", func(h manage.Summary) bool { return h.Events == 30 && h.DelayMS == 0 })
	if len(a.Minutes) != 60 || a.Hour.Requests != int64(len(busy.awaitRequests(3))) || a.Hour.Failures != 0 {
		t.Errorf("got %+v in %d minutes", a.Hour, len(a.Minutes))
	}
	admin.awaitHour("failing", "a failure and a delay", func(h manage.Summary) bool { return h.Failures == 1 && h.Events == 0 && h.DelayMS > 0 })
	for sort, first := range map[string]string{"delay": "failing", "failures": "failing", "events": "busy", "id": "a-paused"} {
		admin.awaitAnswer("/eep/subscriptions?limit=1&sort="+sort, first, func(a apiAnswer) bool { return a.Subscriptions[0].ID == first })
	}
	var top []apiAnswer
	must(t, json.Unmarshal([]byte(d.cli("subscriptions", "top", "--json", "--limit=2")), &top))
	if len(top) != 2 || top[0].ID != "failing" {
		t.Errorf("top gives %+v", top)
	}
	table := d.cli("subscriptions", "top")
	t.Log("\n" + table)
	must(t, says(table, "DELAY", "failing", "?"))
	if page := admin.get(200, "/eep/subscriptions?status=paused&unknown=1"); page.Count != 1 {
		t.Errorf("got %s", page.raw)
	}
	admin.get(400, "/eep/subscriptions?sort=lag")
	admin.get(400, "/eep/subscriptions/busy/activity?unknown=1")

	admin.post(200, "/eep/subscriptions/failing/resume")
	admin.awaitHour("failing", "nothing owed", func(h manage.Summary) bool { return h.Events == 30 && h.DelayMS == 0 })

	// The counts outlast a seek, but not a deletion.
	busy.update(fields{"seek": fields{"id": "1", "to": "earliest"}}, state.Active)
	admin.awaitHour("busy", "the replay as well", func(h manage.Summary) bool { return h.Events == 60 })
	busy.delete()
	d.subscribe("busy", fields{"event_types": []string{"none.of.these"}})
	if a := admin.awaitHour("busy", "any answer", func(manage.Summary) bool { return true }); a.Hour.Requests != 0 {
		t.Errorf("the new subscription has %+v", a.Hour)
	}
}

func TestActivityIsWrittenOnlyWhenSomethingHappened(t *testing.T) {
	d := deploy(t, 1)
	// A stop writes whatever there is to report.
	p := d.start()
	s := d.subscribe("s", nil)
	d.stop(p)
	if records := d.readAll(d.topic("activity")); len(records) != 0 {
		t.Errorf("an idle processor wrote %d records", len(records))
	}
	d.start()
	s.awaitOnce(d.produce(series("e", 1)...))
	await(t, func() error {
		if len(d.readAll(d.topic("activity"))) == 0 {
			return errors.New("the delivery is not reported")
		}
		return nil
	})
}

func TestActivityIsOffWithoutItsTopicAndComesBackWithIt(t *testing.T) {
	d := deploy(t, 1, "--create-topics=false")
	d.cli("topics", "apply")
	_, err := d.admin.DeleteTopic(d.context(), d.topic("activity"))
	must(t, err)
	acme := d.startAPI()
	admin := acme.as(adminKey)
	d.awaitLog(d.processors[0], "a feature is off", "activity")
	s, created := d.subscribeOver(acme, nil)
	s.awaitOnce(d.produce(series("e", 1)...))

	admin.awaitAnswer(created.path()+"/activity", "the fix", func(a apiAnswer) bool { return says(a.raw, `"off"`, "topics apply") == nil })
	must(t, says(acme.get(200, created.path()+"/activity").raw, "does not provide counts", `"minutes":[]`))
	must(t, says(acme.get(200, "/eep/subscriptions?sort=delay").raw, created.ID, "activity_off"))
	d.cliFails([]string{"subscriptions", "top"}, "activity is off", "topics apply")

	d.cli("topics", "apply")
	d.awaitLog(d.processors[0], "a feature is on again", "activity")
	d.produce(series("later", 2)...)
	acme.awaitHour(created.ID, "the later events", func(h manage.Summary) bool { return h.Events >= 2 })
}

func TestActivityWaitsForTheRightToWriteIt(t *testing.T) {
	t.Parallel()
	d := startSecuredKafka(t).deploy(t)
	d.cliAs(plainLogin, "topics", "apply")
	withheld := right{"topic", "eep.activity", "Write"}
	// With Read it can see the topic, so the check of the topics finds nothing wrong.
	rights := slices.DeleteFunc(d.documentedRights("processor", "the HTTP API adds"), func(r right) bool { return r == withheld })
	p := d.start(append(d.scramUser("processor", rights), "--create-topics=false")...)
	d.awaitLog(p, "feature is off", "activity", "lacks the Write right")
	d.requireDelivery()

	d.grant(d.group+"-processor", []right{withheld})
	d.awaitLog(p, "feature is on again", "activity")
}
