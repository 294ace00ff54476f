package api

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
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

// A stream that connects again sends the cursor of its URL, and a newer one in a header.
func TestARequestHasRoomForTwoCursorsOfFiveThousandPartitions(t *testing.T) {
	web := httptest.NewUnstartedServer(nil)
	web.Config = NewServer(Config{Keys: manage.NewKeyring(nil, mustParseKeys(t, twoKeys)), Service: new(manage.Service), Logger: slog.New(slog.DiscardHandler)})
	web.Start()
	defer web.Close()
	cursor := strings.Repeat("x", 40<<10)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, web.URL+"/eep/stream?cursor="+cursor+"&filter="+cursor[:16<<10], nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Last-Event-ID", cursor)

	reply, err := web.Client().Do(request)

	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusUnauthorized {
		t.Errorf("without a key the answer is %s", reply.Status)
	}
}
