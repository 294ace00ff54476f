package webhook

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func newCertificates(t *testing.T) *testbed.Certificates {
	certs, err := testbed.NewCertificates(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return certs
}

func wholeTLS(c *testbed.Certificates) *state.TLS {
	return &state.TLS{CA: c.CA, Cert: c.ClientCert, Key: c.ClientKey}
}

func tlsReceiver(t *testing.T, config *tls.Config) *testbed.Receiver {
	receiver := testbed.NewTLSReceiver(config)
	t.Cleanup(receiver.Close)
	return receiver
}

// clientTrusting has the authority among the system's.
func clientTrusting(t *testing.T, certs *testbed.Certificates) *Client {
	client := testClient(t)
	client.wire.TLS = &tls.Config{RootCAs: certs.ServerTLS(tls.NoClientCert).ClientCAs}
	return client
}

func TestNoSubscriptionRidesOnAnothersConnectionOrSession(t *testing.T) {
	certs := newCertificates(t)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := certs.ServerTLS(tls.VerifyClientCertIfGiven)
		config.MaxVersion = version
		receiver, client := tlsReceiver(t, config), clientTrusting(t, certs)
		endpoints := []*outbound.Endpoint{
			{SubscriptionID: "with", TLS: wholeTLS(certs)},
			{SubscriptionID: "without"},
			{SubscriptionID: "with the same", TLS: wholeTLS(certs)},
			{SubscriptionID: "with", TLS: &state.TLS{CA: certs.CA}}, // after an update
		}
		// The first round connects, the second finds its connections, and the third resumes its sessions.
		for round := range 3 {
			if round == 2 {
				receiver.DropConnections()
			}
			for i, e := range endpoints {
				e.URL = receiver.URL
				if result := attempt(t.Context(), client, e, 1); !result.Delivered() {
					t.Fatalf("got %+v", result)
				}
				seen := receiver.Requests()[round*len(endpoints)+i].TLS
				if want := e.TLS != nil && e.TLS.Cert != ""; (len(seen.PeerCertificates) > 0) != want || seen.DidResume != (round == 2) {
					t.Errorf("%s, round %d, endpoint %d: %d certificates, resumed: %v",
						tls.VersionName(version), round, i, len(seen.PeerCertificates), seen.DidResume)
				}
			}
		}
	}
}

func TestNoSubscriptionRidesOnAnothersAuthority(t *testing.T) {
	certs, client := newCertificates(t), testClient(t)
	receiver := tlsReceiver(t, certs.ServerTLS(tls.NoClientCert))
	if result := attempt(t.Context(), client, &outbound.Endpoint{URL: receiver.URL, TLS: &state.TLS{CA: certs.CA}}, 1); !result.Delivered() {
		t.Errorf("got %+v", result)
	}
	if result := sendTo(t, client, receiver.URL); !strings.Contains(result.Err, "unknown authority") {
		t.Errorf("got %+v", result)
	}
}

func TestCertificateFailuresNameTheirFix(t *testing.T) {
	certs, foreign := newCertificates(t), newCertificates(t)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := certs.ServerTLS(tls.RequireAndVerifyClientCert)
		config.MaxVersion = version
		receiver := tlsReceiver(t, config)
		for want, settings := range map[string]*state.TLS{
			`give "cert" and "key" in "tls"`:            {CA: certs.CA},
			"the server refused the client certificate": {CA: certs.CA, Cert: foreign.ClientCert, Key: foreign.ClientKey},
			`not by "ca" in "tls"`:                      wholeTLS(foreign), // though the system trusts the server
			"cannot be read":                            {Cert: certs.ClientCert, Key: foreign.ClientKey},
		} {
			for _, size := range []int{600, 4 << 20} {
				b := batchOf(&outbound.Endpoint{URL: receiver.URL, TLS: settings}, envelopeOfSize(size))
				if result := clientTrusting(t, certs).Send(t.Context(), b, nil); !strings.Contains(result.Err, want) {
					t.Errorf("%s, %d bytes: got %q, want %q", tls.VersionName(version), size, result.Summary(), want)
				}
			}
		}
	}

	receiver := tlsReceiver(t, certs.ServerTLS(tls.NoClientCert))
	late := clientTrusting(t, certs)
	late.wire.TLS.Time = func() time.Time { return time.Now().AddDate(1, 0, 0) }
	if result := sendTo(t, late, receiver.URL); !strings.Contains(result.Err, "has expired or is not yet valid; renew") {
		t.Errorf("got %+v", result)
	}
	misnamed := clientTrusting(t, certs)
	misnamed.wire.Dial = func(context.Context, string, httpwire.DialMode) (net.Conn, error) {
		return net.Dial("tcp", strings.TrimPrefix(receiver.URL, "https://"))
	}
	if result := sendTo(t, misnamed, "https://subscriber.invalid"); !strings.Contains(result.Err, "for another host; use a name") {
		t.Errorf("got %+v", result)
	}
}

func TestTokenURLIsTrustedByEitherAuthorityAndGetsTheCertificate(t *testing.T) {
	private, public := newCertificates(t), newCertificates(t)
	for _, config := range []*tls.Config{private.ServerTLS(tls.RequireAndVerifyClientCert), public.ServerTLS(tls.NoClientCert)} {
		tokens := testbed.NewTokenServer(config)
		defer tokens.Close()
		receiver, client := tlsReceiver(t, private.ServerTLS(tls.RequireAndVerifyClientCert)), clientTrusting(t, public)
		receiver.Answer(tokens.Guard(testbed.Always(200)))
		receiver.AnswerChallenges(tokens.Guard(testbed.Confirm))
		e := &outbound.Endpoint{URL: receiver.URL, TLS: wholeTLS(private), OAuth2: &state.OAuth2{
			TokenURL: tokens.URL, ClientID: testbed.OAuthClientID, ClientSecret: testbed.OAuthClientSecret,
		}}
		if err := client.VerifyIntent(t.Context(), e, "events", 0, func(cause string) { t.Fatal(cause) }); err != nil {
			t.Error(err)
		}
		if result := attempt(t.Context(), client, e, 1); !result.Delivered() {
			t.Errorf("got %+v", result)
		}
	}
}
