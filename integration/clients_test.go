package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	checkerKey    = "the-compliance-checker-012345"
	checkerEntity = "did:web:example.com"
)

func (d *deployment) startForChecker(flags ...string) apiCaller {
	addrs, err := testbed.FreeAddrs(1)
	must(d.t, err)
	keys := fields{"keys": []fields{{"key": checkerKey, "owner": "checker", "sources": []string{checkerEntity}, "limits": fields{"calls_per_minute": 1200}}}}
	d.start(append(flags, "--verify-intent=true", "--api-listen="+addrs[0], "--api-keys="+writeFile(d.t, "keys.json", string(keys.json())))...)
	return apiCaller{t: d.t, base: "http://" + addrs[0], key: checkerKey}
}

// checkerSubscription is the body that the checker sends.
func checkerSubscription(url string) fields {
	return fields{"source_did": checkerEntity, "event_types": []string{"com.example.entity.*"}, "delivery_method": "webhook", "delivery_url": url}
}

// These are the calls of EEP's compliance checker (@eep-dev/compliance-cli), in its order. Left out are those for what is
// not offered, such as entity pages and payments, and its 18 s wait for a heartbeat.
func TestTheComplianceCheckersCallsSucceed(t *testing.T) {
	d := deploy(t, 1)
	api := d.startForChecker("--did=did:web:example.com", "--public-url=https://events.example.com/v1/")

	api.as("").get(http.StatusOK, "/health")
	entity, err := api.as("").try(http.MethodGet, "/resolve?did="+checkerEntity, nil)
	must(t, err)
	must(t, says(strings.Join(entity.header.Values("Link"), ", "), `<https://events.example.com/v1/eep/subscribe>; rel="subscribe"`))

	// The test is asked for between the challenge and its status, which only a few rounds are sure to hit.
	for range 10 {
		receiver, challenged := d.newReceiver(), make(chan struct{}, 1)
		receiver.AnswerChallenges(func(r testbed.Request) testbed.Reply {
			select {
			case challenged <- struct{}{}:
			default:
			}
			return testbed.Confirm(r)
		})
		created := api.subscribe(http.StatusCreated, checkerSubscription(receiver.URL+"/hook"))
		select {
		case <-challenged:
		case <-d.context().Done():
			t.Fatal("no challenge came")
		}
		if accepted := api.post(http.StatusAccepted, created.path()+"/test"); !accepted.is("accepted") || accepted.ID != created.ID {
			t.Errorf("the test answers %s", accepted.raw)
		}
		test := (&subscriber{Receiver: receiver, d: d, id: created.ID}).awaitRequests(1)[0]
		must(t, verifyAsEEP(created.Secret, test))
		requireAttributes(t, test.Body, fields{"specversion": "1.0", "eep_version": "0.1", "datacontenttype": "application/json"})
	}

	live := api.openAsChecker("")
	d.produce(series("e", 2)...)
	seen := checkerIDs(t, live, "e-1")
	if replayed := checkerIDs(t, api.openAsChecker(seen[0]), "e-1"); len(replayed) < 2 || slices.Contains(replayed, seen[0]) {
		t.Errorf("after the first of %q the stream replays %q", seen, replayed)
	}

	if listed := api.get(http.StatusOK, "/eep/subscriptions"); listed.header.Get("X-RateLimit-Limit") != "1200" {
		t.Errorf("the list has the headers %v", listed.header)
	}
	requireAttributes(t, []byte(api.as("").get(http.StatusOK, "/.well-known/eep.json").raw), fields{
		"did": "did:web:example.com", "eep_version": "0.1", "pqc_ready": false, "x402_enabled": false,
		"layers": fields{
			"layer1":     "https://events.example.com/v1/.well-known/eep.json",
			"layer2_sse": "https://events.example.com/v1/eep/stream", "layer2_webhook": "https://events.example.com/v1/eep/subscribe",
		},
	})
}

