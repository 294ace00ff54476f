package compat

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
)

// A race is won or lost by chance, so each is run several times.
const races = 3

// checkSharedAPI demands that each of two processors sees the other's changes, and that they take turns at making them.
func (d *deployment) checkSharedAPI(p, registrar *processor) {
	t := d.t
	t.Helper()
	receiver := d.newReceiver()
	both := []*processor{p, registrar}
	var s apiSubscription
	for race := range races {
		s = d.raceToSubscribe(both, apiRequest(fmt.Sprintf("%s/%d", receiver.URL, race)))
		d.raceToPatch(both, s)
	}

	for i, first := range both {
		second := both[1-i]
		d.awaitAPIStatus(first, s, "active")
		first.require(t, http.StatusOK, http.MethodPost, s.path()+"/pause", nil)
		d.awaitAPIStatus(second, s, "paused")
		second.require(t, http.StatusOK, http.MethodPost, s.path()+"/resume", nil)
	}
	d.awaitAPIStatus(p, s, "active")
	p.require(t, http.StatusAccepted, http.MethodPost, s.path()+"/test", nil)
	d.await(func() error {
		if !slices.ContainsFunc(receiver.Requests(), isTestEvent) {
			return fmt.Errorf("the test event that a %s processor accepted has not arrived", p.version)
		}
		return nil
	})
	p.require(t, http.StatusNoContent, http.MethodDelete, s.path(), nil)
	registrar.require(t, http.StatusNotFound, http.MethodGet, s.path(), nil)
}

// raceToSubscribe demands that equal requests make one subscription.
func (d *deployment) raceToSubscribe(processors []*processor, request fields) apiSubscription {
	d.t.Helper()
	replies := d.race(processors, 4, http.MethodPost, "/eep/subscribe", func(int) fields { return request })
	s := decode[apiSubscription](d.t, replies[0].body)
	for _, r := range replies {
		if other := decode[apiSubscription](d.t, r.body); other.ID != s.ID {
			d.t.Fatalf("equal requests to both versions made the subscriptions %s and %s", s.ID, other.ID)
		}
	}
	return s
}

// raceToPatch demands that no patch undoes another.
func (d *deployment) raceToPatch(processors []*processor, s apiSubscription) {
	d.t.Helper()
	const patches = 10 // as many entries as metadata holds
	d.race(processors, patches, http.MethodPatch, s.path(), func(i int) fields {
		return fields{"metadata": fields{"patch" + strconv.Itoa(i): "done"}}
	})
	for _, p := range processors {
		if got := decode[apiSubscription](d.t, p.require(d.t, http.StatusOK, http.MethodGet, s.path(), nil)); len(got.Metadata) != patches {
			d.t.Fatalf("of %d patches to both versions, a %s processor shows only %v", patches, p.version, slices.Sorted(maps.Keys(got.Metadata)))
		}
	}
}

// race makes that many calls at once, spread over the processors, and demands that all succeed.
func (d *deployment) race(processors []*processor, calls int, method, path string, body func(i int) fields) []reply {
	d.t.Helper()
	replies := make([]reply, calls)
	callers, ctx := errgroup.WithContext(bounded(d.t))
	for i := range replies {
		p := processors[i%len(processors)]
		callers.Go(func() (err error) {
			if replies[i], err = p.call(ctx, method, path, body(i)); err == nil && replies[i].status/100 != 2 {
				return fmt.Errorf("%s %s on a %s processor answers %d: %s", method, path, p.version, replies[i].status, replies[i].body)
			}
			return err
		})
	}
	must(d.t, callers.Wait())
	return replies
}
