package ondemand

import (
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/state"
)

func TestOneOwnersJobsTakeTurns(t *testing.T) {
	o := newRig(t)
	o.subscribe("other", state.Active, `,"owner":"globex"`)
	// A job whose event is gone ends as soon as it runs, without a request.
	gone := []request.Place{{Topic: o.names.Events, Offset: 99}}
	turns := &ownerTurns{owners: make(map[string]*ownerTurn)}
	running, leave := turns.join("acme")
	for range jobsPerOwner {
		running <- struct{}{}
	}
	o.subscribe("s", state.Active, `,"owner":"acme"`)
	o.run(request.NewTest("s"))
	newJob := func(id string) *job {
		r := request.NewRedelivery(id, gone)
		r.Taken = true
		return &job{Runner: Runner{Store: o.store}, turns: turns, request: r}
	}
	must(t, newJob("other").sendAgainInTurn(t.Context()))

	j, ended, reported := newJob("s"), make(chan error, 1), make(chan int, 100)
	id := j.request.ID
	defer o.store.WatchRequests(func(update store.RequestUpdate) {
		if update.ID == id && !update.Earlier {
			reported <- len(update.Request.Results)
		}
	})()
	go func() { ended <- j.sendAgainInTurn(t.Context()) }()
	select {
	case <-reported:
	case err := <-ended:
		t.Fatalf("a job ran out of turn: %v", err)
	case <-time.After(time.Minute):
		t.Fatal("a job that waits does not report")
	}
	<-running
	must(t, <-ended)
	if leave(); len(j.request.Results) != 1 || len(turns.owners) > 0 {
		t.Errorf("the results are %v, and %d owners are remembered", j.request.Results, len(turns.owners))
	}
}
