package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	acmeKey       = "acme-with-premium-0123456789"
	narrowAcmeKey = "acme-with-one-source-0123456"
	globexKey     = "globex-with-every-source-012"
	adminKey      = "the-operator-0123456789abcde"

	apiKeysFile = `keys:
  - {key: ` + acmeKey + `, owner: acme, sources: ["did:web:example.com*"], tiers: [premium]}
  - {key: ` + narrowAcmeKey + `, owner: acme, sources: ["did:web:example.com:u:shop"]}
  - {key: ` + globexKey + `, owner: globex, sources: ["*"]}
  - {key: ` + adminKey + `, owner: ops, admin: true}
`
	apiGatesFile = `default_tier: public
tiers:
  public: [com.example.entity.*]
  premium: [com.example.entity.*, com.example.trust.*]
`
)

// apiCaller calls one processor's API with one key.
type apiCaller struct {
	t         *testing.T
	base, key string
}

// startAPI starts a processor with the keys and gates above, and returns acme's caller.
func (d *deployment) startAPI() apiCaller {
	d.t.Helper()
	addrs, err := testbed.FreeAddrs(1)
	must(d.t, err)
	d.start("--api-listen="+addrs[0], "--api-keys="+writeFile(d.t, "keys.yaml", apiKeysFile), "--gates="+writeFile(d.t, "gates.yaml", apiGatesFile))
	return apiCaller{t: d.t, base: "http://" + addrs[0], key: acmeKey}
}

func (c apiCaller) as(key string) apiCaller {
	c.key = key
	return c
}

// apiAnswer has the members of every kind of reply that the tests look at.
type apiAnswer struct {
	code   int
	header http.Header
	raw    string
	// around is the whole reply of MCP, if raw is a tool's text in it.
	around string

	ID        string          `json:"subscription_id"`
	Status    json.RawMessage `json:"status"`
	Reason    string          `json:"reason"`
	Revision  int64           `json:"revision"`
	Secret    string          `json:"delivery_secret"`
	ExpiresAt time.Time       `json:"expires_at"`
	LastError string          `json:"last_error"`
	Lag       int64           `json:"lag"`
	BatchSize int             `json:"max_batch_size"`
	EventID   string          `json:"event_id"`
	Pointer   string          `json:"pointer"`

	Metadata      map[string]string `json:"metadata"`
	Subscriptions []apiAnswer       `json:"subscriptions"`
	Count         int               `json:"count"`
	NextCursor    string            `json:"next_cursor"`
	Attempts      []loggedAttempt   `json:"attempts"`
}

func (a apiAnswer) is(status string) bool { return string(a.Status) == `"`+status+`"` }

func (a apiAnswer) path() string { return "/eep/subscriptions/" + a.ID }

func (c apiCaller) try(method, path string, body []byte) (apiAnswer, error) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return apiAnswer{}, err
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return apiAnswer{}, err
	}
	defer reply.Body.Close()
	raw, err := io.ReadAll(reply.Body)
	answer := apiAnswer{code: reply.StatusCode, header: reply.Header, raw: string(raw)}
	if err == nil && len(raw) > 0 {
		err = json.Unmarshal(raw, &answer)
	}
	return answer, err
}

// send demands the status code and, of a refusal, the documented form.
func (c apiCaller) send(want int, method, path string, body []byte) apiAnswer {
	c.t.Helper()
	answer, err := c.try(method, path, body)
	must(c.t, err)
	if answer.code != want {
		c.t.Fatalf("%s %s %.300s answers %d, want %d: %s", method, path, body, answer.code, want, answer.raw)
	}
	if want >= 400 {
		var problem struct {
			Title, Detail, Error, Message string
			Status                        int
		}
		must(c.t, json.Unmarshal([]byte(answer.raw), &problem))
		complete := problem.Status == want && problem.Title != "" && problem.Detail != "" && problem.Error != "" && problem.Message != ""
		if !complete || answer.header.Get("Content-Type") != "application/problem+json" {
			c.t.Fatalf("%s %s answers with %s: %s", method, path, answer.header.Get("Content-Type"), answer.raw)
		}
	}
	return answer
}

func (c apiCaller) get(want int, path string) apiAnswer {
	c.t.Helper()
	return c.send(want, http.MethodGet, path, nil)
}

func (c apiCaller) post(want int, path string) apiAnswer {
	c.t.Helper()
	return c.send(want, http.MethodPost, path, nil)
}

func (c apiCaller) patch(want int, path string, changes fields) apiAnswer {
	c.t.Helper()
	return c.send(want, http.MethodPatch, path, changes.json())
}

func (c apiCaller) subscribe(want int, request fields) apiAnswer {
	c.t.Helper()
	return c.send(want, http.MethodPost, "/eep/subscribe", request.json())
}

func (c apiCaller) awaitAnswer(path, wanted string, holds func(apiAnswer) bool) (answer apiAnswer) {
	c.t.Helper()
	await(c.t, func() error {
		if answer = c.get(http.StatusOK, path); !holds(answer) {
			return fmt.Errorf("want %s, but %s answers %s", wanted, path, answer.raw)
		}
		return nil
	})
	return answer
}

func (c apiCaller) awaitStatus(path, status string) apiAnswer {
	c.t.Helper()
	return c.awaitAnswer(path, status, func(a apiAnswer) bool { return a.is(status) })
}

// requestFor asks for the events that envelope makes.
func requestFor(receiver *testbed.Receiver) fields {
	return fields{"source_did": "did:web:example.com", "event_types": []string{"com.example.*"}, "delivery_url": receiver.URL + "/hook"}
}

// subscribeOver subscribes an endpoint of its own through the API, and waits until it is active.
func (d *deployment) subscribeOver(c apiCaller, more fields) (*subscriber, apiAnswer) {
	d.t.Helper()
	receiver := d.newReceiver()
	request := requestFor(receiver).with(more)
	created := c.subscribe(http.StatusCreated, request)
	c.awaitStatus(created.path(), "active")
	return &subscriber{Receiver: receiver, d: d, id: created.ID, fields: request}, created
}

// requireRecords demands that the subscriptions topic has had just n records.
func (d *deployment) requireRecords(n int) {
	d.t.Helper()
	if records := d.readAll(d.topic("subscriptions")); len(records) != n {
		d.t.Fatalf("the subscriptions topic has %d records, want %d: %q", len(records), n, idsOf(records))
	}
}
