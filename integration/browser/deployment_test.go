//go:build browser

package browser

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

const (
	adminKey = "the-admins-key-in-the-browser-tests"
	// othersMark is in everything of the other customer's, and so on no page of the customer's.
	othersMark = "not-yours"

	orderPlaced = "shop.order.placed"
	// A header's name cannot hold more markup than this.
	headerName  = "X-Shop'&amp"
	headerValue = "the-headers-secret-value"
)

var (
	customerName = markup("shop")
	replyText    = markup("reply")
	// oddType is that of an event. No pattern but * can name it.
	oddType = markup("type")
)

// deployment is a broker, a processor, an endpoint and two customers' keys.
type deployment struct {
	t               *testing.T
	origin          string
	kafka           *kgo.Client
	stopKafka       func()
	endpoint        *testbed.Receiver
	customer, other key
	// repaired makes the endpoint accept everything. Until then it answers 503 under /down and 422 under /picky.
	repaired atomic.Bool
}

type key struct {
	ID    string `json:"key_id"`
	Token string `json:"key"`
}

func deploy(t *testing.T) *deployment {
	t.Helper()
	broker, err := testbed.StartFake()
	must(t, err)
	d := &deployment{t: t, stopKafka: sync.OnceFunc(broker.Close), endpoint: testbed.NewReceiver()}
	t.Cleanup(d.stopKafka)
	t.Cleanup(d.endpoint.Close)
	d.endpoint.Answer(func(r testbed.Request) testbed.Reply {
		if d.repaired.Load() {
			return testbed.Reply{}
		}
		status := map[string]int{"/down": http.StatusServiceUnavailable, "/picky": http.StatusUnprocessableEntity}[r.URL.Path]
		return testbed.Reply{Status: status, Body: replyText, Header: http.Header{"Content-Type": {"text/html"}}}
	})
	d.kafka, err = broker.Client()
	must(t, err)
	t.Cleanup(d.kafka.Close)

	keys := filepath.Join(t.TempDir(), "keys.yaml")
	must(t, os.WriteFile(keys, []byte("keys: [{key: "+adminKey+", owner: operator, admin: true}]"), 0o600))
	addresses, err := testbed.FreeAddrs(1)
	must(t, err)
	d.origin = "http://" + addresses[0]
	processor, err := binary.StartProcessor("--brokers", broker.Seeds(), "--api-keys", keys, "--api-listen", addresses[0],
		"--allow-network", "127.0.0.0/8", "--retry-schedule", "100ms,1h")
	must(t, err)
	t.Cleanup(func() {
		processor.Kill()
		if strings.Contains(processor.Output(), "cannot be rendered") || strings.Contains(processor.Output(), "panic") {
			t.Errorf("the processor's log has a fault:\n%s", processor.Tail(40))
		}
	})
	must(t, processor.AwaitReady(t.Context(), *patience))
	d.customer, d.other = d.newKey(customerName, "ours"), d.newKey(othersMark, othersMark)
	return d
}

// asEach runs a test as an admin and as a customer, each signed in to a deployment of its own.
func asEach(t *testing.T, test func(t *testing.T, d *deployment, b tab)) {
	t.Parallel()
	for _, role := range []string{"admin", "customer"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			test(t, d, d.signedIn(role))
		})
	}
}

func (d *deployment) signedIn(role string) tab {
	d.t.Helper()
	b := newTab(d.t, d.origin, role)
	b.open("#key=" + map[string]string{"admin": adminKey, "customer": d.customer.Token}[role])
	b.sees("Sign out")
	return b
}

