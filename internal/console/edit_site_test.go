package console_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/net/html"

	"github.com/eep-stream/eep-stream/internal/console"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/server"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/processor"
)

// injected is in the texts that users supply. No page may have it as an element.
const injected = `"></textarea><x-injected>`

// formSite is the console of a running processor, with a customer whose scope is the shop "ours".
type formSite struct {
	t               *testing.T
	handler         http.Handler
	operator        manage.Caller
	kafka           *kgo.Client
	endpoint        *testbed.Receiver
	admin, customer string
}

func succeeded[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startFormSite(t *testing.T) *formSite {
	t.Parallel()
	broker := succeeded(testbed.StartFake())
	t.Cleanup(broker.Close)
	s := &formSite{t: t, kafka: succeeded(broker.Client()), endpoint: testbed.NewReceiver()}
	t.Cleanup(s.kafka.Close)
	t.Cleanup(s.endpoint.Close)
	cfg := processor.DefaultConfig()
	cfg.Brokers, cfg.CreateTopics, cfg.Logger = strings.Split(broker.Seeds(), ","), true, slog.New(slog.DiscardHandler)
	cfg.AllowNetworks, cfg.RetrySchedule = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, []time.Duration{10 * time.Millisecond}
	cfg.PauseAfterFailures = 100
	running := succeeded(server.New(server.Config{Processor: cfg, API: true, APIListen: "127.0.0.1:0", AdminListen: "127.0.0.1:0"}))
	ready, stopped := make(chan *manage.Service, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		if err := running.Run(t.Context(), func(_ context.Context, r server.Ready) error { ready <- r.Service; return nil }); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-stopped })
	select {
	case <-stopped:
		t.FailNow()
	case service := <-ready:
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		s.handler = console.Mount(console.Config{Keys: manage.NewKeyring(service, nil), Service: service, Logger: log}, http.NotFoundHandler())
		s.operator = service.As(manage.Admin())
	}
	s.admin = s.newKey(`{"owner": "operator", "admin": true}`).Token
	s.customer = s.newKey(`{"owner": "acme", "scope": {"match": "all", "conditions": [{"path": "data.shop", "op": "eq", "value": "ours"}]}}`).Token
	return s
}

func (s *formSite) newKey(body string) manage.NewKey {
	return succeeded(s.operator.CreateKeyFrom(s.t.Context(), []byte(body)))
}

// publish keeps the events in one partition, and so in order.
func (s *formSite) publish(id, shop string, total int) {
	s.t.Helper()
	value := fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":"shop","type":"order.%s","subject":%q,"data":{"shop":%[2]q,"total":%[4]d,%[3]q:%[3]q}}`,
		id, shop, injected, total)
	if err := s.kafka.ProduceSync(s.t.Context(), &kgo.Record{Topic: "eep.events", Key: []byte("k"), Value: []byte(value)}).FirstErr(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *formSite) await(what string, holds func() bool) {
	s.t.Helper()
	if err := testbed.Await(s.t.Context(), time.Minute, func() error {
		if !holds() {
			return fmt.Errorf("waiting for %s", what)
		}
		return nil
	}); err != nil {
		s.t.Fatal(err)
	}
}

// subscribe creates an active subscription of the customer's through the form.
func (s *formSite) subscribe(typed ...string) (id string) {
	s.t.Helper()
	typed = append([]string{"event_types", "order.*", "delivery_url", s.endpoint.URL, "start_from", "earliest"}, typed...)
	id = s.open(s.customer, "/console/new").press("Create subscription", typed...).createdID()
	s.awaitActive(id)
	return id
}

func (s *formSite) awaitActive(id string) {
	s.t.Helper()
	s.await("an active subscription", func() bool {
		v := succeeded(s.operator.Show(s.t.Context(), id))
		return v.Answered && v.Status.Status == "active"
	})
}

// formPage is a page as a browser without scripts has it.
type formPage struct {
	*formSite
	key, source, location string
	status                int
	root                  *html.Node
}

func (s *formSite) open(key, path string) formPage {
	s.t.Helper()
	return s.send(key, httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, path, nil))
}

func (s *formSite) post(key, path string, form url.Values) formPage {
	s.t.Helper()
	r := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, path, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return s.send(key, r)
}

