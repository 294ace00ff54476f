package kafkaconn_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/testbed"
)

const password = "correct horse"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBroker(t *testing.T, opts ...kfake.Opt) (*kfake.Cluster, string) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster, cluster.ListenAddrs()[0]
}

func options(t *testing.T, secure kafkaconn.TLS, login kafkaconn.SASL, addresses ...string) []kgo.Opt {
	t.Helper()
	must(t, errors.Join(secure.Validate(), login.Validate()))
	config, err := secure.Config()
	must(t, err)
	mechanisms, err := login.Mechanisms()
	must(t, err)
	return []kgo.Opt{kgo.SeedBrokers(addresses...), kgo.DialTLSConfig(config), kgo.SASL(mechanisms...)}
}

// expect wants a diagnosis with these words or, given none, a connection.
func expect(t *testing.T, opts []kgo.Opt, permanent bool, words string) {
	t.Helper()
	err := kafkaconn.Diagnose(t.Context(), opts)
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
	if kafkaconn.Permanent(err) != permanent {
		t.Errorf("Permanent(%v) is not %v", err, permanent)
	}
	if err != nil && strings.Contains(err.Error(), "horse") {
		t.Errorf("%v shows a secret", err)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestUnreachableBrokers(t *testing.T) {
	t.Parallel()
	_, healthy := startBroker(t)
	silent, closed := listen(t).Addr().String(), listen(t)
	closed.Close()
	seeds := func(addresses ...string) []kgo.Opt { return []kgo.Opt{kgo.SeedBrokers(addresses...)} }

	expect(t, seeds(closed.Addr().String()), false, "nothing listens")
	expect(t, seeds(silent, closed.Addr().String(), healthy), false, "")
	expect(t, seeds(silent), false, "did not answer in time")

	misdirecting, address := startBroker(t)
	misdirecting.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(closed.Addr().(*net.TCPAddr).Port)}}
		return response, nil, true
	})
	expect(t, seeds(address), false, "advertised.listeners")

	unresolved := kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.DNSError{Err: "no such host", Name: "kafka.invalid", IsNotFound: true}
	})
	expect(t, append(seeds("kafka.invalid:9092"), unresolved), false, "does not resolve")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certificates, err := testbed.NewCertificates(t.TempDir())
	must(t, err)
	_, address := startBroker(t, kfake.TLS(certificates.ServerTLS(tls.RequireAndVerifyClientCert)))
	with := func(secure kafkaconn.TLS) []kgo.Opt { return options(t, secure, kafkaconn.SASL{}, address) }

	full := kafkaconn.TLS{CAFile: certificates.CAFile, CertFile: certificates.ClientCertFile, KeyFile: certificates.ClientKeyFile}
	expect(t, with(full), false, "")
	full.ServerName = "localhost"
	expect(t, with(full), false, "")
	full.ServerName = "other.example"
	expect(t, with(full), true, "--kafka-tls-server-name")
	expect(t, with(kafkaconn.TLS{Enabled: true}), true, "--kafka-tls-ca")
	expect(t, with(kafkaconn.TLS{}), false, "--kafka-tls")
	// The broker's alert races with its hanging up, so only the advice is certain.
	if err := kafkaconn.Diagnose(t.Context(), with(kafkaconn.TLS{CAFile: certificates.CAFile})); err == nil ||
		!strings.Contains(err.Error(), "--kafka-tls-cert") {
		t.Errorf("without a client certificate: %v", err)
	}

	if _, err := (kafkaconn.TLS{CAFile: certificates.ClientKeyFile}).Config(); err == nil || !strings.Contains(err.Error(), "no certificate") {
		t.Errorf("a key as the CA: %v", err)
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{kafkaconn.Plain, kafkaconn.ScramSHA256, kafkaconn.ScramSHA512} {
		_, address := startBroker(t, kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "eep", password))
		expect(t, options(t, kafkaconn.TLS{}, kafkaconn.SASL{}, address), true, "wants authentication")

		file := filepath.Join(t.TempDir(), "password")
		must(t, os.WriteFile(file, []byte("wrong horse\n"), 0o600))
		opts := options(t, kafkaconn.TLS{}, kafkaconn.SASL{Mechanism: mechanism, User: "eep", Password: kafkaconn.Secret{File: file}}, address)
		expect(t, opts, true, "refused the credentials")
		must(t, os.WriteFile(file, []byte("\uFEFF"+password+"\r\n"), 0o600))
		expect(t, opts, false, "")
	}
}

