package processor

import (
	"sync"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/sender"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

// openRequest is a request with what the tally needs to know at its end.
type openRequest struct {
	sender.Request
	route  *table.Route
	events int
}

// These methods implement partition.Effects.

func (w *worker) Send(request outbound.Request, route *table.Route) (deferred bool) {
	r := &openRequest{sender.Request{Request: request, SplitOn: route.SplitOn, DeadLetters: route.DeadLetters}, route, len(request.Batch.Events)}
	w.requests[r.Token] = r
	return w.p.sender.Load().Submit(&r.Request, w.report)
}

func (w *worker) Withdraw(token uint64) {
	if r := w.requests[token]; r != nil {
		w.p.sender.Load().Withdraw(&r.Request)
	}
}

func (w *worker) Cut(token uint64) {
	if r := w.requests[token]; r != nil {
		w.p.sender.Load().Cut(&r.Request)
	}
}

func (w *worker) Written(token uint64) bool {
	r := w.requests[token]
	return r == nil || r.Written()
}

func (w *worker) DeadLetter(letter outbound.DeadLetter) bool {
	added, err := w.letters.Add(letter)
	w.check(w.alive, err)
	if added {
		w.p.metrics.DeadLettered.WithLabelValues(letter.Code).Inc()
		w.p.letterLog.add(w.p.log, letter)
	}
	return added
}

func (w *worker) LookUp(l partition.Lookup) { w.lookups.add(l) }

func (w *worker) Wake() { w.inbox.wake() }

// inbox takes what other goroutines have for the worker, and never blocks them.
type inbox struct {
	signal chan struct{}

	mu       sync.Mutex
	outcomes []outbound.Outcome
	starts   []start
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (in *inbox) wake() { notify(in.signal) }

func (in *inbox) addOutcome(o outbound.Outcome) {
	in.mu.Lock()
	in.outcomes = append(in.outcomes, o)
	in.mu.Unlock()
	in.wake()
}

func (in *inbox) addStart(s start) {
	in.mu.Lock()
	in.starts = append(in.starts, s)
	in.mu.Unlock()
	in.wake()
}

// take empties the inbox, and reuses spare for the next outcomes.
func (in *inbox) take(spare []outbound.Outcome) ([]outbound.Outcome, []start) {
	in.mu.Lock()
	defer in.mu.Unlock()
	outcomes, starts := in.outcomes, in.starts
	in.outcomes, in.starts = spare[:0], nil
	return outcomes, starts
}
