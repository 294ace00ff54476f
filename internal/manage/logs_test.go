package manage

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

func onEmptyTopics(t *testing.T, partitions int32) (Caller, *kfake.Cluster) {
	t.Helper()
	names := topics.NamesFor("eep.", "")
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, names.Deliveries, names.DeadLetters), kfake.SeedTopics(1, names.Subscriptions, names.Status, names.Checkpoints))
	t.Cleanup(broker.Close)
	s := store.New(store.Config{KafkaOptions: []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, Names: names, Logger: slog.New(slog.DiscardHandler)})
	if err := s.Open(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return New(s).As(Admin()), broker
}

// logAttempts logs one attempt for each id, numbered in order, and returns each subscription's numbers.
func logAttempts(t *testing.T, r Caller, ids []string) map[string][]int {
	t.Helper()
	numbers, records := map[string][]int{}, make([]*kgo.Record, len(ids))
	for i, id := range ids {
		value, _ := json.Marshal(deliverylog.Attempt{SubscriptionID: id, Attempt: i})
		records[i], numbers[id] = &kgo.Record{Topic: r.names.Deliveries, Key: []byte(id), Value: value}, append(numbers[id], i)
	}
	if err := r.store.Client().ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	return numbers
}

func TestAttemptsAreTheLatestInOrder(t *testing.T) {
	r, _ := onEmptyTopics(t, 3)
	random, ids := rand.New(rand.NewPCG(1, 2)), make([]string, 6000)
	for i := range ids {
		ids[i] = fmt.Sprint("s", int(random.ExpFloat64())) // a few busy ones, and a few rare ones
	}
	numbers := logAttempts(t, r, ids)
	numbers["never"] = nil
	for id, all := range numbers {
		for _, limit := range []int{1, 300, 10000} {
			log, err := r.attemptsSince(t.Context(), id, time.Time{}, limit, time.Hour)
			var got []int
			for _, a := range log.Attempts {
				got = append(got, a.Attempt)
			}
			if want := all[max(0, len(all)-limit):]; err != nil || !slices.Equal(got, want) || !log.SearchedBackTo.IsZero() {
				t.Errorf("%s with limit %d has %d attempts and %v, want %d", id, limit, len(got), err, len(want))
			}
		}
	}
}

func TestAttemptsReadNoFurtherBackThanNeededOrAllowed(t *testing.T) {
	r, broker := onEmptyTopics(t, 1)
	logAttempts(t, r, append([]string{"quiet"}, slices.Repeat([]string{"busy"}, 4*firstWindow)...))
	var readTheOlder atomic.Bool
	broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset < 3*firstWindow {
			readTheOlder.Store(true)
		}
		return nil, nil, false
	})

	busy, busyErr := r.attemptsSince(t.Context(), "busy", time.Time{}, 20, time.Hour)
	quiet, quietErr := r.attemptsSince(t.Context(), "quiet", time.Time{}, 20, 0)

	if busyErr != nil || quietErr != nil || len(busy.Attempts) != 20 || quiet.SearchedBackTo.IsZero() || readTheOlder.Load() {
		t.Errorf("busy: %d, %v; quiet: %+v, %v; read the older: %t", len(busy.Attempts), busyErr, quiet, quietErr, readTheOlder.Load())
	}
}

func TestLetterFilters(t *testing.T) {
	r, _ := onEmptyTopics(t, 1)
	topic, start := r.names.DeadLetters, time.Now().Add(-time.Hour).Truncate(time.Second)
	producer, err := kgo.NewClient(r.store.KafkaOptions...) // the store's own would take a record of that age as overdue
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for i, letter := range [][2]string{{"bad", ""}, {"bad", ""}, {"exhausted", "a"}, {}, {"exhausted", "b"}, {"exhausted", "a"}} {
		record := &kgo.Record{Topic: topic, Timestamp: start.Add(time.Duration(i) * time.Minute)}
		for _, h := range [][2]string{{"eep-code", letter[0]}, {"eep-partition", "0"}, {"eep-offset", "0"}, {"eep-subscription", letter[1]}} {
			if h[1] != "" {
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: h[0], Value: []byte(h[1])})
			}
		}
		if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	var expired kadm.Offsets
	expired.AddOffset(topic, 0, 1, -1)
	if _, err := kadm.NewClient(r.store.Client()).DeleteRecords(t.Context(), expired); err != nil {
		t.Fatal(err)
	}

	for want, filter := range map[string]LetterFilter{
		"[1 2 4 5]": {},
		"[2 5]":     {Subscription: "a"},
		"[1]":       {Code: "bad"},
		"[4 5]":     {Since: start.Add(4 * time.Minute)},
		"[]":        {Since: start.Add(time.Hour)},
		"[5]":       {Subscription: "a", FromOffset: 3},
		"[1 4]":     {Offsets: []int64{4, 0, 1, 1<<63 - 1}},
	} {
		var got []int64
		err := r.EachLetter(t.Context(), filter, func(l Letter) error {
			got = append(got, l.Offset)
			return nil
		})
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%+v selects %v, %v; want %s", filter, got, err, want)
		}
	}
}