// startBearerBroker stands in for OAUTHBEARER, which kfake lacks, answering as RFC 7628 says.
func startBearerBroker(t *testing.T, wanted string) string {
	cluster, address := startBroker(t)
	cluster.ControlKey(int16(kmsg.SASLHandshake), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return request.ResponseKind(), nil, true
	})
	cluster.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) != "n,,\x01auth=Bearer "+wanted+"\x01\x01" {
			response.SASLAuthBytes = []byte(`{"status":"invalid_token"}`)
		}
		return response, nil, true
	})
	return address
}

func TestATokenFileIsReadForEachAuthentication(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(file, []byte("old.horse\n"), 0o600))
	opts := options(t, kafkaconn.TLS{}, kafkaconn.SASL{
		Mechanism: kafkaconn.OAuthBearer, Token: kafkaconn.Secret{File: file}, Extensions: map[string]string{"logicalCluster": "a"},
	}, startBearerBroker(t, "new.horse\x01logicalCluster=a"))
	expect(t, opts, true, "refused the credentials")
	must(t, os.WriteFile(file, []byte("new.horse\n"), 0o600))
	expect(t, opts, false, "")
}

func TestClientCredentials(t *testing.T) {
	t.Parallel()
	var granted atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "eep" || secret != "horse" || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, r.FormValue("client_secret"))
			return
		}
		granted.Add(1)
		fmt.Fprint(w, `{"access_token":"granted","token_type":"Bearer","expires_in":3600}`)
	}))
	defer endpoint.Close()
	address := startBearerBroker(t, "granted")
	with := func(secret string) []kgo.Opt {
		return options(t, kafkaconn.TLS{}, kafkaconn.SASL{Mechanism: kafkaconn.OAuthBearer, TokenURL: endpoint.URL,
			User: "eep", Password: kafkaconn.Secret{Value: secret}, Scopes: []string{"kafka"}}, address)
	}

	expect(t, with("wrong horse"), true, "invalid_client")
	opts := with("horse")
	expect(t, opts, false, "")
	expect(t, opts, false, "")
	if granted.Load() != 1 {
		t.Errorf("two connections took %d tokens, want 1", granted.Load())
	}
}

func TestFlagsThatDoNotFit(t *testing.T) {
	secret := kafkaconn.Secret{Value: password}
	for words, login := range map[string]kafkaconn.SASL{
		"without a mechanism":     {User: "eep"},
		"needs --kafka-sasl-user": {Mechanism: kafkaconn.Plain, Password: secret},
		"not both":                {Mechanism: kafkaconn.Plain, User: "eep", Password: kafkaconn.Secret{Value: password, File: "f"}},
		"need --kafka-sasl oauth": {Mechanism: kafkaconn.Plain, User: "eep", Password: secret, Token: secret},
		"exactly one":             {Mechanism: kafkaconn.OAuthBearer},
		"only with":               {Mechanism: kafkaconn.OAuthBearer, Token: secret, User: "eep"},
		"client's id":             {Mechanism: kafkaconn.OAuthBearer, TokenURL: "https://id.example"},
		"https://":                {Mechanism: kafkaconn.OAuthBearer, TokenURL: "http://id.example", User: "eep", Password: secret},
	} {
		if err := login.Validate(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestExplainAdvisesOnceAndKeepsTheCause(t *testing.T) {
	err := kafkaconn.Explain(kafkaconn.Explain(kerr.GroupAuthorizationFailed, "joining"), "starting")
	if !errors.Is(err, kerr.GroupAuthorizationFailed) || !kafkaconn.Permanent(err) ||
		!strings.HasPrefix(err.Error(), "starting: joining: ") || strings.Count(err.Error(), "--group") != 1 {
		t.Errorf("got %v", err)
	}
	if kafkaconn.Explain(nil, "nothing") != nil || kafkaconn.Permanent(kerr.NotLeaderForPartition) {
		t.Error("nil or a passing error is taken for a lasting one")
	}
}
