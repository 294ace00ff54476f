package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

func requireExpiry(t *testing.T, a apiAnswer, in time.Duration) {
	t.Helper()
	if off := time.Until(a.ExpiresAt) - in; off.Abs() > 2*time.Minute {
		t.Errorf("it expires at %s, want in %s", a.ExpiresAt, in)
	}
}

func TestAPIStoresNothingOfABadRequest(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	s, created := d.subscribeOver(api, nil)

	for pointer, fault := range map[string]fields{
		"/filter/conditions/0/op":   {"filter": where("data.a", "regex", ".*")},
		"/filter/conditions/0/path": {"filter": where("data.__proto__", "eq", 1)},
		"/filter/conditions":        {"filter": fields{"match": "all", "conditions": []fields{}}},
		"/filter":                   {"filter": "data.a == 1"},
		"/filters":                  {"filters": nil},
		"/event_types/0":            {"event_types": []string{"com.*.updated"}},
		"/event_types":              {"event_types": nil},
		"/delivery_url":             {"delivery_url": "ftp://example.com/"},
		"/delivery_method":          {"delivery_method": "websocket"},
		"/delivery_secret":          {"delivery_secret": "short"},
		"/lease_seconds":            {"lease_seconds": 299},
		"/headers/Host":             {"headers": fields{"Host": "example.com"}},
		"/owner":                    {"owner": "acme"},
		"/subscription_id":          {"subscription_id": created.ID},
	} {
		for _, refusal := range []apiAnswer{api.subscribe(400, s.fields.with(fault)), api.patch(400, created.path(), fault)} {
			if refusal.Pointer != pointer {
				t.Errorf("want the pointer %s in %s", pointer, refusal.raw)
			}
		}
	}
	api.as(adminKey).subscribe(400, s.fields.with(fields{"tier": "platinum"}))
	valid := string(s.fields.json())
	for _, body := range []string{
		"", "null", "[]", valid[:len(valid)-1], valid + valid, "{\"metadata\":{\"a\":\"\xff\"}," + valid[1:],
		`{"paused":true,"paused":false,` + valid[1:], `{"metadata":{"a":"1","a":"2"},` + valid[1:],
		valid + strings.Repeat(" ", 256<<10),
	} {
		api.send(400, http.MethodPost, "/eep/subscribe", []byte(body))
		api.send(400, http.MethodPatch, created.path(), []byte(body))
	}
	api.get(400, "/eep/subscriptions?limit=0")
	api.get(400, "/eep/subscriptions?cursor=!")
	api.get(404, "/eep/nothing")
	if allowed := api.get(405, "/eep/subscribe").header.Get("Allow"); allowed != "POST" {
		t.Errorf("Allow is %q", allowed)
	}
	d.requireRecords(1)
}

func TestAPIKeepsOwnersApart(t *testing.T) {
	d := deploy(t, 1)
	acme := d.startAPI()
	globex := acme.as(globexKey)
	s, theirs := d.subscribeOver(acme, nil)
	d.subscribe("the-operators-own", nil)
	absent := globex.get(404, "/eep/subscriptions/absent")

	for _, path := range []string{theirs.path(), "/eep/subscriptions/the-operators-own"} {
		for _, call := range [][2]string{{"GET", ""}, {"PATCH", ""}, {"POST", "/pause"}, {"POST", "/resume"}, {"POST", "/test"}, {"GET", "/delivery-log"}} {
			if answer := globex.send(404, call[0], path+call[1], []byte("{}")); answer.raw != absent.raw {
				t.Errorf("%v tells another's subscription from none: %s", call, answer.raw)
			}
			for _, unknown := range []string{"", acmeKey[:len(acmeKey)-1], acmeKey + "0"} {
				acme.as(unknown).send(401, call[0], path+call[1], []byte("{}"))
			}
		}
		acme.as("").send(401, http.MethodDelete, path, nil)
		globex.send(204, http.MethodDelete, path, nil)
	}
	acme.as("").subscribe(401, s.fields)
	acme.as("").get(401, "/eep/subscriptions")
	acme.patch(400, theirs.path(), fields{"owner": nil})
	d.requireRecords(2)
	must(t, s.hasHadRequests(0)())

	own := globex.subscribe(201, s.fields)
	if own.ID == theirs.ID || own.Secret == theirs.Secret {
		t.Errorf("another owner's equal request got %s", own.raw)
	}
	if listed := globex.get(200, "/eep/subscriptions"); listed.Count != 1 || listed.Subscriptions[0].ID != own.ID {
		t.Errorf("globex sees %s", listed.raw)
	}
	admin := acme.as(adminKey)
	if listed := admin.get(200, "/eep/subscriptions"); listed.Count != 3 {
		t.Errorf("the admin sees %s", listed.raw)
	}
	admin.patch(200, theirs.path(), fields{"max_batch_size": 7})
	if after := acme.get(200, theirs.path()); after.BatchSize != 7 {
		t.Errorf("after the admin's patch its owner sees %s", after.raw)
	}
}

