package integration

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// Every URL here points at a server of the test's own. The other refused ranges are tested,
// without any connection, in internal/target.

func (s *subscriber) awaitChallenges(n int) (challenges []testbed.Request) {
	s.d.t.Helper()
	await(s.d.t, func() error {
		if challenges = s.Challenges(); len(challenges) < n {
			return fmt.Errorf("%s has had %d challenges, want %d", s.id, len(challenges), n)
		}
		return nil
	})
	return challenges
}

func TestLoopbackIsRefusedUnlessAllowed(t *testing.T) {
	d := deploy(t, 1, "--allow-network=")
	d.start()
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.Start()
	t.Cleanup(server.Close)
	port := server.Listener.Addr().(*net.TCPAddr).Port

	for id, url := range map[string]string{"plain": "http://127.0.0.1:%d/", "literal": "https://127.0.0.1:%d/", "name": "https://localhost:%d/"} {
		problem := d.newSubscriber(id, fields{"delivery_url": fmt.Sprintf(url, port)}).update(nil, state.Rejected).Error
		must(t, says(problem.Error(), "/delivery_url", "--allow-network"))
	}
	unverified := d.subscribe("unverified", fields{"delivery_url": fmt.Sprintf("https://localhost:%d/", port), "verify_intent": false})
	d.produce(series("e", 1)...)

	must(t, says(unverified.awaitFailing().LastError, "--allow-network"))
	if connections.Load() > 0 {
		t.Error("a refused address was connected to")
	}
}

func TestIntentIsVerifiedOnceForEachURLAndEventsAreKeptMeanwhile(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.newSubscriber("verified", fields{"source_did": "did:web:example.com", "lease_seconds": 3600})
	s.AnswerChallenges(testbed.Always(503))

	s.update(fields{"delivery_url": s.URL + "/hook?token=kept"}, state.PendingVerification)
	events := d.produce(series("meanwhile", 3)...)
	d.holdsAcrossACommit(s.hasHadRequests(0))
	query := s.awaitChallenges(1)[0].URL.Query()
	for name, want := range map[string]string{
		"hub.mode": "subscribe", "hub.topic": "did:web:example.com", "hub.lease_seconds": "3600", "token": "kept",
	} {
		if query.Get(name) != want {
			t.Errorf("the challenge has %s=%q, want %q", name, query.Get(name), want)
		}
	}
	if challenge := query.Get("hub.challenge"); len(challenge) != 32 {
		t.Errorf("hub.challenge is %q, want 32 characters", challenge)
	}

	s.AnswerChallenges(func(r testbed.Request) testbed.Reply { return testbed.Reply{Body: testbed.Confirm(r).Body + "\r\n"} })
	s.awaitPhase(state.Active)
	s.awaitOnce(events)

	challenges := len(s.Challenges())
	d.stop(p)
	d.start()
	s.update(batchesOf(10), state.Active)
	if len(s.Challenges()) != challenges {
		t.Error("a verified URL was challenged again")
	}
	s.update(fields{"delivery_url": s.URL + "/moved"}, state.Active)
	if path := s.awaitChallenges(challenges + 1)[challenges].URL.Path; path != "/moved" {
		t.Errorf("the challenge went to %s, want the new URL", path)
	}
}

func TestUnwillingEndpointIsRejectedAndGetsNothing(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	hanging := d.newSubscriber("hanging", nil)
	hanging.AnswerChallenges(testbed.Hang)
	hanging.update(nil, state.PendingVerification)
	subscribers := []*subscriber{hanging}
	for id, script := range map[string]testbed.Script{"not-found": testbed.Always(404), "no-echo": testbed.Always(200)} {
		s := d.newSubscriber(id, nil)
		s.AnswerChallenges(script)
		s.update(nil, state.Rejected)
		if topic := s.Challenges()[0].URL.Query().Get("hub.topic"); topic != d.events {
			t.Errorf("hub.topic is %q, want the events topic", topic)
		}
		subscribers = append(subscribers, s)
	}

	// A challenge that hangs holds up neither other challenges nor deliveries.
	d.subscribe("willing", nil).awaitOnce(d.produce(series("e", 2)...))
	hanging.delete()

	d.awaitNoLag()
	for _, s := range subscribers {
		must(t, s.hasHadRequests(0)())
	}
}

func TestIntentCanBeLeftUnverified(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flag   string
		fields fields
	}{
		"by the record": {"--verify-intent=true", fields{"verify_intent": false}},
		"by the flag":   {"--verify-intent=false", nil},
	} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t, 1, c.flag)
			d.start()
			s := d.subscribe("trusted", c.fields)

			s.awaitOnce(d.produce(series("e", 1)...))

			if n := len(s.Challenges()); n > 0 {
				t.Errorf("%d challenges were sent", n)
			}
		})
	}
}

