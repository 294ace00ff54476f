package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func emptyBroker(t *testing.T, opts ...kfake.Opt) string {
	t.Helper()
	broker, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return broker.ListenAddrs()[0]
}

// firstRecords returns a topic's first n records, each as its key, a space and its value.
func firstRecords(t *testing.T, broker, topic string, n int) []string {
	t.Helper()
	cl, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(20*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer cl.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var records []string
	for len(records) < n && ctx.Err() == nil {
		cl.PollFetches(ctx).EachRecord(func(r *kgo.Record) { records = append(records, string(r.Key)+" "+string(r.Value)) })
	}
	return records
}

func eventOfSize(bytes int) string {
	const frame = `{"id":"big","source":"s","type":"t","data":"%s"}`
	return fmt.Sprintf(frame, strings.Repeat("x", bytes-len(frame)+len("%s")))
}

func TestPublishWritesAllOrNothing(t *testing.T) {
	broker := emptyBroker(t, kfake.SeedTopics(1, "orders"))
	publish := func(stdin string, args ...string) *invocation {
		return launch(t, stdin, append([]string{"publish", "--brokers", broker, "--events-topic", "orders"}, args...)...)
	}
	publish(shopEvents+`{"id": 7,`).exits(exitFailure, "standard input:5", "nothing was published")
	publish(shopEvents+strings.Repeat("{}\n", 12)).exits(exitFailure, "standard input:14: not an event", "and 2 more")
	publish(shopEvents+eventOfSize(2<<20)).exits(exitFailure, "standard input:5", "max.message.bytes")
	publish(shopEvents, "--events-topic", "ordres").exits(exitFailure, "topic ordres does not exist")

	publish("", "--events-topic", "refunds,orders").exits(0).prints("published 0 events to orders\n")
	publish("").exits(0, "holds no events").prints("published 0 events to orders\n")
	publish(`{"id": "1", "source": "s", "type": "t", "n": 1.0}`).exits(0).prints("published 1 event to orders\n")
	publish("", "--json", saved(t, "e.json", "[{\r\n \"id\": \"2\", \"source\": \"s\",\r\n \"type\": \"t\", \"partitionkey\": \"k\"}]")).
		exits(0).prints(`{"topic":"orders","published":1}` + "\n")
	publish(`{"id":"3","source":"s","type":"t"}`, "--key-by", "subject,id").exits(0)

	want := []string{
		`s {"id": "1", "source": "s", "type": "t", "n": 1.0}`,
		`k {"id":"2","source":"s","type":"t","partitionkey":"k"}`,
		`3 {"id":"3","source":"s","type":"t"}`,
	}
	if got := firstRecords(t, broker, "orders", len(want)); !slices.Equal(got, want) {
		t.Errorf("the topic holds %q, want %q", got, want)
	}
}

func TestTheDeclaredTopicsHoldTheLargestEvent(t *testing.T) {
	t.Setenv("EEP_BROKERS", emptyBroker(t))
	launch(t, "", "topics", "check").exits(exitFailure, "topics apply").says(`eep.status +- +missing`)
	launch(t, "", "topics", "apply").exits(0).says(`eep.events +8 +created`)
	launch(t, "", "topics", "check", "--json").exits(0).says(`\{"topic":"eep.status","exists":true,"partitions":1\}`)
	launch(t, eventOfSize(8<<20), "publish").exits(0)
	launch(t, eventOfSize(8<<20+1), "publish").exits(exitFailure, "not an event")
}
