package store

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/format"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

var names = topics.NamesFor("eep.", "")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBroker(t *testing.T) *kfake.Cluster {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, names.Subscriptions, names.Status, names.Checkpoints))
	t.Cleanup(broker.Close)
	return broker
}

func open(t *testing.T, broker *kfake.Cluster) *Store {
	s := New(Config{KafkaOptions: []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, Names: names, Logger: slog.New(slog.DiscardHandler)})
	must(t, s.Open())
	t.Cleanup(s.Close)
	return s
}

// twoStores stands for two processors.
func twoStores(t *testing.T) [2]*Store {
	broker := newBroker(t)
	return [2]*Store{open(t, broker), open(t, broker)}
}

func (s *Store) put(t *testing.T, topic, key, value string) {
	t.Helper()
	must(t, logio.Produce(t.Context(), s.client, &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}))
}

func TestATopicIsReadOnceAndOnlyWhenNeeded(t *testing.T) {
	broker := newBroker(t)
	s := open(t, broker)
	var fromStart atomic.Int32
	broker.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if r.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset == 0 {
			fromStart.Add(1)
		}
		return nil, nil, false
	})
	s.put(t, names.Subscriptions, "a", "{}")
	s.put(t, names.Status, "a", `{"tracking":{"v":1}}`)
	s.put(t, names.Checkpoints, "of/a/later/release", "anything")

	must(t, s.SyncTable(t.Context()))
	must(t, s.SyncTable(t.Context()))
	if e, _ := s.Table.Get("a"); !e.Answered() || fromStart.Load() != 2 {
		t.Errorf("the table has %+v after %d reads, want 2", e, fromStart.Load())
	}
	must(t, s.WithLock(t.Context(), "name", s.SyncCheckpoints))
	s.WatchRequests(func(RequestUpdate) {})()
	if fromStart.Load() != 3 {
		t.Errorf("with locks, checkpoints and requests there were %d reads, want 3", fromStart.Load())
	}
}

func TestReadingGoesOnUntilTheLastUserCloses(t *testing.T) {
	s := open(t, newBroker(t))
	must(t, s.Open())
	must(t, s.SyncTable(t.Context()))
	s.Close()

	s.put(t, names.Subscriptions, "a", "{}")
	must(t, s.Do(t.Context(), s.SyncTable))
	if _, known := s.Table.Get("a"); !known {
		t.Error("the table stopped with the first user")
	}
}

func TestAReadersFailureEndsTheWorkWithItsCause(t *testing.T) {
	s := open(t, newBroker(t))
	s.put(t, names.Status, "a", `{"tracking":{"v":2,"needs":["feeds"]}}`)
	for _, err := range []error{s.Do(t.Context(), s.SyncTable), s.Wait(t.Context())} {
		if !errors.Is(err, format.ErrNewer) || !strings.Contains(err.Error(), names.Status) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAWatcherGetsTheOpenRequestsAndThenEachUpdate(t *testing.T) {
	s := open(t, newBroker(t))
	newer, older, ended := request.NewTest("newer"), request.NewTest("older"), request.NewTest("ended")
	older.RequestedAt = newer.RequestedAt.Add(-time.Second)
	for _, r := range []request.Request{newer, ended, older} {
		must(t, s.PutRequest(t.Context(), r))
	}
	must(t, s.EndRequest(t.Context(), ended))
	must(t, s.SyncCheckpoints(t.Context()))

	var seen []string
	stop := s.WatchRequests(func(u RequestUpdate) {
		seen = append(seen, fmt.Sprintf("%s earlier=%t ended=%t %s", u.Request.Subscription, u.Earlier, u.Ended, u.Request.Stopped))
	})
	newer.Stopped = "why"
	must(t, s.EndRequest(t.Context(), newer))
	must(t, s.SyncCheckpoints(t.Context()))
	stop()
	must(t, s.EndRequest(t.Context(), older))
	must(t, s.SyncCheckpoints(t.Context()))

	want := []string{"older earlier=true ended=false ", "newer earlier=true ended=false ", "newer earlier=false ended=true why"}
	if !slices.Equal(seen, want) || len(s.requests.open) > 0 {
		t.Errorf("saw %q, and %d stay open", seen, len(s.requests.open))
	}
}
