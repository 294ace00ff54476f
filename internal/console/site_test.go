package console

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/processor"
)

const (
	siteAdmin, siteAcme, siteGlobex = "admin-private-key", "acme+private/key=", "globex-private-key"
	siteScoped, siteLimited         = "scoped-private-key", "limited-private-key"
	siteKeys                        = `keys:
  - {key: admin-private-key, owner: ops, admin: true}
  - {key: "acme+private/key=", owner: acme, sources: ["*"]}
  - {key: globex-private-key, owner: globex, sources: ["*"]}
  - {key: scoped-private-key, owner: acme, scope: {match: all, conditions: [{path: data.tenant, op: eq, value: a}]}}
  - {key: limited-private-key, owner: small, sources: ["*"], limits: {calls_per_minute: 1}}
`
	siteSecret = "the-first-signing-secret"
	// siteMarkup would be an element if it were not escaped.
	siteMarkup = `"'><img src=x onerror=alert(1)>`
)

// site is a console on a processor, with an endpoint that refuses what is sent to /fail.
type site struct {
	*testing.T
	http.Handler
	config   Config
	admin    manage.Caller
	broker   *kfake.Cluster
	endpoint *httptest.Server

	mu       sync.Mutex
	received []http.Header
}

func startSite(t *testing.T) *site {
	t.Helper()
	s := &site{T: t, broker: kfake.MustCluster(kfake.NumBrokers(1))}
	t.Cleanup(s.broker.Close)
	s.endpoint = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.received = append(s.received, r.Header); r.URL.Path == "/fail" {
			http.Error(w, siteMarkup, http.StatusInternalServerError)
		}
	}))
	t.Cleanup(s.endpoint.Close)

	cfg := processor.DefaultConfig()
	cfg.Brokers, cfg.CreateTopics, cfg.VerifyIntent, cfg.Logger = s.broker.ListenAddrs(), true, false, slog.New(slog.DiscardHandler)
	cfg.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	p, err := processor.New(cfg)
	s.must(err)
	state := store.Of(p)
	s.must(state.Open())
	t.Cleanup(state.Close)
	path := filepath.Join(t.TempDir(), "keys.yaml")
	s.must(os.WriteFile(path, []byte(siteKeys), 0o600))
	keys, err := manage.LoadKeys(path)
	s.must(err)
	service := manage.New(state)
	s.admin, s.config = service.As(manage.Admin()), Config{Keys: manage.NewKeyring(service, keys), Service: service, Logger: cfg.Logger}
	s.Handler = Mount(s.config, http.NotFoundHandler())

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = p.Run(t.Context()) }) // a test may take the broker away
	s.await("the processor", p.Ready)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited in vain for %s", what)
		}
	}
}

// subscribe gives acme an active subscription to a path of the endpoint.
func (s *site) subscribe(id, path string) {
	s.Helper()
	record, err := json.Marshal(map[string]any{
		"subscription_id": id, "owner": "acme", "event_types": []string{"*"}, "delivery_url": s.endpoint.URL + path,
		"delivery_secret": siteSecret, "headers": map[string]string{"X-Token": siteSecret}, "metadata": map[string]string{"note": siteMarkup},
		"start_from": "earliest",
	})
	s.must(err)
	declared, err := manage.Declare(record)
	s.must(err)
	changes, err := s.admin.PlanApply(s.Context(), []manage.Declaration{declared})
	s.must(err)
	s.must(s.admin.Commit(s.Context(), changes, 0))
	s.must(s.admin.AwaitAnswers(s.Context(), changes, time.Minute, func(int) {}))
}

func (s *site) publish(id string) {
	s.Helper()
	event, err := json.Marshal(map[string]string{"specversion": "1.0", "id": id, "source": "did:web:shop", "type": "com.shop.order.paid"})
	s.must(err)
	plan, err := s.admin.PlanPublish(s.Context(), [][]byte{event}, nil)
	s.must(err)
	s.must(s.admin.Publish(s.Context(), plan, func(int) {}))
}

func (s *site) requests() []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// visited is the reply to one request.
type visited struct {
	*httptest.ResponseRecorder
	t    *testing.T
	what string
}

func siteRequest(ctx context.Context, key, method, target string, form url.Values) *http.Request {
	var body io.Reader
	if form != nil {
		body = strings.NewReader(form.Encode())
	}
	r := httptest.NewRequestWithContext(ctx, method, target, body)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key != "" {
		r.AddCookie(&http.Cookie{Name: keyCookie, Value: key})
	}
	return r
}

func (s *site) send(r *http.Request) visited {
	v := visited{httptest.NewRecorder(), s.T, r.Method + " " + r.URL.String()}
	s.ServeHTTP(v, r)
	return v
}

func (s *site) get(key, path string) visited {
	return s.send(siteRequest(s.Context(), key, http.MethodGet, root+path, nil))
}

// post takes names and values in turn.
func (s *site) post(key, path string, pairs ...string) visited {
	form := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		form.Add(pair[0], pair[1])
	}
	return s.send(siteRequest(s.Context(), key, http.MethodPost, root+path, form))
}

var siteHidden = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)">`)

// answer presses the button of a question.
func (s *site) answer(key, path string, asked visited) visited {
	s.Helper()
	asked.want(http.StatusOK, `name="confirmed"`)
	var pairs []string
	for _, field := range siteHidden.FindAllStringSubmatch(asked.Body.String(), -1) {
		pairs = append(pairs, field[1], html.UnescapeString(field[2]))
	}
	return s.post(key, path, pairs...)
}

// follow loads the page that a reply redirects to, with its notice.
func (s *site) follow(key string, v visited) visited {
	s.Helper()
	v.want(http.StatusSeeOther)
	r := siteRequest(s.Context(), key, http.MethodGet, v.Header().Get("Location"), nil)
	if notice := v.cookie(noticeCookie); notice != nil {
		r.AddCookie(notice)
	}
	return s.send(r)
}

func (v visited) cookie(name string) *http.Cookie {
	for _, line := range v.Header().Values("Set-Cookie") {
		if cookie, err := http.ParseSetCookie(line); err == nil && cookie.Name == name {
			return cookie
		}
	}
	return nil
}

func (v visited) has(words string) bool { return strings.Contains(v.Body.String(), words) }

func (v visited) want(status int, words ...string) visited {
	v.t.Helper()
	if v.Code != status {
		v.t.Fatalf("%s gives %d, want %d:\n%s", v.what, v.Code, status, v.Body)
	}
	for _, w := range words {
		if !v.has(w) {
			v.t.Errorf("%s lacks %q:\n%s", v.what, w, v.Body)
		}
	}
	return v
}

func (v visited) without(words ...string) {
	v.t.Helper()
	for _, w := range words {
		if v.has(w) {
			v.t.Errorf("%s has %q:\n%s", v.what, w, v.Body)
		}
	}
}
