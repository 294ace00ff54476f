package integration

import (
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

func (p *platform) newAuthority() *testbed.Certificates {
	p.t.Helper()
	authority, err := testbed.NewCertificates(p.t.TempDir())
	must(p.t, err)
	return authority
}

func (p *platform) readPEM(path string) string {
	p.t.Helper()
	text, err := os.ReadFile(path)
	must(p.t, err)
	return string(text)
}

func (p *platform) serveTLS(config *tls.Config, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = config, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	p.t.Cleanup(server.Close)
	return server
}

// servePrivateAuthority serves an endpoint whose authority only its customer names. A neighbour does not come to trust it.
func (p *platform) servePrivateAuthority(c, neighbour *platformCustomer) {
	p.t.Helper()
	private, receiver := p.newAuthority(), p.newReceiver()
	server := p.serveTLS(private.ServerTLS(tls.NoClientCert), receiver)
	p.deliver(p.hook(c, "stock", receiver, fields{"delivery_url": server.URL + "/hook", "tls": fields{"ca": p.readPEM(private.CAFile)}}))

	untrusting := p.askForHook(neighbour, "stock", receiver, fields{"delivery_url": server.URL + "/neighbour"})
	neighbour.api.awaitAnswer(untrusting.path(), "a last_error about the certificate", func(a apiAnswer) bool {
		return says(a.LastError, "certificate") == nil
	})
	neighbour.api.send(http.StatusNoContent, http.MethodDelete, untrusting.path(), nil)
	untrusting.awaitTombstone()
	for _, challenge := range receiver.Challenges() {
		if challenge.URL.Path == "/neighbour" {
			p.t.Error("a subscription without tls trusted its neighbour's authority")
		}
	}
}

// serveClientCertificate has two customers share one host and port, where only one has a certificate to show.
// The other must inherit it neither from a connection that is kept open nor from a session that is resumed.
func (p *platform) serveClientCertificate(c, neighbour *platformCustomer) {
	p.t.Helper()
	clients, receiver := p.newAuthority(), p.newReceiver()
	config := p.public.ServerTLS(tls.VerifyClientCertIfGiven)
	config.ClientCAs = clients.ServerTLS(tls.NoClientCert).ClientCAs
	server := p.serveTLS(config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if certified := len(r.TLS.PeerCertificates) > 0; certified != (r.URL.Path == "/certified") {
			p.t.Errorf("%s %s came with %d client certificates (resumed: %t)", r.Method, r.URL.Path, len(r.TLS.PeerCertificates), r.TLS.DidResume)
		}
		receiver.ServeHTTP(w, r)
	}))
	key := p.readPEM(clients.ClientKeyFile)
	// JSON spells the line breaks otherwise. The second line of the base64 lies within the secret part.
	p.secrets.keep("the client certificate's key", strings.Split(key, "\n")[2])

	certified := p.hook(c, "payment", receiver, fields{
		"delivery_url": server.URL + "/certified", "tls": fields{"cert": p.readPEM(clients.ClientCertFile), "key": key},
	})
	p.deliver(certified)
	plain := p.hook(neighbour, "payment", receiver, fields{"delivery_url": server.URL + "/plain"})
	p.deliver(plain)

	// A reply that ends its connection makes the next request shake hands.
	receiver.Answer(func(testbed.Request) testbed.Reply {
		return testbed.Reply{Header: http.Header{"Connection": {"close"}}}
	})
	for range 3 {
		p.deliver(certified)
		p.deliver(plain)
	}
}