func TestProxyCarriesPlainRequests(t *testing.T) {
	d := deploy(t, 1)
	proxy, origin := d.newReceiver(), d.newReceiver()
	d.start("--proxy=" + proxy.URL)
	s := d.subscriberAt(proxy, "proxied", fields{"delivery_url": origin.URL + "/hook"})
	s.update(nil, state.Active)

	s.awaitOnce(d.produce(series("e", 1)...))

	if got := s.Requests()[0].URL.String(); got != origin.URL+"/hook" {
		t.Errorf("the proxy was asked for %s", got)
	}
	if n := len(origin.Requests()) + len(origin.Challenges()); n > 0 {
		t.Errorf("%d requests went around the proxy", n)
	}
}

// tunnelTo is a proxy that takes a CONNECT for one name only, and leads it to addr.
func tunnelTo(name, addr string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != name {
			http.Error(w, "not allowed", http.StatusForbidden)
			return
		}
		origin, err := net.Dial("tcp", addr)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer origin.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, origin) }()
		_, _ = io.Copy(origin, client)
	}
}

func TestProxyJudgesNamesAndTunnelsTLS(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("on macOS, SSL_CERT_FILE cannot make the binary trust the test's CA")
	}
	d := deploy(t, 1, "--allow-network=")
	certs, err := testbed.NewCertificates(t.TempDir())
	must(t, err)
	receiver := d.newReceiver()
	origin := httptest.NewUnstartedServer(receiver)
	origin.TLS = certs.ServerTLS(tls.NoClientCert)
	origin.StartTLS()
	t.Cleanup(origin.Close)
	name := fmt.Sprint("localhost:", origin.Listener.Addr().(*net.TCPAddr).Port)
	proxy := httptest.NewServer(tunnelTo(name, origin.Listener.Addr().String()))
	t.Cleanup(proxy.Close)
	d.env = []string{"SSL_CERT_FILE=" + certs.CAFile}
	d.start("--proxy=" + proxy.URL)

	s := d.subscriberAt(receiver, "tunnelled", fields{"delivery_url": "https://" + name + "/hook"})
	s.update(nil, state.Active)

	s.awaitOnce(d.produce(series("e", 2)...))
}

func TestSecretsAppearInNoLogMetricOrOtherTopic(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=100ms", "--pause-after-failures=2", "--delivery-timeout=2s", "--log-level=debug")
	p := d.start()
	// Each secret holds this word, so that a part of one is found too.
	const hidden = "hush"
	key := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(hidden, 6)))
	const tail = "/path-" + hidden + "?query=" + hidden
	secretive := func(id string, f fields) *subscriber {
		s := d.newSubscriber(id, fields{
			"delivery_secret": "whsec_" + key, "previous_delivery_secret": strings.Repeat(hidden, 5),
			"headers": fields{"Authorization": "Bearer " + hidden}, "on_exhausted": "dead_letter",
		})
		s.fields = s.fields.with(fields{"delivery_url": s.URL + tail}).with(f)
		return s
	}
	healthy, echoing, hanging := secretive("healthy", nil), secretive("echoing", nil), secretive("hanging", nil)
	echo := func(r testbed.Request) testbed.Reply {
		return testbed.Reply{Status: 302, Header: http.Header{"Location": {r.URL.String()}}, Body: r.URL.String() + r.Header.Get("Authorization")}
	}
	echoing.Answer(echo)
	hanging.Answer(testbed.Hang)
	notTLS := secretive("not-tls", fields{"verify_intent": false, "delivery_url": strings.Replace(healthy.URL, "http:", "https:", 1) + tail})
	unwilling := secretive("unwilling", nil)
	unwilling.AnswerChallenges(echo)
	rejected := []*subscriber{
		unwilling,
		secretive("short-secret", fields{"delivery_secret": hidden}),
		secretive("not-base64", fields{"delivery_secret": "whsec_" + strings.Repeat(hidden+"!", 5)}),
		secretive("bad-header", fields{"headers": fields{"X-Token": hidden + "\n"}}),
		secretive("bad-url", fields{"delivery_url": healthy.URL + tail + "\x7f%zz"}),
		secretive("credentials", fields{"delivery_url": strings.Replace(healthy.URL, "//", "//user:"+hidden+"@", 1)}),
	}
	d.writeAll(append([]*subscriber{healthy, echoing, hanging, notTLS}, rejected...), nil)

	events := d.produce(series("e", 3)...)
	healthy.awaitAtLeastOnce(events)
	for _, s := range []*subscriber{echoing, hanging, notTLS} {
		s.awaitPaused(state.ReasonFailures)
	}
	for _, s := range rejected {
		s.awaitPhase(state.Rejected)
	}
	metrics, err := p.Get("/metrics")
	must(t, err)
	d.stop(p)

	places := map[string]string{"the log": p.Output(), "/metrics": metrics}
	for _, name := range []string{"status", "checkpoints", "dead-letters", "deliveries"} {
		for _, record := range d.awaitRecords(d.topic(name), 1) {
			places[name] += fmt.Sprintf("%q %q %q\n", record.Key, record.Value, record.Headers)
		}
	}
	for place, text := range places {
		for line := range strings.Lines(text) {
			if strings.Contains(line, hidden) || strings.Contains(line, key) {
				t.Errorf("%s shows a secret: %s", place, line)
			}
		}
	}
}
