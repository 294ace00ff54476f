package webhook

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

func TestEveryTLSFailureNamesTLS(t *testing.T) {
	for want, config := range map[string]*tls.Config{
		"requires a client certificate (certificate required)":    {ClientAuth: tls.RequireAnyClientCert},
		"requires a client certificate (handshake failure)":       {ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12},
		"refused the connection (protocol version not supported)": {MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11},
		"the connection was closed during the handshake": {GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			return nil, hello.Conn.Close()
		}},
		"the server broke the protocol (unexpected message)": {GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			_, err := hello.Conn.Write([]byte{22, 3, 3, 0, 4, 99, 0, 0, 0}) // a handshake message of no known type
			return nil, err
		}},
	} {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
		server.StartTLS()
		if result := sendTo(t, trusting(testClient(t), server), server.URL); !strings.HasPrefix(result.Err, "TLS: ") || !strings.Contains(result.Err, want) {
			t.Errorf("got %q, want %q", result.Summary(), want)
		}
		server.Close()
	}
}

func TestHandshakeThatHangsNamesTLS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := NewClient(loopback, time.Second, 1)
		client.wire.Dial = func(context.Context, string, httpwire.DialMode) (net.Conn, error) {
			near, _ := net.Pipe()
			return near, nil
		}
		if result := sendTo(t, client, "https://subscriber.invalid"); !strings.HasPrefix(result.Err, "timeout: the TLS handshake did not finish within 1s; ") {
			t.Errorf("got %+v", result)
		}
	})
}
