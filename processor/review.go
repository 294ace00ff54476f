package processor

import (
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/sender"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

const reviewEvery = 2 * time.Second

// review is what a worker has found waiting in its machine, for findStalls.
type review struct {
	at time.Time

	mu sync.Mutex
	// headWait is why the machine has taken no record since headSince.
	headWait  stall.Reason
	headSince time.Time
	// head has been where it is since movedAt.
	head    int64
	movedAt time.Time
	// behindSince is when findStalls first saw that the leader has records beyond that head.
	behindSince time.Time
	lanes       []stall.Stall
	// owed is for the reports of activity. It is replaced, and never changed.
	owed []owed
}

func (r *review) foundOwed() []owed {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.owed
}

// reviewWaits returns when it must be called again, or the zero time.
func (w *worker) reviewWaits(now time.Time) time.Time {
	r, m := &w.review, w.machine
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.movedAt.IsZero() || r.head != m.Head() || m.WorksOffBacklog() {
		r.head, r.movedAt, r.headSince, r.behindSince = m.Head(), now, now, time.Time{}
	} else if r.headWait == "" {
		r.headSince = now
	}
	if r.headWait = m.HeadWait(); r.headWait == "" && w.headTurn != 0 {
		r.headWait = stall.OutOfResources
	}

	if !m.MayWait() {
		r.lanes, r.owed = nil, nil
		return time.Time{}
	}
	if now.Sub(r.at) >= reviewEvery {
		var tally stall.Tally
		m.Waits(now, stalledAfter, func(wait partition.Wait) {
			w.explain(&wait, now)
			tally.AddLane(wait.Reason, w.topic.Name, w.partition, wait.Subscription, wait.Since, wait.Detail)
		})
		r.at, r.lanes, r.owed = now, tally.Stalls(), nil
		if !w.p.tally.off.Load() {
			m.Owed(now, owedAfter, func(route *table.Route, age time.Duration) { r.owed = append(r.owed, owed{route, age}) })
		}
	}
	return r.at.Add(reviewEvery)
}

// explain adds what the machine cannot know.
func (w *worker) explain(wait *partition.Wait, now time.Time) {
	if r := w.requests[wait.Token]; r != nil {
		switch unsent, waiting := w.p.sender.Load().Waiting(&r.Request); {
		case !waiting || now.Sub(unsent.Since) < stalledAfter:
		case unsent.Reason == sender.Shortage:
			wait.Reason, wait.Detail, wait.Since = stall.OutOfResources, unsent.Cause, unsent.Since
		case unsent.Reason == sender.HeldBack && wait.Reason == stall.EndpointFailing:
		default:
			wait.Reason, wait.Detail, wait.Since = stall.RequestSlots, unsent.Cause, unsent.Since
		}
		return
	}
	switch wait.Reason {
	case stall.StartLookup:
		wait.Detail = w.lookupTrouble().detail()
	case stall.DeadLetters:
		wait.Detail = w.p.lettersTrouble().detail()
	case stall.CatchUp, stall.BufferFull:
		fetching := w.catchUpTrouble()
		reason, t := readerStall(fetching, wait.Since)
		if fetching.Err != nil || fetching.WaitingForMemory || w.catchUp.asked && now.Sub(t.since) >= stalledAfter {
			wait.Reason, wait.Detail = reason, t.detail()
		}
	}
}
