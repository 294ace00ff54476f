package api

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/topics"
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
			s := &server{Config: Config{Keys: mustParseKeys(t, twoKeys), Logger: slog.New(slog.DiscardHandler)}}
			web, listener := s.newHTTPServer(), make(pipes)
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

func TestWritesStandWithoutAProcessorAndKafkasAbsenceIsA503(t *testing.T) {
	names := topics.NamesFor("eep.", "")
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, names.Subscriptions, names.Status, names.Checkpoints))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- Serve(ctx, listener, Config{
			Keys: mustParseKeys(t, twoKeys), KafkaOptions: []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)},
			Names: names, Logger: slog.New(slog.DiscardHandler),
		})
	}()
	subscribe := func(wantStatus int, wantWords string) {
		t.Helper()
		request, _ := http.NewRequest(http.MethodPost, "http://"+listener.Addr().String()+"/eep/subscribe",
			strings.NewReader(`{"event_types": ["*"], "delivery_url": "https://example.com/hook"}`))
		request.Header.Set("Authorization", "Bearer second-private-key")
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		if body, _ := io.ReadAll(answer.Body); answer.StatusCode != wantStatus || !strings.Contains(string(body), wantWords) {
			t.Errorf("got %s %s, want %d and %s", answer.Status, body, wantStatus, wantWords)
		}
	}

	subscribe(http.StatusCreated, `"answered":false`)
	broker.Close()
	subscribe(http.StatusServiceUnavailable, `"error":"unavailable"`)

	stop()
	if err := <-served; err != nil {
		t.Errorf("a stop returns %v", err)
	}
}
