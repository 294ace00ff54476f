package api

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// pipes is a listener in memory, so that a test's clock can run ahead.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

func TestASlowClientIsLetGo(t *testing.T) {
	const start = "POST /eep/subscribe HTTP/1.1\r\nHost: api\r\n"
	for sent, want := range map[string]string{
		"":    "",
		start: "",
		start + "Authorization: Bearer first-private-key\r\nContent-Length: 9\r\n\r\n{": "HTTP/1.1 408",
		start + "Content-Length: 9\r\n\r\n{":                                            "HTTP/1.1 401",
		start + "\r\n":                                                                  "HTTP/1.1 401",
		start + "Padding: " + strings.Repeat("x", 2*maxHeaderBytes):                     "HTTP/1.1 431",
	} {
		synctest.Test(t, func(t *testing.T) {
			config := Config{Keys: manage.NewKeyring(nil, mustParseKeys(t, twoKeys)), Service: new(manage.Service), Logger: slog.New(slog.DiscardHandler)}
			web, listener := NewServer(config), make(pipes)
			go func() { _ = web.Serve(listener) }()
			defer web.Close()
			client, served := net.Pipe()
			listener <- served
			go func() { _, _ = io.WriteString(client, sent) }()
			_ = client.SetReadDeadline(time.Now().Add(idleTimeout + time.Second))

			got, err := io.ReadAll(client)

			if err != nil || !strings.HasPrefix(string(got), want) {
				t.Errorf("after %.100q the server sent %q and %v, want %q and a close", sent, got, err, want)
			}
		})
	}
}
