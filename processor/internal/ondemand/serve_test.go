package ondemand

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/sender"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/format"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
	"github.com/eep-stream/eep-stream/state"
)

// rig is a runner at work, with one endpoint. The test plays the registrar and the requester.
type rig struct {
	*testbed.Receiver
	t        *testing.T
	names    topics.Names
	store    *store.Store
	sender   *sender.Sender
	pacer    *pacing.Pacer
	attempts *deliverylog.Writer
	// observed counts the requests that would be in the metrics.
	observed *atomic.Int32
}

// newRig has a sender with one slot.
func newRig(t *testing.T) rig {
	t.Helper()
	o := rig{Receiver: testbed.NewReceiver(), t: t, names: topics.NamesFor("eep.", ""), observed: new(atomic.Int32)}
	t.Cleanup(o.Close)
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, o.names.Subscriptions, o.names.Status, o.names.Checkpoints, o.names.DeadLetters, o.names.Deliveries, o.names.Events))
	t.Cleanup(broker.Close)
	policy := guard.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
	gates, err := filter.NewGates("all", map[string][]string{"all": {"*"}, "public": {"t"}})
	must(t, err)
	o.store = store.New(store.Config{
		KafkaOptions: []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, Names: o.names,
		Validator: &table.Validator{Guard: policy, Gates: gates}, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, o.store.Open())
	t.Cleanup(o.store.Close)
	client := webhook.NewClient(policy, time.Minute, 1)
	t.Cleanup(client.Close)
	o.attempts, err = deliverylog.NewWriter(o.store.KafkaOptions, o.names.Deliveries, false, nil)
	must(t, err)
	t.Cleanup(func() { o.attempts.Close(t.Context()) })
	o.sender = sender.New(client, 1, o.attempts, func(sender.Observation) { o.observed.Add(1) })
	t.Cleanup(o.sender.Close)
	o.pacer = pacing.New(func(bool) int { return 1 })
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = Runner{Store: o.store, Sender: o.sender, Pacer: o.pacer}.Serve(t.Context()) })
	return o
}