func (c apiCaller) openAsChecker(lastEventID string) *bufio.Scanner {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	c.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/eep/stream?source="+checkerEntity, nil)
	must(c.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + c.key}, "Accept": {"text/event-stream"}}
	if lastEventID != "" {
		request.Header.Set("Last-Event-ID", lastEventID)
	}
	reply, err := http.DefaultClient.Do(request)
	must(c.t, err)
	c.t.Cleanup(func() { reply.Body.Close() })
	must(c.t, says(reply.Header.Get("Content-Type"), "text/event-stream"))
	return bufio.NewScanner(reply.Body)
}

// checkerIDs reads up to an event. Like the checker, it takes every id line for an event's, also the one that opens a stream.
func checkerIDs(t *testing.T, lines *bufio.Scanner, lastEvent string) (ids []string) {
	t.Helper()
	for lines.Scan() {
		switch name, value, _ := strings.Cut(lines.Text(), ":"); {
		case name == "id":
			ids = append(ids, strings.TrimSpace(value))
		case name == "data" && strings.Contains(value, `"`+lastEvent+`"`):
			return ids
		}
	}
	t.Fatalf("the stream ended without %s: %v", lastEvent, lines.Err())
	return nil
}

func TestRepliesHaveTheFieldsAndAliasesOfEEPsClients(t *testing.T) {
	d := deploy(t, 1)
	api := d.startForChecker()
	receiver := d.newReceiver()
	created := api.subscribe(http.StatusCreated, checkerSubscription(receiver.URL))
	var times struct {
		Created  time.Time `json:"created_at"`
		Deadline time.Time `json:"verification_expires_at"`
	}
	must(t, json.Unmarshal([]byte(created.raw), &times))
	if time.Since(times.Created).Abs() > time.Minute || times.Deadline.Sub(times.Created).Round(time.Second) != 10*time.Minute {
		t.Errorf("the 201 is %s", created.raw)
	}
	must(t, says(created.header.Get("Link"), `/eep/subscribe>; rel="subscribe"`))

	test := api.post(http.StatusAccepted, created.path()+"/test")
	log := api.awaitAnswer(created.path()+"/delivery-log", "an attempt", func(a apiAnswer) bool { return len(a.Attempts) == 1 })
	var raw struct{ Attempts []json.RawMessage }
	must(t, json.Unmarshal([]byte(log.raw), &raw))
	requireAttributes(t, raw.Attempts[0], fields{
		"event_id": test.EventID, "final_status": "delivered", "outcome": "delivered", "response_time_ms": *log.Attempts[0].DurationMS,
	})
	if stored := d.readAll(d.topic("deliveries"))[0].Value; strings.Contains(string(stored), "final_status") {
		t.Errorf("the stored attempt has grown: %s", stored)
	}

	alias := "/eep/subscribe/" + created.ID
	if shown := api.get(http.StatusOK, alias); !shown.is("active") || shown.Secret != "" {
		t.Errorf("the alias answers %s", shown.raw)
	}
	api.get(http.StatusBadRequest, alias+"?verbose=1")
	api.as("").get(http.StatusUnauthorized, alias)
	api.send(http.StatusNoContent, http.MethodDelete, alias, nil)
	api.get(http.StatusNotFound, created.path())
}

func TestATestIsRefusedWithoutAVerifiedEndpoint(t *testing.T) {
	d := deploy(t, 1)
	api := d.startForChecker()
	for status, words := range map[int]string{http.StatusServiceUnavailable: "answer the challenge", http.StatusNotFound: "rejected"} {
		receiver := d.newReceiver()
		receiver.AnswerChallenges(testbed.Always(status))
		created := api.subscribe(http.StatusCreated, checkerSubscription(fmt.Sprint(receiver.URL, "/", status)))
		must(t, says(api.post(http.StatusConflict, created.path()+"/test").raw, words))
		if requests := receiver.Requests(); len(requests) > 0 {
			t.Errorf("an endpoint that is not verified got %s", requests[0].Body)
		}
	}
	saved := api.subscribe(http.StatusCreated, fields{"source_did": checkerEntity, "event_types": []string{"*"}, "delivery_method": "sse"})
	must(t, says(api.post(http.StatusConflict, saved.path()+"/test").raw, "no endpoint"))
}