func (s *formSite) send(key string, r *http.Request) formPage {
	s.t.Helper()
	r.AddCookie(&http.Cookie{Name: "eep_key", Value: key})
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	p := formPage{formSite: s, key: key, status: w.Code, location: w.Header().Get("Location"), source: string(succeeded(io.ReadAll(w.Body)))}
	p.root = succeeded(html.Parse(strings.NewReader(p.source)))
	if strings.Contains(p.source, "<x-injected") || p.status == http.StatusInternalServerError {
		s.t.Fatalf("%s has a user's markup, or failed:\n%s", r.URL, p.source)
	}
	return p
}

func nodeAttribute(n *html.Node, name string) (string, bool) {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val, true
	}
	return "", false
}

func nodeText(n *html.Node) string {
	var text strings.Builder
	for inner := range n.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return text.String()
}

func (p formPage) find(what string, is func(*html.Node) bool) *html.Node {
	p.t.Helper()
	for n := range p.root.Descendants() {
		if n.Type == html.ElementNode && is(n) {
			return n
		}
	}
	p.t.Fatalf("the page (%d) has no %s:\n%s", p.status, what, p.text())
	return nil
}

func (p formPage) text() string { return strings.Join(strings.Fields(nodeText(p.root)), " ") }

func (p formPage) textOf(id string) string {
	p.t.Helper()
	return nodeText(p.find(id, func(n *html.Node) bool { got, _ := nodeAttribute(n, "id"); return got == id }))
}

func (p formPage) href(label string) string {
	p.t.Helper()
	href, _ := nodeAttribute(p.find(label, func(n *html.Node) bool { return n.Data == "a" && nodeText(n) == label }), "href")
	return href
}

func (p formPage) follow(label string) formPage {
	p.t.Helper()
	return p.open(p.key, p.href(label))
}

func (p formPage) createdID() string {
	p.t.Helper()
	return strings.TrimPrefix(p.href("Go to the subscription"), "/console/subscriptions/")
}

func (p formPage) wants(status int, words ...string) formPage {
	p.t.Helper()
	if p.status != status || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(p.text(), w) }) {
		p.t.Fatalf("want a %d with %q, and got a %d:\n%s", status, words, p.status, p.text())
	}
	return p
}

func (p formPage) lacks(words ...string) formPage {
	p.t.Helper()
	for _, w := range words {
		if strings.Contains(p.source, w) || strings.Contains(p.text(), w) {
			p.t.Fatalf("the page has %q:\n%s", w, p.source)
		}
	}
	return p
}

// form returns where the button of that label posts, and what.
func (p formPage) form(label string) (action string, values url.Values) {
	p.t.Helper()
	button, values := p.find(label, func(n *html.Node) bool { return n.Data == "button" && nodeText(n) == label }), url.Values{}
	form := button
	for form.Data != "form" {
		form = form.Parent
	}
	for n := range form.Descendants() {
		name, named := nodeAttribute(n, "name")
		value, valued := nodeAttribute(n, "value")
		kind, _ := nodeAttribute(n, "type")
		_, checked := nodeAttribute(n, "checked")
		switch box := kind == "checkbox" || kind == "radio"; {
		case !named, n.Data == "button" && n != button, box && !checked:
			continue
		case box && !valued:
			value = "on"
		case n.Data == "textarea":
			value = strings.ReplaceAll(nodeText(n), "\n", "\r\n")
		case n.Data == "input" && kind != "hidden":
			value = strings.NewReplacer("\r", "", "\n", "").Replace(value)
		case n.Data == "select":
			first := true
			for option := range n.ChildNodes() {
				if _, selected := nodeAttribute(option, "selected"); option.Data == "option" && (first || selected) {
					value, _ = nodeAttribute(option, "value")
					first = false
				}
			}
		}
		values.Add(name, value)
	}
	action, _ = nodeAttribute(form, "action")
	return action, values
}

// press types names and values, in turn, and presses a button.
func (p formPage) press(label string, typed ...string) formPage {
	p.t.Helper()
	action, values := p.form(label)
	changed := url.Values{}
	for pair := range slices.Chunk(typed, 2) {
		changed.Add(pair[0], pair[1])
	}
	maps.Copy(values, changed)
	return p.post(p.key, action, values)
}