// run asks for the request, and returns it once it has ended.
func (o rig) run(r request.Request) request.Request {
	o.t.Helper()
	ended := make(chan store.RequestUpdate, 2)
	defer o.store.WatchRequests(func(update store.RequestUpdate) {
		if update.ID == r.ID && update.Ended {
			ended <- update
		}
	})()
	must(o.t, o.store.PutRequest(o.t.Context(), r))
	select {
	case update := <-ended:
		must(o.t, update.Err)
		return update.Request
	case <-time.After(time.Minute):
		o.t.Fatal("the request did not end")
		return r
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (o rig) produce(r *kgo.Record) int64 {
	o.t.Helper()
	must(o.t, o.store.Client().ProduceSync(o.t.Context(), r).FirstErr())
	return r.Offset
}

func (o rig) subscribe(id string, phase state.Phase, more string) {
	o.t.Helper()
	record := fmt.Appendf(nil, `{"event_types":["*"],"delivery_url":%q,"delivery_secret":"0123456789abcdef"%s}`, o.URL, more)
	start := &statusrecord.Start{Kind: statusrecord.StartNow}
	if strings.Contains(more, `"feed":"notices"`) {
		start.Feed = state.FeedNotices
	}
	status := statusrecord.Record{
		Status:   state.Status{Status: phase, Revision: o.produce(&kgo.Record{Topic: o.names.Subscriptions, Key: []byte(id), Value: record})},
		Tracking: statusrecord.Tracking{Version: format.Version, Start: start},
	}
	value, err := status.Encode()
	must(o.t, err)
	o.produce(&kgo.Record{Topic: o.names.Status, Key: []byte(id), Value: value})
}

// letter stores the event at that place of the events topic, with its place as its id.
func (o rig) letter(subscription string, partition, offset, padding int, more ...kgo.RecordHeader) request.Place {
	o.t.Helper()
	value := fmt.Appendf(nil, `{"id":"%d-%d","source":"s","type":"t","data":%q}`, partition, offset, strings.Repeat("x", padding))
	return o.letterOf(subscription, partition, offset, value, more...)
}

func (o rig) letterOf(subscription string, partition, offset int, value []byte, more ...kgo.RecordHeader) request.Place {
	o.t.Helper()
	r := &kgo.Record{
		Topic: o.names.DeadLetters,
		Value: value,
		Headers: append([]kgo.RecordHeader{
			{Key: "eep-code", Value: []byte("delivery_exhausted")}, {Key: "eep-subscription", Value: []byte(subscription)},
			{Key: "eep-partition", Value: fmt.Append(nil, partition)}, {Key: "eep-offset", Value: fmt.Append(nil, offset)},
		}, more...),
	}
	return request.Place{Offset: o.produce(r)}
}

func (o rig) batches() (ids []string) {
	for _, received := range o.Requests() {
		ids = append(ids, strings.Join(received.EventIDs, " "))
	}
	return ids
}

func TestARedriveKeepsToTheLimitsOfABatch(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, `,"max_batch_size":3,"max_batch_bytes":1024`)
	var letters []request.Place
	for _, l := range [][3]int{{0, 1, 0}, {0, 2, 0}, {0, 3, 0}, {0, 4, 0}, {1, 5, 0}, {1, 2, 600}, {1, 3, 600}, {1, 4, 2000}} {
		letters = append(letters, o.letter("s", l[0], l[1], l[2]))
	}

	done := o.run(request.NewRedrive("s", letters))

	if want := []string{"0-1 0-2 0-3", "0-4", "1-5", "1-2", "1-3", "1-4"}; !slices.Equal(o.batches(), want) || len(done.Results) != len(letters) {
		t.Errorf("the batches are %q with %d results, want %q", o.batches(), len(done.Results), want)
	}
}

func TestARedriveSaysWhichLettersItCannotSend(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, `,"max_batch_size":10`)
	letters := []request.Place{
		o.letter("s", 0, 1, 0), o.letter("another", 0, 2, 0), o.letter("s", 0, 3, 0, kgo.RecordHeader{Key: "eep-truncated"}),
		o.letter("s", 0, 4, 0), {Offset: 5}, {Offset: 5000},
	}

	done := o.run(request.NewRedrive("s", letters))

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
	o := newRig(t)
	for _, phase := range []state.Phase{state.PendingVerification, state.Paused, state.Rejected, state.Expired, "absent"} {
		id := string(phase)
		if phase != "absent" {
			o.subscribe(id, phase, "")
		}
		for _, e := range []request.Request{request.NewTest(id), request.NewRedrive(id, []request.Place{o.letter(id, 0, 0, 0)}), request.NewRedelivery(id, []request.Place{o.event("e", "t")})} {
			if done := o.run(e); done.Stopped == "" || len(done.Results) > 0 {
				t.Errorf("the request ends as %+v", done)
			}
		}
	}
	if len(o.Requests()) > 0 {
		t.Errorf("the endpoint got %q", o.batches())
	}
}

func TestAWithdrawnRedriveStops(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, "")
	first, second, third := o.letter("s", 0, 1, 0), o.letter("s", 0, 2, 0), o.letter("s", 0, 3, 0)
	withdrawn := request.NewRedrive("s", []request.Place{first, second})
	o.Answer(func(r testbed.Request) testbed.Reply {
		if r.EventIDs[0] != "0-1" {
			return testbed.Reply{}
		}
		if err := o.store.EndRequest(t.Context(), withdrawn); err != nil {
			t.Error(err)
		}
		return testbed.Hang(r)
	})
	if done := o.run(withdrawn); len(done.Results) > 0 {
		t.Fatalf("a withdrawn redrive ends as %+v", done)
	}
	o.run(request.NewRedrive("s", []request.Place{third}))
	if !slices.Equal(o.batches(), []string{"0-1", "0-3"}) {
		t.Errorf("the batches are %q", o.batches())
	}
	o.attempts.Close(t.Context())
	if logged, err := logio.Offset(t.Context(), o.store.Client(), o.names.Deliveries, 0, logio.LogEnd); err != nil || logged != 1 {
		t.Errorf("%d attempts are logged (%v), want only the one that was answered", logged, err)
	}
}