func TestAPIKeyReachesOnlyItsSourcesAndTiers(t *testing.T) {
	d := deploy(t, 1)
	acme := d.startAPI()
	narrow := acme.as(narrowAcmeKey)
	shop := fields{"source_did": "did:web:example.com:u:shop"}
	public, own := d.subscribeOver(narrow, shop)
	premium, wide := d.subscribeOver(acme, shop.with(fields{"tier": "premium"}))
	_, elsewhere := d.subscribeOver(acme, nil)

	for _, beyond := range []fields{
		{"source_did": nil}, {"source_did": "did:web:example.com:u:shop2"}, {"source_did": "*"},
		{"tier": "premium"}, {"tier": "platinum"}, {"verify_intent": false},
	} {
		narrow.subscribe(403, public.fields.with(beyond)) // for the tier, this would be a renewal
		narrow.patch(403, own.path(), beyond)
	}
	acme.subscribe(403, public.fields.with(fields{"source_did": "did:web:example.org"}))
	acme.subscribe(403, public.fields.with(fields{"source_did": nil}))
	// The same owner's other key made these two.
	for _, path := range []string{wide.path(), elsewhere.path()} {
		narrow.patch(403, path, fields{"delivery_url": public.URL})
		narrow.patch(403, path, fields{"seek": fields{"to": "earliest"}})
		narrow.post(403, path+"/resume")
		narrow.post(403, path+"/test")
		narrow.get(403, path+"/delivery-log")
	}
	narrow.subscribe(403, premium.fields)
	d.requireRecords(3)

	// The default tier, named or not, is open to every key and is no way past the gate.
	named, _ := d.subscribeOver(narrow, shop.with(fields{"tier": "public"}))
	from := fields{"source": shop["source_did"]}
	events := d.produce(envelope("trust", from.with(fields{"type": "com.example.trust.changed"})), envelope("other", nil), envelope("entity", from))
	d.awaitNoLag()
	public.awaitOnce(events[2:])
	named.awaitOnce(events[2:])
	premium.awaitOnce([]*kgo.Record{events[0], events[2]})
}

func TestAPIWaiverOfTheChallengeHoldsForOneURL(t *testing.T) {
	d := deploy(t, 1)
	acme := d.startAPI()
	_, created := d.subscribeOver(acme, nil)
	imported, other := d.newReceiver(), d.newReceiver()

	acme.as(adminKey).patch(200, created.path(), fields{"delivery_url": imported.URL, "verify_intent": false})

	acme.patch(200, created.path(), fields{"max_batch_size": 2})
	acme.patch(403, created.path(), fields{"delivery_url": other.URL})
	acme.patch(200, created.path(), fields{"delivery_url": other.URL, "verify_intent": true})
	acme.awaitStatus(created.path(), "active")
	if len(imported.Challenges()) != 0 || len(other.Challenges()) == 0 {
		t.Errorf("the endpoints had %d and %d challenges", len(imported.Challenges()), len(other.Challenges()))
	}
}

