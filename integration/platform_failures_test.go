package integration

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// splitOutPoison sends a batch of 100 to an endpoint that refuses one of its events, and returns that event.
func (p *platform) splitOutPoison(c *platformCustomer) *kgo.Record {
	p.t.Helper()
	batch := p.eventsOf(c, "import", 100)
	for _, record := range batch {
		record.Topic, record.Partition = p.streams[1].events, 1
	}
	poison, receiver := batch[41], p.newReceiver()
	receiver.Answer(func(r testbed.Request) testbed.Reply {
		if slices.Contains(r.EventIDs, string(poison.Key)) {
			return testbed.Reply{Status: http.StatusUnprocessableEntity, Body: "no such currency"}
		}
		return testbed.Reply{}
	})
	h := p.hook(c, "import", receiver, deadLettering.with(fields{"split_on": []int{413, 422}, "max_batch_size": 100, "max_batch_wait_ms": 60_000}))

	h.owed = slices.Concat(batch[:41], batch[42:])
	p.produce(batch...)

	h.awaitOnce(h.owed)
	if first := h.Requests()[0]; len(first.EventIDs) != len(batch) {
		p.t.Errorf("the first request had %d events, want all %d", len(first.EventIDs), len(batch))
	}
	p.streams[1].requireLetterOf(p.awaitRecords(p.topic("dead-letters"), 1)[0], poison)
	p.awaitExcerpt(h, "no such currency")
	return poison
}

// awaitExcerpt waits until the customer can read the endpoint's own words in the delivery log.
func (p *platform) awaitExcerpt(h *platformHook, words string) {
	p.t.Helper()
	h.customer.api.awaitAnswer(h.path()+"/delivery-log", "the excerpt "+words, func(a apiAnswer) bool {
		return strings.Contains(a.raw, `"response_excerpt":"`+words)
	})
}

// tellOwners has one customer's endpoint fail and recover, and another's be gone in between. Notices are in one
// partition, so each feed has passed the other's notice by the time that its own next one arrives.
func (p *platform) tellOwners(unlucky, other *platformCustomer) {
	p.t.Helper()
	unluckyFeed, otherFeed := p.followNotices(unlucky.api, nil), p.followNotices(other.api, nil)
	operatorFeed := p.followNotices(p.operator[0], fields{"all_owners": true})
	other.api.subscribe(http.StatusForbidden, noticesTo(otherFeed).with(fields{"all_owners": true}))

	failing := p.hook(unlucky, "refund", p.newReceiver(), fields{"headers": fields{"X-Api-Key": p.secrets.keep("a header's value", rand.Text())}})
	failing.Answer(func(r testbed.Request) testbed.Reply {
		return testbed.Reply{Status: http.StatusInternalServerError, Body: "cannot look up " + r.Header.Get("X-Api-Key")}
	})
	p.send(failing, 1)
	failed := platformNotice{"com.eep.subscription.failing", failing.id, unlucky.name}
	p.awaitNotice(unluckyFeed, failed)
	p.awaitExcerpt(failing, "cannot look up")

	gone := p.hook(other, "refund", p.newReceiver(), nil)
	gone.Answer(testbed.Always(http.StatusGone))
	p.produce(p.eventsOf(other, gone.kind, 1)...)
	paused := platformNotice{"com.eep.subscription.paused", gone.id, other.name}
	if got := p.awaitNotice(otherFeed, paused); len(got) != 1 {
		p.t.Errorf("%s was told %v, want only %v", other.name, got, paused)
	}

	failing.Answer(testbed.Always(http.StatusOK))
	recovered := platformNotice{"com.eep.subscription.recovered", failing.id, unlucky.name}
	if got, want := p.awaitNotice(unluckyFeed, recovered), []platformNotice{failed, recovered}; !slices.Equal(got, want) {
		p.t.Errorf("%s was told %v, want %v", unlucky.name, got, want)
	}
	for _, notice := range []platformNotice{failed, paused, recovered} {
		p.awaitNotice(operatorFeed, notice)
	}
}

type platformNotice struct{ kind, subscription, owner string }

func noticesTo(receiver *testbed.Receiver) fields {
	return fields{"feed": "notices", "event_types": []string{"*"}, "delivery_url": receiver.URL + "/notices"}
}

func (p *platform) followNotices(api apiCaller, more fields) *testbed.Receiver {
	p.t.Helper()
	receiver := p.newReceiver()
	api.awaitStatus(api.subscribe(http.StatusCreated, noticesTo(receiver).with(more)).path(), "active")
	return receiver
}

// awaitNotice waits for one notice, and returns all that have come.
func (p *platform) awaitNotice(feed *testbed.Receiver, want platformNotice) (got []platformNotice) {
	p.t.Helper()
	await(p.t, func() error {
		got = nil
		for _, request := range feed.Requests() {
			var notice struct {
				Type, Subject string
				Data          struct{ Owner string }
			}
			must(p.t, json.Unmarshal(request.Body, &notice))
			got = append(got, platformNotice{notice.Type, notice.Subject, notice.Data.Owner})
		}
		if !slices.Contains(got, want) {
			return fmt.Errorf("the notices are %v, want %v", got, want)
		}
		return nil
	})
	return got
}
