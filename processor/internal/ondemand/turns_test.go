package ondemand

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
	"github.com/eep-stream/eep-stream/state"
)

// start carries out the request with that pool, and returns its job, which may be read once ended has its error.
func (o rig) start(p *pool, r request.Request) (j *job, ended chan error) {
	r.Taken = true // so that the rig's runner leaves it alone
	j, ended = &job{Runner: Runner{Store: o.store, Sender: o.sender, Pacer: o.pacer}, pool: p, request: r}, make(chan error, 1)
	go func() { ended <- j.carryOut(o.t.Context()) }()
	return j, ended
}

func TestOneOwnersJobsTakeTurns(t *testing.T) {
	o, p := newRig(t), newPool()
	var running []*share
	for range jobsPerOwner {
		running = append(running, p.ask(owner{name: "acme"}, 1))
	}
	o.subscribe("other", state.Active, `,"owner":"globex"`)
	o.subscribe("s", state.Active, `,"owner":"acme"`)
	events := []request.Place{o.event("e", "t")}
	for _, r := range []request.Request{request.NewRedelivery("other", events), request.NewTest("s")} {
		_, ended := o.start(p, r)
		must(t, <-ended)
	}

	r, reported := request.NewRedelivery("s", events), make(chan struct{}, 100)
	defer o.store.WatchRequests(func(update store.RequestUpdate) {
		if update.ID == r.ID {
			reported <- struct{}{}
		}
	})()
	j, ended := o.start(p, r)
	for range 2 {
		select {
		case <-reported:
		case err := <-ended:
			t.Fatalf("a job ran out of turn: %v", err)
		case <-time.After(time.Minute):
			t.Fatal("a job that waits does not report")
		}
	}
	running[0].release()
	if must(t, <-ended); len(j.request.Results) != 1 || !j.request.Results[0].Delivered {
		t.Errorf("the results are %v", j.request.Results)
	}
	for _, s := range running[1:] {
		s.release()
	}
	if len(p.owners) > 0 || p.held != 0 {
		t.Errorf("%d owners and %d bytes are remembered", len(p.owners), p.held)
	}
}

func TestAJobGivesWayAfterARequestWhenThePoolIsFull(t *testing.T) {
	o, p := newRig(t), newPool()
	o.subscribe("s", state.Active, `,"owner":"acme"`)
	p.ask(owner{name: "large"}, poolBytes-leastShare)
	asked := make(chan *share, 1)
	o.Answer(func(r testbed.Request) testbed.Reply {
		if r.EventIDs[0] == "a" {
			asked <- p.ask(owner{name: "globex"}, leastShare)
		}
		return testbed.Reply{}
	})
	j, ended := o.start(p, request.NewRedelivery("s", []request.Place{o.event("a", "t"), o.event("b", "t")}))

	other := <-asked
	<-other.granted

	if !slices.Equal(o.batches(), []string{"a"}) {
		t.Errorf("the other owner waited for %q", o.batches())
	}
	other.release()
	if must(t, <-ended); !slices.Equal(o.batches(), []string{"a", "b"}) || len(j.request.Results) != 2 {
		t.Errorf("the batches are %q, with the results %v", o.batches(), j.request.Results)
	}
}

func TestAJobHoldsNoWantedMemoryWhileItWaitsForItsRate(t *testing.T) {
	o, p := newRig(t), newPool()
	o.subscribe("s", state.Active, `,"owner":"acme","max_requests_per_second":0.005`)
	p.ask(owner{name: "large"}, poolBytes-leastShare)
	must(t, o.store.SyncTable(t.Context()))
	e, _ := o.store.Table.Get("s")
	ticket := &pacing.Ticket{Call: func() {}}
	if turn := o.pacer.Take(ticket, e.Route(), lane.At(time.Now())); turn.Wait != "" {
		t.Fatalf("the first turn waits for %s", turn.Wait)
	}
	o.pacer.Return(ticket)
	j, ended := o.start(p, request.NewRedelivery("s", []request.Place{o.event("a", "t")}))
	for held := 0; held < poolBytes; time.Sleep(time.Millisecond) {
		p.mu.Lock()
		held = p.held
		p.mu.Unlock()
	}

	other := p.ask(owner{name: "globex"}, leastShare)

	select {
	case <-other.granted:
	case <-time.After(time.Minute):
		t.Fatal("another owner waits for this one's rate")
	}
	other.release()
	o.subscribe("s", state.Active, `,"owner":"acme"`)
	if must(t, <-ended); !slices.Equal(o.batches(), []string{"a"}) || len(j.request.Results) != 1 {
		t.Errorf("the batches are %q, with the results %v", o.batches(), j.request.Results)
	}
}

func TestAJobRestsOnceForAResult(t *testing.T) {
	o := newRig(t)
	o.subscribe("s", state.Active, `,"max_batch_size":2`)
	j := &job{Runner: Runner{Store: o.store, Sender: o.sender, Pacer: o.pacer}, pool: newPool(), rested: true}
	j.request = request.NewRedelivery("s", []request.Place{o.event("a", "t"), o.event("b", "t")})
	j.request.Taken = true
	rested := make(chan bool, 3)
	o.Answer(func(r testbed.Request) testbed.Reply {
		if rested <- j.rested; len(r.EventIDs) > 1 {
			return testbed.Reply{Status: http.StatusBadRequest}
		}
		return testbed.Reply{}
	})

	must(t, j.carryOut(t.Context()))

	// A second rest before the first half would have the whole batch sent again, and so on for ever.
	if got := []bool{<-rested, <-rested, <-rested}; !slices.Equal(got, []bool{true, true, false}) {
		t.Errorf("at the batch and its halves it has rested %v", got)
	}
}

func TestEventsBeyondAShareAreEachSentOnceAndInOrder(t *testing.T) {
	o, p := newRig(t), newPool()
	o.subscribe("s", state.Active, `,"max_batch_size":10`)
	p.ask(owner{name: "large"}, growthBytes)
	var letters []request.Place
	for i, padding := range []int{0, 0, 900 << 10, 0, 900 << 10, 900 << 10} {
		letters = append(letters, o.letter("s", 0, i, padding))
	}

	j, ended := o.start(p, request.NewRedrive("s", letters))

	must(t, <-ended)
	if got := o.batches(); !slices.Equal(got, []string{"0-0 0-1", "0-2", "0-3", "0-4", "0-5"}) || len(j.request.Results) != len(letters) {
		t.Errorf("the batches are %q, with the results %v", got, j.request.Results)
	}
}