func TestAPIRenewalKeepsIdSecretAndPosition(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	s, created := d.subscribeOver(api, fields{"event_types": []string{"com.example.*", "org.*"}, "lease_seconds": 3600})
	requireExpiry(t, created, time.Hour)
	api.post(200, created.path()+"/pause")
	held := d.produce(series("held", 3)...)

	renewed := api.subscribe(200, s.fields.with(fields{"event_types": []string{"org.*", "com.example.*"}, "lease_seconds": nil, "delivery_secret": testSecret}))

	if renewed.ID != created.ID || renewed.Secret != created.Secret || !renewed.is("paused") {
		t.Errorf("created %s\nrenewed %s", created.raw, renewed.raw)
	}
	requireExpiry(t, renewed, 30*24*time.Hour)
	api.awaitAnswer(created.path(), "a lag of 3", func(a apiAnswer) bool { return a.Lag == 3 })
	api.post(200, created.path()+"/resume")
	s.awaitOnce(held)
	must(t, verifyAsEEP(created.Secret, s.Requests()[0]))
	api.subscribe(201, s.fields.with(fields{"filter": where("data.n", "gt", 1)}))
}

func TestAPIChangesDoNotExtendTheLease(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	_, created := d.subscribeOver(api, fields{"lease_seconds": 3600})
	time.Sleep(2 * time.Second) // a renewal would now move the expiry by more than the second allowed below

	api.post(200, created.path()+"/pause")
	api.post(200, created.path()+"/resume")
	changed := api.patch(200, created.path(), fields{"max_batch_size": 5})

	if moved := changed.ExpiresAt.Sub(created.ExpiresAt); moved > time.Second || moved < -time.Minute {
		t.Errorf("three changes moved the expiry by %s", moved)
	}
	requireExpiry(t, api.patch(200, created.path(), fields{"lease_seconds": 7200}), 2*time.Hour)
	requireExpiry(t, api.patch(200, created.path(), fields{"lease_seconds": nil}), 30*24*time.Hour)
}

func TestAPIConcurrentCallsOnTwoProcessorsLoseNothing(t *testing.T) {
	d := deploy(t, 2)
	apis := []apiCaller{d.startAPI(), d.startAPI()}
	request := requestFor(d.newReceiver())
	together := func(method, path string, body func(i int) fields) []apiAnswer {
		answers, failures := make([]apiAnswer, 8), make([]error, 8)
		var calls sync.WaitGroup
		for i := range answers {
			calls.Go(func() { answers[i], failures[i] = apis[i%2].try(method, path, body(i).json()) })
		}
		calls.Wait()
		for _, err := range failures {
			must(t, err)
		}
		return answers
	}

	answers := together(http.MethodPost, "/eep/subscribe", func(int) fields { return request })
	first := answers[0]
	for _, a := range answers {
		if a.ID == "" || a.ID != first.ID || a.Secret != first.Secret {
			t.Fatalf("equal requests got\n%s%s", first.raw, a.raw)
		}
	}
	if others := slices.DeleteFunc(answers, func(a apiAnswer) bool { return a.code == 200 }); len(others) != 1 || others[0].code != 201 {
		t.Errorf("want one 201 among the renewals, got %+v", others)
	}

	together(http.MethodPatch, first.path(), func(i int) fields { return fields{"metadata": fields{fmt.Sprint(i): "set"}} })
	if after := apis[0].get(200, first.path()); len(after.Metadata) != 8 {
		t.Errorf("of 8 patches there remain %v", after.Metadata)
	}
}

