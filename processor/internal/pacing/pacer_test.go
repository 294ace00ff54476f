package pacing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

var began = lane.At(time.Unix(1_900_000_000, 0))

func routeOf(id string, rate float64) *table.Route {
	return &table.Route{ID: id, Rate: rate, Start: &statusrecord.Start{}}
}

func pacerOwning(owned, of int) *Pacer {
	p := New(func(bool) int { return of })
	for range owned {
		p.Join(false)
	}
	return p
}

// compete has that many lanes, which always have a batch, ask only when they are told to and up to 5 ms late.
// It returns when the requests started, and how many each lane made.
func compete(p *Pacer, route *table.Route, lanes int, from lane.Time, span time.Duration) (starts []lane.Time, counts []int) {
	random, now := rand.New(rand.NewPCG(1, 2)), from
	late := func() time.Duration { return time.Duration(random.Int64N(int64(5 * time.Millisecond))) }
	tickets, asksAt, end := make([]Ticket, lanes), slices.Repeat([]lane.Time{from}, lanes), from.Add(span)
	counts = make([]int, lanes)
	for i := range tickets {
		tickets[i].Call = func() { asksAt[i] = min(asksAt[i], now.Add(late()/10)) }
		defer p.Return(&tickets[i])
	}
	for now = from; now < end; now = slices.Min(asksAt) {
		i := slices.Index(asksAt, now)
		switch turn := p.Take(&tickets[i], route, now); {
		case turn.Wait == "":
			starts = append(starts, now)
			counts[i]++
		case turn.AskAt != 0:
			asksAt[i] = turn.AskAt.Add(late())
		default:
			asksAt[i] = end
		}
	}
	return starts, counts
}

func TestAProcessorUsesItsShareOfTheRateFairlyAndNeverMoreInASecond(t *testing.T) {
	for _, c := range []struct{ rate, owned, of, busy int }{{10, 8, 8, 8}, {10, 8, 8, 1}, {10, 4, 8, 3}, {1000, 2, 8, 2}, {1, 3, 3, 3}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			const seconds = 100
			p, share := pacerOwning(c.owned, c.of), c.rate*c.owned/c.of
			route := routeOf("s", float64(c.rate))
			// The second round follows an idle hour.
			for _, from := range []lane.Time{began, began.Add(time.Hour)} {
				starts, counts := compete(p, route, c.busy, from, seconds*time.Second)
				if len(starts) < share*seconds*97/100 || slices.Max(counts)-slices.Min(counts) > 2 {
					t.Errorf("the lanes made %v requests, with a share of %d a second", counts, share)
				}
				for i := share; i < len(starts); i++ {
					if span := time.Duration(starts[i] - starts[i-share]); span < time.Second {
						t.Fatalf("%d requests started within %s", share+1, span)
					}
				}
			}
		})
	}
}

func TestATicketThatStandsAsideKeepsItsPlaceAndATestGoesFirst(t *testing.T) {
	p, route, now := pacerOwning(1, 1), routeOf("s", 1), began
	var called string
	ticket := func(name string) *Ticket { return &Ticket{Test: name == "test", Call: func() { called = name }} }
	a, b, c, test := ticket("a"), ticket("b"), ticket("c"), ticket("test")
	next := func(want *Ticket, asking ...*Ticket) {
		t.Helper()
		for i, asker := range asking {
			if granted := p.Take(asker, route, now).Wait == ""; granted != (asker == want) {
				t.Fatalf("asker %d is granted: %t", i, granted)
			}
		}
		now = now.Add(2 * time.Second)
	}
	p.Take(a, route, now)
	next(nil, a, b, c)
	if p.StandAside(a, Away); called != "b" {
		t.Errorf("%q is called", called)
	}
	next(b, c, b, a, test)
	next(test, c, a, test)
	next(a, c, a)
}

func TestThePacerForgetsWhatNoLongerMatters(t *testing.T) {
	p, now := pacerOwning(1, 1), began
	for i := range 10_000 {
		deleted, held := routeOf(fmt.Sprint("deleted", i), 1e-9), routeOf(fmt.Sprint("held", i), 0)
		p.Take(&Ticket{}, routeOf(fmt.Sprint("idle", i), 10), now)
		p.Take(&Ticket{}, deleted, now)
		p.Deleted(deleted)
		p.Answered(held, &outbound.Result{StatusCode: 429, RetryAfter: time.Second}, now)
		now = now.Add(time.Second)
	}
	known := 0
	for range p.known.Range {
		known++
	}
	if len(p.subscriptions) > 100 || known != len(p.subscriptions) {
		t.Errorf("it remembers %d subscriptions, and counts %d", len(p.subscriptions), known)
	}
}

func TestAClockThatIsSetBackDoesNotStopRequests(t *testing.T) {
	p, route := pacerOwning(1, 1), routeOf("s", 1)
	p.Take(&Ticket{}, route, began)
	now := began.Add(-time.Hour)
	if turn := p.Take(&Ticket{}, route, now); turn.AskAt > now.Add(2*time.Second) {
		t.Errorf("the next turn is in %s", time.Duration(turn.AskAt-now))
	}
}

func TestASubscriptionWithNothingToRememberTakesNoLock(t *testing.T) {
	p, plain, now := pacerOwning(1, 1), routeOf("plain", 0), began.Add(time.Minute)
	p.Take(&Ticket{}, routeOf("other", 1e-9), began)
	p.Answered(plain, &outbound.Result{StatusCode: 429, RetryAfter: time.Second}, began)
	// The first request after the hold finds that it is over.
	p.Limits(plain, now)

	if n := testing.AllocsPerRun(10, func() { p.Limits(plain, now) }); n > 0 {
		t.Errorf("asking allocates %g times", n)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.Limits(plain, now)
		p.Answered(plain, &outbound.Result{StatusCode: 200}, now)
	}()
	select {
	case <-done:
	case <-time.After(10 * time.Second):
		t.Fatal("its request waits for the lock")
	}
}

func TestARateWithRoomForAllKeepsNobodyBehindASlowAsker(t *testing.T) {
	for rate, want := range map[float64]int{1e9: 100, 10: 0} {
		p, route := pacerOwning(1, 1), routeOf("s", rate)
		slow, other := &Ticket{Call: func() {}}, &Ticket{Call: func() {}}
		p.Take(slow, route, began)
		p.Take(slow, route, began)
		now, granted := began.Add(time.Second), 0
		for range 100 {
			if p.Take(other, route, now).Wait == "" {
				granted++
			}
		}
		if turn := p.Take(slow, route, now); granted != want || turn.Wait != "" {
			t.Errorf("at a rate of %g, %d requests passed it, and then it got %+v", rate, granted, turn)
		}
	}
}