func TestATestEventSharesTheSendersSlotsAndSurvivesBeingCut(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, "")
	var ordinary sync.WaitGroup
	defer ordinary.Wait()
	sendOrdinary := sync.OnceFunc(func() {
		ordinary.Go(func() {
			batch := outbound.Batch{
				Endpoint: &outbound.Endpoint{SubscriptionID: "other", URL: o.URL},
				Events:   []outbound.Event{{ID: []byte("e"), Envelope: []byte(`{"id":"e"}`)}},
			}
			o.sender.Do(t.Context(), &sender.Request{Request: outbound.Request{Batch: batch}})
		})
	})
	var received atomic.Int32
	o.Answer(func(r testbed.Request) testbed.Reply {
		if received.Add(1) > 1 {
			return testbed.Reply{}
		}
		// The test event holds the only slot, until the sender takes that away for this one.
		sendOrdinary()
		return testbed.Hang(r)
	})

	test := request.NewTest("s")
	done := o.run(test)
	ordinary.Wait()
	if want := []string{test.EventID(), "e", test.EventID()}; !slices.Equal(o.batches(), want) {
		t.Errorf("the endpoint got %q, want %q", o.batches(), want)
	}
	if len(done.Results) != 1 || !done.Results[0].Delivered || o.observed.Load() != 1 {
		t.Errorf("the test ends as %+v, with %d requests in the metrics", done, o.observed.Load())
	}
}

func TestARedriveSplitsAndStaysInTheScope(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, `,"max_batch_size":10,"split_on":[503],"scope":{"match":"all","conditions":[{"path":"id","op":"ne","value":"0-5"}]}`)
	o.Answer(func(r testbed.Request) testbed.Reply {
		if slices.Contains(r.EventIDs, "0-1") {
			return testbed.Reply{Status: 503}
		}
		return testbed.Reply{}
	})
	var letters []request.Place
	for offset := 1; offset <= 6; offset++ {
		letters = append(letters, o.letter("s", 0, offset, 0))
	}

	done := o.run(request.NewRedrive("s", letters))

	if want := []string{"0-1 0-2 0-3 0-4", "0-1 0-2", "0-1", "0-2", "0-3 0-4", "0-6"}; !slices.Equal(o.batches(), want) {
		t.Errorf("the batches are %q, want %q", o.batches(), want)
	}
	for i, want := range []string{"HTTP 503", "HTTP 200", "HTTP 200", "HTTP 200", "outside the subscription's scope", "HTTP 200"} {
		if i >= len(done.Results) || !strings.Contains(done.Results[i].Summary, want) {
			t.Fatalf("want %q for letter %d in %+v", want, i, done)
		}
	}
}

func TestARedriveStaysInThePresentSourceAndTier(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, `,"max_batch_size":10,"source_did":"s","tier":"public"`)
	letters := []request.Place{
		o.letter("s", 0, 1, 0), o.letterOf("s", 0, 2, []byte(`{"id":"2","source":"other","type":"t"}`)),
		o.letterOf("s", 0, 3, []byte(`{"id":"3","source":"s","type":"premium"}`)), o.letter("s", 0, 4, 0),
	}

	done := o.run(request.NewRedrive("s", letters))

	for i, want := range []string{"HTTP 200", "outside the subscription's source_did", "outside the subscription's tier", "HTTP 200"} {
		if i >= len(done.Results) || !strings.Contains(done.Results[i].Summary, want) {
			t.Fatalf("want %q for letter %d in %+v", want, i, done)
		}
	}
	if !slices.Equal(o.batches(), []string{"0-1", "0-4"}) {
		t.Errorf("the batches are %q", o.batches())
	}
}

