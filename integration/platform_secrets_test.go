package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// platformSecrets holds the secrets that the platform was given or gave out, and all the text that it has shown.
type platformSecrets struct {
	kept []platformSecret

	mu    sync.Mutex
	shown []platformText
}

type platformSecret struct {
	name, value string
	// shownBy has a part of the name of each place that is meant to show it.
	shownBy []string
}

type platformText struct{ place, text string }

// keep returns the value.
func (s *platformSecrets) keep(name, value string, shownBy ...string) string {
	s.kept = append(s.kept, platformSecret{name, value, shownBy})
	return value
}

func (s *platformSecrets) saw(place, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = append(s.shown, platformText{place, text})
}

func (s *platformSecrets) leaks() (found []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.kept {
		for _, shown := range s.shown {
			meant := slices.ContainsFunc(secret.shownBy, func(part string) bool { return strings.Contains(shown.place, part) })
			if at := strings.Index(shown.text, secret.value); at >= 0 && !meant {
				found = append(found, fmt.Sprintf("%s is in %s, after %q", secret.name, shown.place, shown.text[max(0, at-120):at]))
				break
			}
		}
	}
	return found
}

// recordReplies returns the URL of a proxy to the API, which keeps every reply with its headers.
func (p *platform) recordReplies(addr string) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	proxy.ModifyResponse = func(reply *http.Response) error {
		text, err := httputil.DumpResponse(reply, true)
		p.secrets.saw("the reply to "+reply.Request.Method+" "+reply.Request.URL.Path, string(text))
		return err
	}
	server := httptest.NewServer(proxy)
	p.t.Cleanup(server.Close)
	return server.URL
}

// requireSecretsKept searches the replies so far, all that can still be read, and every topic but the events'.
func (p *platform) requireSecretsKept() {
	p.t.Helper()
	for i, operator := range p.operator {
		operator.get(http.StatusOK, "/eep/keys")
		for n, listed := range operator.get(http.StatusOK, "/eep/subscriptions").Subscriptions {
			if n%len(p.operator) == i {
				operator.get(http.StatusOK, listed.path())
				operator.get(http.StatusOK, listed.path()+"/delivery-log")
			}
		}
		metrics, err := p.processors[i].Get("/metrics")
		must(p.t, err)
		p.secrets.saw("the metrics", metrics)
		p.secrets.saw("a processor's log", p.processors[i].Output())
	}
	p.secrets.saw("subscriptions list", p.cli("subscriptions", "list", "--json", p.sealKeys))

	for _, name := range []string{"subscriptions", "status", "checkpoints", "deliveries", "dead-letters", "keys", "notices"} {
		for _, record := range p.awaitRecords(p.topic(name), 1) {
			p.secrets.saw("the topic "+name, fmt.Sprintf("%s %s %s", record.Key, record.Headers, record.Value))
		}
	}
	for _, record := range p.readAll(p.topic("subscriptions")) {
		var stored struct {
			URL    string `json:"delivery_url"`
			Sealed string `json:"sealed"`
		}
		if record.Value != nil && (json.Unmarshal(record.Value, &stored) != nil || stored.Sealed == "" || stored.URL != "") {
			p.t.Errorf("a record is not sealed: %s", record.Value)
		}
	}
	for _, leak := range p.secrets.leaks() {
		p.t.Error(leak)
	}
}
