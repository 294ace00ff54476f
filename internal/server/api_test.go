package server

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/api"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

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
	log := slog.New(slog.DiscardHandler)
	state := store.New(store.Config{
		KafkaOptions: []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, Names: names, Validator: &table.Validator{}, Logger: log,
	})
	if err := state.Open(); err != nil {
		t.Fatal(err)
	}
	defer state.Close()
	path := filepath.Join(t.TempDir(), "keys.yaml")
	if err := os.WriteFile(path, []byte("keys: [{key: second-private-key, owner: ops, admin: true}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	keys, err := manage.LoadKeys(path)
	if err != nil {
		t.Fatal(err)
	}
	service := manage.New(state)
	config := api.Config{Keys: manage.NewKeyring(service, keys), Service: service, Logger: log}
	served := make(chan error, 1)
	go func() { served <- serveUntil(ctx, listener, api.NewServer(config), apiStopWait) }()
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
