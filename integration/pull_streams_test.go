package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tmaxmax/go-sse"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAStockClientGoesOnAtAnotherProcessorAndMissesNothing(t *testing.T) {
	d := deploy(t, 3, shortSession)
	apis := []apiCaller{d.startAPI(), d.startAPI(), d.startAPI()}
	d.produce(envelope("before the stream", nil))
	// As a load balancer would, this sends new connections to a processor that is up.
	var serving atomic.Int32
	balancer := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(apis[serving.Load()].base, "http://"))
	}}
	ctx, cancel := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, apis[0].base+"/eep/stream", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+acmeKey)
	connection, stream := (&sse.Client{HTTPClient: &http.Client{Transport: balancer}}).NewConnection(request), &pulledStream{t: t}
	connection.SubscribeToAll(stream.keep)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer cancel()
	reading.Go(func() {
		if err := connection.Connect(); ctx.Err() == nil {
			t.Errorf("the client has given up: %v", err)
		}
	})
	stream.await("its first id", func() bool { return stream.cursor != "" })

	// The first dies before any event, and the second among them.
	d.processors[0].Kill()
	early := d.produce(d.spread(series("early", 9))...)
	finish := d.startLoad()
	serving.Store(1)
	seen := len(stream.awaitEvents(len(early) + 30))
	serving.Store(2)
	d.processors[1].Kill()
	stream.awaitEvents(seen + 60)
	want := slices.Concat(early, finish())

	requireEachOnce(t, want, stream.awaitBodies(len(want)))
}

func TestAStreamGoesOnFromACursorOrAnID(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	ids := idsOf(d.produce(series("e", 5)...))
	events := api.openStream("", "from", "earliest").awaitEvents(5)

	api.openStream(events[1].LastEventID, "from", "now").requireIDs(ids[2:]...)
	api.openStream("e-2", "from", "now").requireIDs(ids[3:]...)
	api.openStream("e-2", "cursor", events[0].LastEventID).requireIDs(ids[3:]...)
	api.openStream(events[3].LastEventID, "last_event_id", "e-0").requireIDs(ids[4:]...)
	api.openStream("", "last_event_id", "e-0").requireIDs(ids[1:]...)
	api.openStream("", "last_event_id", api.pull("limit", "2").Cursor).requireIDs(ids[2:]...)
	api.requirePulled(ids[3:], "cursor", events[2].LastEventID)

	for last, want := range map[string][]string{"": ids[:4], events[1].LastEventID: ids[2:4]} {
		bounded := api.openStream(last, "until", "e-3")
		bounded.awaitClosed("until")
		bounded.requireIDs(want...)
		api.get(http.StatusNoContent, "/eep/stream?until=e-3&last_event_id="+bounded.cursor)
	}
	api.send(http.StatusOK, http.MethodHead, "/eep/stream", nil)
}

func TestNoEventBreaksAStreamsFraming(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	stream := api.openStream("")
	const forged = "\n\nid: forged\r\nevent: forged\rdata: {}\n\n\u2028\u0085"
	pretty, err := json.MarshalIndent(json.RawMessage(envelope("pretty", fields{"data": fields{"a": []int{1, 2}}}).Value), "\r\n", "\t")
	must(t, err)
	records := d.produce(
		&kgo.Record{Value: pretty},
		envelope(forged, fields{"type": "com.example.entity." + forged, "data": forged}),
		envelope("large", fields{"data": strings.Repeat("\u0085x", 100_000)}),
		envelope("last", nil))

	events := stream.awaitEvents(len(records))

	for i, record := range records {
		var got, want fields
		must(t, json.Unmarshal([]byte(events[i].Data), &got))
		must(t, json.Unmarshal(record.Value, &want))
		if !reflect.DeepEqual(got, want) || !strings.HasPrefix(events[i].Type, "com.example.entity.") || events[i].LastEventID == "forged" {
			t.Errorf("%.200q arrives as %.200q", record.Value, events[i])
		}
	}
}

// awaitReadersFull waits until the caller's owner has all the readers that it may.
func (c apiCaller) awaitReadersFull() (refusal apiAnswer) {
	c.t.Helper()
	await(c.t, func() (err error) {
		if refusal, err = c.try(http.MethodGet, "/eep/events?from=now", nil); err == nil && refusal.code != http.StatusTooManyRequests {
			return fmt.Errorf("one more reader gets %d", refusal.code)
		}
		return err
	})
	return refusal
}

// holdPoll keeps a poll open as the last reader that the owner may have.
func (c apiCaller) holdPoll(pairs ...string) <-chan apiAnswer {
	c.t.Helper()
	answered := make(chan apiAnswer, 1)
	go func() {
		for {
			// The test's own probe may have had the place.
			if answer := <-c.startPoll(append(pairs, "from", "now", "wait", "60")...); answer.code != http.StatusTooManyRequests {
				answered <- answer
				return
			}
		}
	}()
	c.awaitReadersFull()
	return answered
}

