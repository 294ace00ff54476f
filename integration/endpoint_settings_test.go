package integration

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func oauthSettingsAt(tokens *testbed.TokenServer, secret string) fields {
	return fields{"token_url": tokens.URL, "client_id": testbed.OAuthClientID, "client_secret": secret}
}

// requireNeverShown looks for the secrets in all that the processor writes.
func (d *deployment) requireNeverShown(p *testbed.Processor, secrets ...string) {
	d.t.Helper()
	metrics, err := p.Metrics()
	must(d.t, err)
	shown := p.Output() + fmt.Sprint(metrics)
	for _, topic := range []string{"status", "checkpoints", "deliveries", "dead-letters"} {
		for _, record := range d.readAll(d.topic(topic)) {
			shown += fmt.Sprintf("%s %s\n", record.Value, record.Headers)
		}
	}
	for _, secret := range secrets {
		if strings.Contains(shown, secret) {
			d.t.Errorf("%q is shown", secret)
		}
	}
}

func TestTokenAndCertificateGoWithEveryKindOfRequest(t *testing.T) {
	d := deploy(t, 4, "--retry-schedule=10ms")
	p := d.start()
	certs, err := testbed.NewCertificates(t.TempDir())
	must(t, err)
	tokens := testbed.NewTokenServer(certs.ServerTLS(tls.NoClientCert))
	t.Cleanup(tokens.Close)
	receiver := testbed.NewTLSReceiver(certs.ServerTLS(tls.RequireAndVerifyClientCert))
	t.Cleanup(receiver.Close)
	receiver.AnswerChallenges(tokens.Guard(testbed.Confirm))
	receiver.Answer(tokens.Guard(testbed.Always(http.StatusOK)))
	s := d.subscriberAt(receiver, "guarded", deadLettering.with(fields{
		"oauth2": oauthSettingsAt(tokens, testbed.OAuthClientSecret), "scope": where("data.n", "gt", -1),
	}))

	// Each cause leads to the next setting.
	s.write(nil)
	must(t, says(s.awaitFailing().LastError, "OAuth2: calling token_url", "unknown authority", `"ca" in "tls"`))
	s.write(fields{"tls": fields{"ca": certs.CA}})
	s.awaitStatus("the want of a certificate", func(status state.Status) bool { return says(status.LastError, `"cert" and "key"`) == nil })
	rejected := s.update(fields{"oauth2": oauthSettingsAt(tokens, "a mistaken secret")}, state.Rejected)
	must(t, says(rejected.Error.Detail, "invalid_client", `"client_secret"`))
	before := tokens.Granted()
	s.update(fields{
		"oauth2": oauthSettingsAt(tokens, testbed.OAuthClientSecret), "tls": fields{"ca": certs.CA, "cert": certs.ClientCert, "key": certs.ClientKey},
	}, state.Active)

	first := d.produce(d.spread(series("first", 8))...)
	s.awaitOnce(first)
	tokens.Revoke()
	s.awaitOnce(first, d.produce(d.spread(series("second", 8))...))
	tokens.Revoke()
	d.cli("subscriptions", "test", s.id)
	if granted := tokens.Granted() - before; granted != 3 {
		t.Errorf("%d tokens were granted, want one and one for each revocation", granted)
	}

	receiver.Answer(testbed.Always(http.StatusInternalServerError))
	d.produce(series("third", 1)...)
	d.awaitRecords(d.topic("dead-letters"), 1)
	receiver.Answer(tokens.Guard(testbed.Always(http.StatusOK)))
	tokens.Revoke()
	must(t, says(d.cli("dead-letters", "redrive", "--json"), `"delivered":1`))

	// The events, the test, two failures and the redrive. A 401 that a new token mends is no attempt.
	records := d.awaitRecords(d.topic("deliveries"), 16+1+2+1)
	for _, record := range records {
		var attempt struct {
			StatusCode int `json:"status_code"`
			Grant      struct{ Scope string }
		}
		must(t, json.Unmarshal(record.Value, &attempt))
		if attempt.StatusCode == http.StatusUnauthorized || attempt.Grant.Scope == "" {
			t.Errorf("the log has %s", record.Value)
		}
	}
	secrets := []string{"cl1ent", "a mistaken secret", strings.Split(certs.ClientKey, "\n")[2]}
	for _, request := range receiver.Requests() {
		secrets = append(secrets, strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	}
	d.requireNeverShown(p, secrets...)
}

func TestEachSubscriptionHasItsOwnTimeout(t *testing.T) {
	d := deploy(t, 1, "--delivery-timeout=300ms")
	d.start()
	patient, hasty := d.subscribe("patient", fields{"timeout_ms": 120_000}), d.subscribe("hasty", fields{"timeout_ms": 100})
	patient.Answer(func(testbed.Request) testbed.Reply { return testbed.Reply{Delay: time.Second} })
	hasty.Answer(testbed.Hang)

	patient.awaitOnce(d.produce(series("e", 1)...))
	d.cli("subscriptions", "test", "patient")

	must(t, patient.hasHadRequests(2)())
	must(t, says(hasty.awaitFailing().LastError, "timeout", "within 100ms"))
	d.cliFails([]string{"subscriptions", "test", "hasty"}, "within 100ms")
}

func TestUniqueWebhookIDsTellSourcesApartAndSurviveARestart(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("unique", fields{"webhook_id": "unique"})
	s.Answer(testbed.Always(http.StatusServiceUnavailable))
	d.produce(envelope("1.0", fields{"source": "orders"}), envelope("1.0", fields{"source": "billing"}))
	s.awaitFailing()
	d.stop(p)
	s.Answer(testbed.Always(http.StatusOK))
	d.start()
	d.awaitNoLag()

	var ids []string
	for _, request := range s.Requests() {
		ids = append(ids, request.WebhookID())
	}
	if distinct := slices.Compact(slices.Clone(ids)); len(ids) < 3 || len(distinct) != 2 || strings.Contains(fmt.Sprint(ids), ".") {
		t.Errorf("the ids are %q, want one for each source", ids)
	}
}

func TestRefusalIsExplainedAndItsExcerptIsInTheLogAlone(t *testing.T) {
	const said, headerSecret = "total is missing", "the-key/of-the-endpoint"
	d := deploy(t, 1, "--retry-schedule=1h")
	api := d.startAPI()
	s, created := d.subscribeOver(api, fields{"headers": fields{"X-Key": headerSecret}})
	s.Answer(func(r testbed.Request) testbed.Reply {
		return testbed.Reply{Status: 422, Body: said + "\n\x1b[2J\xff for " + strings.ReplaceAll(r.Header.Get("X-Key"), "/", `\/`)}
	})
	d.produce(series("e", 1)...)

	status := api.awaitAnswer(created.path(), "an error", func(a apiAnswer) bool { return a.LastError != "" })
	must(t, says(status.LastError, "HTTP 422: ", "response_excerpt"))
	log := api.awaitAnswer(created.path()+"/delivery-log", "an attempt", func(a apiAnswer) bool { return len(a.Attempts) == 1 })
	must(t, says(log.raw, `"response_excerpt":"`+said+`\n\u001b[2J`, ` for [redacted]"`))
	must(t, says(d.cli("subscriptions", "log", s.id), "HTTP 422, reply: "+said+" [2J", " for [redacted]\n"))
	if strings.Contains(status.LastError+d.processors[0].Output(), said) {
		t.Error("the reply's body is in the status or the processor's log")
	}
	d.requireNeverShown(d.processors[0], "of-the-endpoint")
}

func TestEndpointThatTakesOnlyAPostIsToldOfVerifyIntent(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.newSubscriber("post-only", nil)
	s.AnswerChallenges(testbed.Always(http.StatusMethodNotAllowed))

	must(t, says(s.update(nil, state.Rejected).Error.Detail, "HTTP 405", `"verify_intent": false`))

	s.update(fields{"verify_intent": false}, state.Active)
	s.awaitOnce(d.produce(series("e", 1)...))
}
