package errand

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// office is a courier at work, with a desk and one endpoint. The test plays the registrar.
type office struct {
	*testbed.Receiver
	t     *testing.T
	names topics.Names
	kafka *kgo.Client
	desk  *Desk
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openOffice(t *testing.T) office {
	t.Helper()
	o := office{Receiver: testbed.NewReceiver(), t: t, names: topics.NamesFor("eep.", "")}
	t.Cleanup(o.Close)
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, o.names.Subscriptions, o.names.Status, o.names.Checkpoints, o.names.DeadLetters))
	t.Cleanup(broker.Close)
	opts, log := []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, slog.New(slog.DiscardHandler)
	var err error
	o.kafka, err = kgo.NewClient(opts...)
	must(t, err)
	t.Cleanup(o.kafka.Close)

	guard := guard.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
	c := Courier{KafkaOptions: opts, Names: o.names, Table: table.New(&table.Validator{Guard: guard}), Client: webhook.NewClient(guard, time.Minute, 8), Logger: log}
	t.Cleanup(c.Client.Close)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = table.Follow(t.Context(), c.Table, opts, o.names, log) })
	running.Go(func() { _ = c.Serve(t.Context()) })
	o.desk, err = OpenDesk(t.Context(), o.kafka, o.names.Checkpoints, log)
	must(t, err)
	t.Cleanup(o.desk.Close)
	return o
}

func (o office) produce(r *kgo.Record) int64 {
	o.t.Helper()
	must(o.t, o.kafka.ProduceSync(o.t.Context(), r).FirstErr())
	return r.Offset
}

func (o office) subscribe(id string, phase state.Phase, more string) {
	o.t.Helper()
	record := fmt.Appendf(nil, `{"event_types":["*"],"delivery_url":%q,"delivery_secret":"0123456789abcdef"%s}`, o.URL, more)
	status := statusrecord.Record{
		Status:   state.Status{Status: phase, Revision: o.produce(&kgo.Record{Topic: o.names.Subscriptions, Key: []byte(id), Value: record})},
		Tracking: statusrecord.Tracking{Version: statusrecord.Version, Start: &statusrecord.Start{Kind: statusrecord.StartNow}},
	}
	value, err := status.Encode()
	must(o.t, err)
	o.produce(&kgo.Record{Topic: o.names.Status, Key: []byte(id), Value: value})
}

// letter stores the event at that place of the events topic, with its place as its id.
func (o office) letter(subscription string, partition, offset, padding int, more ...kgo.RecordHeader) Place {
	o.t.Helper()
	r := &kgo.Record{
		Topic: o.names.DeadLetters,
		Value: fmt.Appendf(nil, `{"id":"%d-%d","source":"s","type":"t","data":%q}`, partition, offset, strings.Repeat("x", padding)),
		Headers: append([]kgo.RecordHeader{
			{Key: "eep-code", Value: []byte("delivery_exhausted")}, {Key: "eep-subscription", Value: []byte(subscription)},
			{Key: "eep-partition", Value: fmt.Append(nil, partition)}, {Key: "eep-offset", Value: fmt.Append(nil, offset)},
		}, more...),
	}
	return Place{Offset: o.produce(r)}
}

func (o office) run(e Errand) Errand {
	o.t.Helper()
	done, err := o.desk.Run(o.t.Context(), e, time.Minute, func(int) {})
	must(o.t, err)
	return done
}

func (o office) batches() (ids []string) {
	for _, request := range o.Requests() {
		ids = append(ids, strings.Join(request.EventIDs, " "))
	}
	return ids
}

func TestARedriveKeepsToTheLimitsOfABatch(t *testing.T) {
	o := openOffice(t)
	o.subscribe("s", state.Active, `,"max_batch_size":3,"max_batch_bytes":1024`)
	var letters []Place
	for _, l := range [][3]int{{0, 1, 0}, {0, 2, 0}, {0, 3, 0}, {0, 4, 0}, {1, 5, 0}, {1, 2, 600}, {1, 3, 600}, {1, 4, 2000}} {
		letters = append(letters, o.letter("s", l[0], l[1], l[2]))
	}

	done := o.run(NewRedrive("s", letters))

	if want := []string{"0-1 0-2 0-3", "0-4", "1-5", "1-2", "1-3", "1-4"}; !slices.Equal(o.batches(), want) || len(done.Results) != len(letters) {
		t.Errorf("the batches are %q with %d results, want %q", o.batches(), len(done.Results), want)
	}
}

func TestARedriveSaysWhichLettersItCannotSend(t *testing.T) {
	o := openOffice(t)
	o.subscribe("s", state.Active, `,"max_batch_size":10`)
	letters := []Place{
		o.letter("s", 0, 1, 0), o.letter("another", 0, 2, 0), o.letter("s", 0, 3, 0, kgo.RecordHeader{Key: "eep-truncated"}),
		o.letter("s", 0, 4, 0), {Offset: 5}, {Offset: 5000},
	}

	done := o.run(NewRedrive("s", letters))

	for i, want := range []string{"HTTP 200", "not this subscription's", "was cut", "HTTP 200", "no longer", "no longer"} {
		if i >= len(done.Results) || !strings.Contains(done.Results[i].Summary, want) {
			t.Fatalf("want %q for letter %d in %+v", want, i, done)
		}
	}
	if !slices.Equal(o.batches(), []string{"0-1", "0-4"}) {
		t.Errorf("the batches are %q", o.batches())
	}
}

func TestNothingGoesToASubscriptionThatIsNotActive(t *testing.T) {
	o := openOffice(t)
	for _, phase := range []state.Phase{state.PendingVerification, state.Paused, state.Rejected, state.Expired, "absent"} {
		id := string(phase)
		if phase != "absent" {
			o.subscribe(id, phase, "")
		}
		for _, e := range []Errand{NewTest(id), NewRedrive(id, []Place{o.letter(id, 0, 0, 0)})} {
			if done := o.run(e); done.Stopped == "" || len(done.Results) > 0 {
				t.Errorf("the errand ends as %+v", done)
			}
		}
	}
	if len(o.Requests()) > 0 {
		t.Errorf("the endpoint got %q", o.batches())
	}
}

func TestAWithdrawnRedriveStops(t *testing.T) {
	o := openOffice(t)
	o.subscribe("s", state.Active, "")
	first, second, third := o.letter("s", 0, 1, 0), o.letter("s", 0, 2, 0), o.letter("s", 0, 3, 0)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o.Answer(func(r testbed.Request) testbed.Reply {
		if r.EventIDs[0] != "0-1" {
			return testbed.Reply{}
		}
		interrupt()
		return testbed.Hang(r)
	})

	if _, err := o.desk.Run(ctx, NewRedrive("s", []Place{first, second}), time.Minute, func(int) {}); err == nil {
		t.Fatal("an interrupted redrive reports no error")
	}

	o.run(NewRedrive("s", []Place{third}))
	if !slices.Equal(o.batches(), []string{"0-1", "0-3"}) {
		t.Errorf("the batches are %q", o.batches())
	}
}