func TestReadersAreCountedAndHoldNoTurn(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	p, api := d.startKeyed()
	api = api.as(issuedKeyIn(t, d.cli("keys", "create", "--owner", "acme", "--source", "*", "--limit", "readers=6", "--limit", "calls_per_minute=1000000", "--json")).Key)
	var streams []*pulledStream
	for range 5 {
		streams = append(streams, api.openStream(""))
	}
	poll := api.holdPoll()

	for _, route := range []string{"/eep/events", "/eep/stream", "/eep/event-types"} {
		refusal := api.get(http.StatusTooManyRequests, route)
		must(t, says(refusal.raw+" after "+refusal.header.Get("Retry-After"), `"limit":"readers"`, "after 1"))
	}
	api.get(http.StatusOK, "/eep/subscriptions")
	streams[0].close()
	await(t, func() error {
		if answer := <-api.startPoll(); answer.code != http.StatusOK {
			return fmt.Errorf("the place of a reader that has left is not free: %s", answer.raw)
		}
		return nil
	})

	d.stop(p)
	streams[1].awaitClosed("stopping")
	if answer := <-poll; answer.code != http.StatusServiceUnavailable {
		t.Errorf("at a stop the poll gets %d %s", answer.code, answer.raw)
	}
}

func TestAReadingEndsWithItsKey(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	create := func(owner string, flags ...string) issuedKey {
		return issuedKeyIn(t, d.cli(append([]string{"keys", "create", "--owner", owner, "--source", "*", "--json"}, flags...)...))
	}
	revoked, kept := create("acme", "--limit", "readers=2", "--limit", "calls_per_minute=0"), create("globex")
	ended, going := api.as(revoked.Key).openStream(""), api.as(kept.Key).openStream("")
	poll := api.as(revoked.Key).holdPoll()
	expiring := api.as(create("initech", "--expires", "5s").Key).openStream("")

	d.cli("keys", "revoke", revoked.ID)
	// What is promised is that nothing produced after this is read.
	time.Sleep(keysTakeEffect)
	d.produce(envelope("too late", nil))

	going.requireIDs("too late")
	ended.awaitClosed("known key")
	ended.requireIDs()
	if answer := <-poll; answer.code != http.StatusUnauthorized {
		t.Errorf("the poll gets %d %s", answer.code, answer.raw)
	}
	expiring.awaitClosed("expired")
}

func TestAStreamEndsWhenItsSubscriptionSelectsOtherwise(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	open := func(name string, more fields) (string, *pulledStream) {
		saved := api.saveSelection(fields{"event_types": []string{"com.example.*", name}}.with(more))
		return saved.path(), api.openStream("", "subscription_id", saved.ID)
	}
	path, annotated := open("annotated", nil)
	api.patch(http.StatusOK, path, fields{"metadata": fields{"note": "changes nothing"}})

	for name, change := range map[string]fields{"filtered": {"filter": where("data.n", "gt", 1)}, "shaped": {"fields": []string{"data.n"}}} {
		path, stream := open(name, nil)
		api.patch(http.StatusOK, path, change)
		stream.awaitClosed("differently")
	}
	path, stream := open("scoped", nil)
	api.as(adminKey).patch(http.StatusOK, path, fields{"scope": where("data.tenant", "eq", "a")})
	stream.awaitClosed("differently")

	path, stream = open("paused", nil)
	api.post(http.StatusOK, path+"/pause")
	stream.awaitClosed("paused")

	path, stream = open("deleted", nil)
	api.send(http.StatusNoContent, http.MethodDelete, path, nil)
	stream.awaitClosed("no such subscription")

	leased := d.newSubscriber("leased", fields{"owner": "acme", "source_did": "did:web:example.com"})
	leased.update(nil, "active")
	stream = api.openStream("", "subscription_id", leased.id)
	leased.endLeaseIn(3 * time.Second)
	stream.awaitClosed("lease ended")

	d.produce(envelope("still", nil))
	annotated.requireIDs("still")
}

func TestAReaderThatNeverReadsHoldsUpNoOther(t *testing.T) {
	d := deployAlone(t, 2)
	api := d.startAPI()
	stuck, err := http.NewRequestWithContext(t.Context(), http.MethodGet, api.base+"/eep/stream", nil)
	must(t, err)
	stuck.Header.Set("Authorization", "Bearer "+acmeKey)
	reply, err := http.DefaultClient.Do(stuck)
	must(t, err)
	defer reply.Body.Close()
	prompt := api.openStream("")

	records := d.produce(d.spread(paddedSeries("e", 600, 40<<10))...)

	requireEachOnce(t, records, prompt.awaitBodies(len(records)))
	var late []string
	for e, err := range sse.Read(reply.Body, nil) {
		if must(t, err); e.Data != "" {
			late = append(late, e.Data)
		}
		if len(late) == len(records) {
			break
		}
	}
	requireEachOnce(t, records, late)
}
