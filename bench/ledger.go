package main

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ledger checks that each event of some traffic arrives where it is owed, and nowhere else.
type ledger struct {
	*traffic
	// copies is 0 if an event is owed to its tenant. Otherwise every event is owed to subscribers 0 to copies-1.
	copies   int
	maxBatch int
	owed     int
	// order, if set, makes a repeat or a change of order a fault.
	order *order
	// trimmed says that the events arrive with only the corpus's fields.
	trimmed bool

	mu         sync.Mutex
	arrived    []bool
	tally      tally
	unproduced int
	produced   []time.Time // nil unless delays are measured
	delays     []time.Duration
	// onArrival, if set, hears of each first delivery, with mu held.
	onArrival func(subscriber int, now time.Time)
}

type tally struct {
	missing, requests, repeats int
	bodyBytes                  int
	lastArrival                time.Time
	fault                      error // the first one found
}

func newLedger(t *traffic, copies, maxBatch int, timed bool) *ledger {
	l := &ledger{traffic: t, copies: copies, maxBatch: maxBatch, arrived: make([]bool, len(t.tenants)*max(copies, 1))}
	l.tally.missing = len(l.arrived)
	for _, tenant := range t.tenants {
		if copies == 0 && tenant < 0 {
			l.tally.missing--
		}
	}
	l.owed = l.tally.missing
	if timed {
		l.produced = make([]time.Time, len(t.tenants))
	}
	return l
}

// stamp notes that the traffic's i-th event is being produced.
func (l *ledger) stamp(i int) {
	if l.produced != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.produced[i] = time.Now()
	}
}

// endAt says that the events from the i-th on will not be produced. They must not be decoys.
func (l *ledger) endAt(i int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unproduced = len(l.tenants) - i
	l.tally.missing -= l.unproduced * max(l.copies, 1)
}

// length is the number of events in the traffic, up to where it was ended.
func (l *ledger) length() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.tenants) - l.unproduced
}

// enter records one request. It searches for ids and parses nothing, to leave the CPU to the program measured.
func (l *ledger) enter(subscriber int, body []byte, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.requests++
	l.tally.bodyBytes += len(body)
	var events, eventBytes int
	for rest := body; ; events++ {
		var found bool
		if _, rest, found = bytes.Cut(rest, []byte(idMark)); !found {
			break
		}
		number, ok := readDigits(rest)
		if !ok {
			l.fail(fmt.Errorf("subscriber %d got a damaged event id", subscriber))
			return
		}
		if number >= l.first { // earlier traffic may have had events of another size
			eventBytes += l.corpus.size(number, l.trimmed)
		}
		l.book(subscriber, number, now)
	}
	switch {
	case events == 0 || events > l.maxBatch:
		l.fail(fmt.Errorf("subscriber %d got a request with %d events, not 1 to %d", subscriber, events, l.maxBatch))
	case len(body) < eventBytes:
		l.fail(fmt.Errorf("subscriber %d got %d bytes for events of %d bytes", subscriber, len(body), eventBytes))
	case l.trimmed && events > 1 && l.tally.requests%trimmedCheck == 1:
		l.fail(l.checkTrimmed(body))
	}
}

func (l *ledger) book(subscriber, number int, now time.Time) {
	i := number - l.first
	if i < 0 && l.order == nil { // a repeat from the warm-up, which ended before this ledger began
		l.tally.repeats++
		return
	}
	if !l.owes(subscriber, i) {
		l.fail(fmt.Errorf("subscriber %d got event %d, which is not its own", subscriber, number))
		return
	}
	if err := l.order.admit(lane{subscriber, i % l.partitions}, number); err != nil {
		l.fail(err)
		return
	}
	slot := i
	if l.copies > 0 {
		slot += subscriber * len(l.tenants)
	}
	if l.arrived[slot] {
		l.tally.repeats++
		return
	}
	l.arrived[slot] = true
	l.tally.missing--
	l.tally.lastArrival = now
	if l.onArrival != nil {
		l.onArrival(subscriber, now)
	}
	if l.produced != nil {
		l.delays = append(l.delays, now.Sub(l.produced[i]))
	}
}

func (l *ledger) owes(subscriber, i int) bool {
	if i < 0 || i >= len(l.tenants) || subscriber < 0 {
		return false
	}
	if l.copies > 0 {
		return subscriber < l.copies
	}
	return subscriber == int(l.tenants[i])
}

func readDigits(text []byte) (n int, ok bool) {
	if len(text) < idDigits {
		return 0, false
	}
	for _, digit := range text[:idDigits] {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = 10*n + int(digit-'0')
	}
	return n, true
}

// fail needs l.mu held.
func (l *ledger) fail(fault error) {
	if l.tally.fault == nil {
		l.tally.fault = fault
	}
}

func (l *ledger) reject(fault error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fail(fault)
}

func (l *ledger) read() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

// missingOfFirst counts what is still owed to that many of the first tenants. The ledger must have no copies.
func (l *ledger) missingOfFirst(tenants int) (missing int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, tenant := range l.tenants[:len(l.tenants)-l.unproduced] {
		if tenant >= 0 && int(tenant) < tenants && !l.arrived[i] {
			missing++
		}
	}
	return missing
}

// verdict is nil if everything owed has arrived, and nothing else.
func (t tally) verdict() error {
	if t.fault == nil && t.missing > 0 {
		return fmt.Errorf("%s deliveries are missing", grouped(t.missing))
	}
	return t.fault
}

// delay returns that percentile of the time from produce to arrival.
func (l *ledger) delay(percentile int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.delays) == 0 {
		return 0
	}
	slices.Sort(l.delays)
	return l.delays[(len(l.delays)*percentile+99)/100-1]
}