func TestARedriveFillsABatchByWhatIsSent(t *testing.T) {
	o := newRig(t)
	const batches = `,"max_batch_size":3,"max_batch_bytes":1024`
	o.subscribe("less", state.Active, batches+`,"fields":["data.none"]`)
	o.subscribe("more", state.Active, batches+`,"template":{"id":"{{id}}","text":"{{data}}{{data}}{{data}}{{data}}"}`)

	o.run(request.NewRedrive("less", []request.Place{o.letter("less", 0, 1, 2000), o.letter("less", 0, 2, 2000)}))
	o.run(request.NewRedrive("more", []request.Place{o.letter("more", 0, 3, 100), o.letter("more", 0, 4, 100), o.letter("more", 0, 5, 100)}))

	var sizes []int
	for _, received := range o.Requests() {
		sizes = append(sizes, strings.Count(string(received.Body), `"id"`))
	}
	if want := []int{2, 2, 1}; !slices.Equal(sizes, want) {
		t.Errorf("the batches have %v events, want %v", sizes, want)
	}
}

func TestARedriveOfNoticesSendsOnlyThoseOfThePresentOwner(t *testing.T) {
	for more, want := range map[string][]string{"": {"acme"}, `,"all_owners":true`: {"other", "acme"}} {
		o := newRig(t)
		o.subscribe("s", state.Active, `,"feed":"notices","owner":"acme"`+more)
		var letters []request.Place
		for offset, owner := range []string{"other", "acme"} {
			value := fmt.Appendf(nil, `{"id":%q,"source":"s","type":"t","data":{"owner":%[1]q}}`, owner)
			letters = append(letters, o.letterOf("s", 0, offset, value))
		}
		if o.run(request.NewRedrive("s", letters)); !slices.Equal(o.batches(), want) {
			t.Errorf("the batches are %q, want %q", o.batches(), want)
		}
	}
}

func TestAScopeThatIsNarrowedWhileARedriveWaitsForItsTurnApplies(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, `,"max_requests_per_second":0.01`)
	o.run(request.NewTest("s"))
	redrive := request.NewRedrive("s", []request.Place{o.letter("s", 0, 1, 0), o.letter("s", 0, 2, 0)})
	// The second report is the one that says that it is still waiting.
	reports := 0
	var narrowing sync.WaitGroup
	defer narrowing.Wait()
	defer o.store.WatchRequests(func(update store.RequestUpdate) {
		if update.ID != redrive.ID || !update.Request.Taken {
			return
		}
		if reports++; reports == 2 {
			narrowing.Go(func() {
				o.subscribe("s", state.Active, `,"scope":{"match":"all","conditions":[{"path":"id","op":"eq","value":"0-2"}]}`)
			})
		}
	})()

	o.run(redrive)

	if got := o.batches()[1:]; !slices.Equal(got, []string{"0-2"}) {
		t.Errorf("the batches are %q", got)
	}
}

func TestATurnThatIsFarOffIsRefusedWithItsCause(t *testing.T) {
	o := newRig(t)
	o.subscribe("rare", state.Active, `,"max_requests_per_second":0.001`)
	o.run(request.NewTest("rare"))
	if done := o.run(request.NewTest("rare")); !strings.Contains(done.Stopped, "max_requests_per_second") {
		t.Errorf("the second test ends as %+v", done)
	}

	// A lane that is first in line must not keep a redrive from learning that.
	e, _ := o.store.Table.Get("rare")
	o.pacer.Take(&pacing.Ticket{Call: func() {}}, e.Route(), lane.At(time.Now()))
	if done := o.run(request.NewRedrive("rare", []request.Place{o.letter("rare", 0, 1, 0)})); !strings.Contains(done.Stopped, "max_requests_per_second") {
		t.Errorf("a redrive behind a lane ends as %+v", done)
	}

	o.subscribe("held", state.Active, "")
	o.Answer(func(testbed.Request) testbed.Reply {
		return testbed.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}
	})
	done := o.run(request.NewRedrive("held", []request.Place{o.letter("held", 0, 1, 0), o.letter("held", 0, 2, 0)}))
	if len(done.Results) != 1 || !strings.Contains(done.Stopped, "Retry-After") {
		t.Errorf("the redrive ends as %+v", done)
	}
	if done := o.run(request.NewTest("held")); len(done.Results) != 1 {
		t.Errorf("a test during the hold ends as %+v", done)
	}
}