func TestAPICallerSeesItsWritesOnEveryProcessor(t *testing.T) {
	d := deploy(t, 2)
	writer, reader := d.startAPI(), d.startAPI()
	request := requestFor(d.newReceiver()).with(fields{"headers": fields{"Authorization": "Bearer hidden-value"}})
	var ids []string
	for i := range 7 {
		created := writer.subscribe(201, request.with(fields{"filter": where("data.n", "eq", i)}))
		writer.patch(200, created.path(), fields{"max_batch_size": 9, "previous_delivery_secret": testSecret})
		shown := reader.get(200, created.header.Get("Location"))
		if shown.BatchSize != 9 || says(shown.raw, "Authorization", `"partitions"`) != nil {
			t.Fatalf("the other processor shows %s", shown.raw)
		}
		for _, private := range []string{"whsec_", "hidden-value", "tracking"} {
			if strings.Contains(shown.raw+reader.get(200, "/eep/subscriptions").raw, private) {
				t.Fatalf("%s is shown", private)
			}
		}
		ids, writer, reader = append(ids, created.ID), reader, writer
	}
	writer.send(204, http.MethodDelete, "/eep/subscriptions/"+ids[0], nil)
	reader.get(404, "/eep/subscriptions/"+ids[0])
	reader.send(204, http.MethodDelete, "/eep/subscriptions/"+ids[0], nil)

	one := reader.get(200, "/eep/subscriptions?limit=3")
	two := writer.get(200, "/eep/subscriptions?limit=3&cursor="+one.NextCursor)
	var listed []string
	for _, s := range slices.Concat(one.Subscriptions, two.Subscriptions) {
		listed = append(listed, s.ID)
	}
	if !slices.Equal(listed, slices.Sorted(slices.Values(ids[1:]))) || two.Count != 3 || two.NextCursor != "" {
		t.Errorf("the pages are\n%s%s", one.raw, two.raw)
	}
}

func TestAPIPausesResumesAndTests(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	api := d.startAPI()
	s, created := d.subscribeOver(api, nil)
	bystander, _ := d.subscribeOver(api, fields{"event_types": []string{"*"}})
	path := created.path()

	// The failure comes first: news of an update or of a test that succeeded can reach the partition late, and brings a retry forward.
	api.post(409, path+"/resume")
	s.Answer(inTurn(testbed.Reply{Status: 500}, testbed.Reply{}))
	d.produce(series("e", 1)...)
	api.awaitAnswer(path, "an error", func(a apiAnswer) bool { return strings.HasPrefix(a.LastError, "HTTP 500: ") })
	api.post(200, path+"/resume")
	api.awaitAnswer(path+"/delivery-log", "2 attempts", func(a apiAnswer) bool { return len(a.Attempts) == 2 })

	if paused := api.post(200, path+"/pause"); !paused.is("paused") || paused.Reason != "requested" {
		t.Errorf("pause answers %s", paused.raw)
	}
	api.post(409, path+"/pause")
	api.post(200, path+"/resume")
	api.awaitStatus(path, "active")

	accepted := api.post(202, path+"/test")
	test := s.awaitRequests(3)[2]
	must(t, verifyAsStandardWebhook(created.Secret, test))
	requireAttributes(t, test.Body, fields{
		"id": accepted.EventID, "type": "com.eep.subscription.test", "specversion": "1.0", "eep_version": "0.1", "data": fields{"subscription_id": created.ID},
	})
	// The bystander selects the event, and must not get the test.
	bystander.awaitRequests(1)
	log := api.awaitAnswer(path+"/delivery-log", "3 attempts", func(a apiAnswer) bool { return len(a.Attempts) == 3 })
	must(t, bystander.hasHadRequests(1)())
	latest := api.get(200, path+"/delivery-log?limit=2").Attempts
	if log.Attempts[0].StatusCode != 500 || len(latest) != 2 || latest[0].Outcome != "delivered" || latest[1].EventIDs[0] != accepted.EventID {
		t.Errorf("the log is %s, and its latest two are %+v", log.raw, latest)
	}
}
