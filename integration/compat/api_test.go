package compat

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const apiKey = "a-key-for-the-tests-0123456789"

// Without kept-alive connections, no call can meet one that a stopped processor left.
var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

type reply struct {
	status int
	body   string
}

func send(ctx context.Context, method, url string, body fields) (reply, error) {
	var content []byte
	if body != nil {
		content = body.json()
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(content))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Authorization", "Bearer "+apiKey)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	} else if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{status: response.StatusCode, body: string(text)}, err
}

// call calls the API, and again after a 503, as a client would. Any goroutine may use it.
func (p *processor) call(ctx context.Context, method, path string, body fields) (r reply, err error) {
	err = testbed.Await(ctx, *patience, func() (err error) {
		if r, err = send(ctx, method, "http://"+p.apiAddr+path, body); err == nil && r.status == http.StatusServiceUnavailable {
			return fmt.Errorf("%s %s on a %s processor answers 503: %s", method, path, p.version, r.body)
		}
		return err
	})
	return r, err
}

// require demands the status, and returns the body.
func (p *processor) require(t *testing.T, status int, method, path string, body fields) string {
	t.Helper()
	r, err := p.call(bounded(t), method, path, body)
	must(t, err)
	if r.status != status {
		t.Fatalf("%s %s on a %s processor answers %d, want %d: %s", method, path, p.version, r.status, status, r.body)
	}
	return r.body
}

type apiSubscription struct {
	ID       string `json:"subscription_id"`
	Status   string
	Metadata map[string]string
}

func (s apiSubscription) path() string { return "/eep/subscriptions/" + s.ID }

// apiRequest is the body of a subscription to a type that nobody produces.
func apiRequest(url string) fields {
	return fields{"source_did": "did:web:example.com", "event_types": []string{"com.example.none"}, "delivery_url": url}
}

func (d *deployment) awaitAPIStatus(p *processor, s apiSubscription, status string) {
	d.t.Helper()
	d.await(func() error {
		if got := decode[apiSubscription](d.t, p.require(d.t, http.StatusOK, http.MethodGet, s.path(), nil)); got.Status != status {
			return fmt.Errorf("a %s processor says that %s is %s, want %s", p.version, s.ID, got.Status, status)
		}
		return nil
	})
}

func isTestEvent(r testbed.Request) bool {
	return strings.Contains(string(r.Body), `"com.eep.subscription.test"`)
}