func (d *deployment) request(token, method, path, body string) (int, string) {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.origin+path, strings.NewReader(body))
	must(d.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(request)
	must(d.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(d.t, err)
	return reply.StatusCode, string(text)
}

// api returns the reply to a call that must succeed. It tries again while a busy processor answers 503.
func (d *deployment) api(token, method, path, body string) (reply []byte) {
	d.t.Helper()
	await(d.t, func() error {
		status, text := d.request(token, method, path, body)
		if reply = []byte(text); status < http.StatusMultipleChoices {
			return nil
		}
		err := fmt.Errorf("%s %s answers %d: %s", method, path, status, text)
		if status != http.StatusServiceUnavailable {
			d.t.Fatal(err)
		}
		return err
	})
	return reply
}

func (d *deployment) newKey(owner, shop string) (k key) {
	d.t.Helper()
	body := fmt.Sprintf(`{"owner": %q, "scope": {"match": "all", "conditions": [{"path": "data.shop", "op": "eq", "value": %q}]}}`, owner, shop)
	must(d.t, json.Unmarshal(d.api(adminKey, http.MethodPost, "/eep/keys", body), &k))
	return k
}

// subscription returns one with markup wherever it may have some. It selects totals over 100.
func (d *deployment) subscription(path string) state.Subscription {
	return state.Subscription{
		Selection: filter.Selection{EventTypes: []string{"*"}, Filter: &filter.Filter{Match: "all", Conditions: []filter.Condition{
			{Path: "data.total", Op: "gt", Value: json.RawMessage("100")},
			{Path: "data.note", Op: "ne", Value: json.RawMessage(fmt.Sprintf("%q", markup("value")))},
		}}},
		DeliveryURL: d.endpoint.URL + path + "?from=" + markupInURL,
		Headers:     map[string]string{headerName: headerValue},
		Metadata:    map[string]string{markup("label"): markup("metadata")},
	}
}

const markupInURL = `"'><x-injected>`

// subscribe returns the new subscription's id and secret once it is active.
func (d *deployment) subscribe(k key, subscription state.Subscription) (id, secret string) {
	d.t.Helper()
	body, err := json.Marshal(subscription)
	must(d.t, err)
	var created state.Subscription
	must(d.t, json.Unmarshal(d.api(k.Token, http.MethodPost, "/eep/subscribe", string(body)), &created))
	d.awaitSubscription(created.ID, `"status":"active"`)
	return created.ID, created.DeliverySecret
}

// awaitSubscription waits until the API's account of a subscription has the words.
func (d *deployment) awaitSubscription(id, words string) {
	d.t.Helper()
	await(d.t, func() error {
		if _, body := d.request(adminKey, http.MethodGet, "/eep/subscriptions/"+id, ""); !strings.Contains(body, words) {
			return fmt.Errorf("the subscription lacks %s: %s", words, body)
		}
		return nil
	})
}

func (d *deployment) stored(id string) (s state.Subscription) {
	d.t.Helper()
	must(d.t, json.Unmarshal(d.api(adminKey, http.MethodGet, "/eep/subscriptions/"+id, ""), &s))
	return s
}

// order is an event of the customer's, with markup in its id, source, subject and data. It returns the id.
func (d *deployment) order(name, kind string, total int) string {
	d.t.Helper()
	d.produce(fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":%q,"type":%q,"subject":%q,"data":{"shop":"ours","total":%d,"note":%q,%q:%q}}`,
		markup(name), markup("source"), kind, markup("subject-"+name), total, markup("note"), markup("key"), strings.Repeat("long", 60)))
	return markup(name)
}

func (d *deployment) othersOrder() {
	d.t.Helper()
	d.produce(fmt.Sprintf(`{"specversion":"1.0","id":%[1]q,"source":"shop","type":"shop.%[1]s","data":{"shop":%[1]q,"total":500}}`, othersMark))
}

// produce puts all records in one partition, so they keep their order.
func (d *deployment) produce(value string) {
	d.t.Helper()
	must(d.t, d.kafka.ProduceSync(d.t.Context(), &kgo.Record{Topic: "eep.events", Key: []byte("shop"), Value: []byte(value)}).FirstErr())
}

// awaitDelivered waits until the endpoint has acknowledged the event that many times for the subscription.
func (d *deployment) awaitDelivered(id, eventID string, times int) (last testbed.Request) {
	d.t.Helper()
	await(d.t, func() error {
		count := 0
		for _, r := range d.endpoint.Requests() {
			if r.Subscription() == id && r.Acknowledged() && (slices.Contains(r.EventIDs, eventID) || bytes.Contains(r.Body, []byte(eventID))) {
				count, last = count+1, r
			}
		}
		if count < times {
			return fmt.Errorf("%s has acknowledged %s %d times, want %d", id, eventID, count, times)
		}
		return nil
	})
	return last
}

func pageOf(id string) string { return "/subscriptions/" + url.PathEscape(id) }

func (d *deployment) awaitRefused(token string) {
	d.t.Helper()
	await(d.t, func() error {
		if status, _ := d.request(token, http.MethodGet, "/eep/subscriptions", ""); status != http.StatusUnauthorized {
			return fmt.Errorf("a revoked key gets %d", status)
		}
		return nil
	})
}
