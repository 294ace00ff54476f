package integration

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// serveSlowEndpoint returns once a request is open that takes 25 s.
func (p *platform) serveSlowEndpoint(c *platformCustomer) *platformHook {
	p.t.Helper()
	receiver := p.newReceiver()
	receiver.Answer(func(testbed.Request) testbed.Reply { return testbed.Reply{Delay: 25 * time.Second} })
	h := p.hook(c, "report", receiver, fields{"timeout_ms": 60_000})
	p.send(h, 1)
	h.awaitRequests(1)
	return h
}

// serveLimitedEndpoint starts a backlog on every partition, for an endpoint that refuses more than 10 requests a second.
func (p *platform) serveLimitedEndpoint(c *platformCustomer) *platformHook {
	p.t.Helper()
	const perSecond = 10
	// It limits as most gateways do, with a bucket that holds a second's worth.
	tokens, filled := float64(perSecond), time.Now()
	receiver := p.newReceiver()
	receiver.Answer(func(testbed.Request) testbed.Reply {
		now := time.Now()
		tokens, filled = min(perSecond, tokens+perSecond*now.Sub(filled).Seconds()), now
		if tokens < 1 {
			return testbed.Reply{Status: http.StatusTooManyRequests}
		}
		tokens--
		return testbed.Reply{}
	})
	h := p.hook(c, "contact", receiver, fields{"max_requests_per_second": perSecond})
	p.send(h, 10*p.everyPartition())
	return h
}

// requireNeverRefused waits for the hook's events, and demands that each took one request.
func (p *platform) requireNeverRefused(h *platformHook) {
	p.t.Helper()
	awaitWhile(p.t, func() error {
		if got := len(h.Requests()); got > len(h.owed) {
			return fmt.Errorf("%d %s events took %d requests", len(h.owed), h.kind, got)
		}
		return nil
	}, func() error { return allAmong(h.owed, h.acknowledged()) })
}

// platformIssuer grants one token at a time to one client.
type platformIssuer struct {
	clientID, clientSecret string

	mu    sync.Mutex
	token string
}

func (i *platformIssuer) current() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.token
}

func (i *platformIssuer) replace(token string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.token = token
}

func (i *platformIssuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if id, secret, _ := r.BasicAuth(); id != i.clientID || secret != i.clientSecret {
		http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
	} else if r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != "hooks.write" {
		http.Error(w, `{"error":"invalid_request"}`, http.StatusBadRequest)
	} else {
		_, _ = w.Write(fields{"access_token": i.current(), "token_type": "Bearer", "expires_in": 3600}.json())
	}
}

// guard refuses a request without the current token, and carelessly repeats the one that it had.
func (i *platformIssuer) guard(next testbed.Script) testbed.Script {
	return func(r testbed.Request) testbed.Reply {
		if offered := r.Header.Get("Authorization"); offered != "Bearer "+i.current() {
			return testbed.Reply{Status: http.StatusUnauthorized, Body: "not valid: " + offered}
		}
		return next(r)
	}
}

// serveOAuth2Endpoint serves an endpoint that wants a token with the challenge too, and withdraws it before its time.
func (p *platform) serveOAuth2Endpoint(c *platformCustomer) {
	p.t.Helper()
	issuer := &platformIssuer{clientID: c.name, clientSecret: p.secrets.keep("the OAuth client's secret", rand.Text())}
	issuer.replace(p.secrets.keep("the first token", rand.Text()))
	server := httptest.NewServer(issuer)
	p.t.Cleanup(server.Close)
	receiver := p.newReceiver()
	receiver.AnswerChallenges(issuer.guard(testbed.Confirm))
	receiver.Answer(issuer.guard(testbed.Always(http.StatusOK)))

	h := p.hook(c, "invoice", receiver, fields{"oauth2": fields{
		"token_url": server.URL + "/token", "client_id": issuer.clientID, "client_secret": issuer.clientSecret, "scopes": []string{"hooks.write"},
	}})
	p.deliver(h)
	issuer.replace(p.secrets.keep("the second token", rand.Text()))
	p.deliver(h)
}

// servePostOnlyEndpoint serves one like Slack's, which answers no challenge and has its secret in its URL.
func (p *platform) servePostOnlyEndpoint(c *platformCustomer) {
	p.t.Helper()
	receiver := p.newReceiver()
	receiver.AnswerChallenges(testbed.Always(http.StatusMethodNotAllowed))
	// The API shows its owner the URL.
	secret := p.secrets.keep("the secret in a URL", rand.Text(), "/eep/subscri", "subscriptions list")
	request := fields{"delivery_url": receiver.URL + "/services/" + secret, "verify_intent": false}

	c.api.subscribe(http.StatusForbidden, request.with(fields{"source_did": platformSource, "event_types": []string{"*"}}))
	p.issueKey(c, fields{"skip_intent": true})
	p.awaitKey(c, http.StatusOK)
	p.deliver(p.hook(c, "alert", receiver, request))

	if n := len(receiver.Challenges()); n > 0 {
		p.t.Errorf("the endpoint that takes only a POST got %d GETs", n)
	}
}
