package sender

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// subscriber always has inFlight requests submitted, from its start on.
type subscriber struct {
	outbound.Endpoint
	from, takes time.Duration // it never answers if takes is timeout
	inFlight    int

	failing                   bool
	answers, cuts, open, most int
	// longest is the longest that a request took from its first submission, among those submitted after measureFrom.
	longest time.Duration
}

type flight struct {
	Request
	subscriber  *subscriber
	first, ends time.Duration
	index       int // in the heap
}

// flights is a heap of open requests by their end.
type flights []*flight

func (f flights) Len() int           { return len(f) }
func (f flights) Less(i, j int) bool { return f[i].ends < f[j].ends }
func (f flights) Swap(i, j int)      { f[i], f[j], f[i].index, f[j].index = f[j], f[i], j, i }
func (f *flights) Push(x any)        { x.(*flight).index, *f = len(*f), append(*f, x.(*flight)) }

func (f *flights) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

// world drives a share as the Sender and the lanes do, on a clock of its own.
type world struct {
	*share
	now, measureFrom time.Duration
	subscribers      []*subscriber
	all              []*flight // by Token
	flying           flights
	// check, if not nil, is called at each tick.
	check func()
}

func (w *world) subscribe(owner string, from, takes time.Duration, inFlight int) *subscriber {
	s := &subscriber{from: from, takes: takes, inFlight: inFlight}
	s.Owner, s.SubscriptionID = owner, fmt.Sprint("s", len(w.subscribers))
	w.subscribers = append(w.subscribers, s)
	return s
}

func (w *world) run(until time.Duration) {
	for tick := w.now; tick < until; tick += ageEvery {
		for len(w.flying) > 0 && w.flying[0].ends < tick {
			w.now = w.flying[0].ends
			w.end(w.flying[0])
			w.dispatch()
		}
		w.now = tick
		for _, s := range w.subscribers {
			for i := 0; s.from == tick && i < s.inFlight; i++ {
				f := &flight{subscriber: s, first: tick}
				f.Batch.Endpoint, f.Token, w.all = &s.Endpoint, uint64(len(w.all)), append(w.all, f)
				w.add(&f.Request, timeout, tick)
				w.dispatch()
			}
		}
		w.age(tick)
		if w.dispatch(); w.check != nil {
			w.check()
		}
	}
	for _, f := range w.all {
		f.measure(w)
	}
}

func (f *flight) measure(w *world) {
	if f.first >= w.measureFrom {
		f.subscriber.longest = max(f.subscriber.longest, w.now-f.first)
	}
}

func (w *world) dispatch() {
	for r := w.start(w.now); r != nil; r = w.start(w.now) {
		f := w.all[r.Token]
		f.ends = w.now + f.subscriber.takes
		f.subscriber.open++
		f.subscriber.most = max(f.subscriber.most, f.subscriber.open)
		heap.Push(&w.flying, f)
	}
	for r := w.surplus(w.now); r != nil; r = w.surplus(w.now) {
		w.markCut(r)
		f := w.all[r.Token]
		f.ends = w.now + time.Millisecond
		heap.Fix(&w.flying, f.index)
	}
}

func (w *world) end(f *flight) {
	heap.Remove(&w.flying, f.index)
	s, end := f.subscriber, saysNothing
	s.open--
	switch {
	case f.cut:
		s.cuts++
	case s.takes == timeout:
		end, s.failing = unanswered, true
	default:
		end = answered
		s.answers++
		f.measure(w)
		f.first = w.now
	}
	w.finish(&f.Request, end, w.now)
	w.dispatch()
	f.Failing = s.failing
	w.add(&f.Request, timeout, w.now)
}

func TestSlowEndpointIsNotQueuedBehindTenThatHang(t *testing.T) {
	for _, hangers := range []int{10, 40} {
		for _, owner := range []string{"", "one for all"} {
			w := &world{share: newShare(8192)}
			for range hangers {
				w.subscribe(owner, 0, timeout, 64*8)
			}
			healthy := w.subscribe(owner, 1500*time.Millisecond, 1200*time.Millisecond, 8)
			if w.run(35 * time.Second); healthy.longest >= 2*time.Second {
				t.Errorf("beside %d hangers of owner %q, a request took %v", hangers, owner, healthy.longest)
			}
		}
	}
}

func TestOwnerWithThousandsThatHangHoldsUpNoOther(t *testing.T) {
	w := &world{share: newShare(512)}
	for range 3000 {
		w.subscribe("down", 0, timeout, 2)
	}
	quick, late := w.subscribe("other", 0, 50*time.Millisecond, 8), w.subscribe("other", 0, 3*time.Second, 8)
	retrying := w.subscribe("third", 15*time.Second, 50*time.Millisecond, 2)
	retrying.failing = true
	w.run(time.Minute)
	for _, s := range []*subscriber{quick, late, retrying} {
		if s.longest > s.takes+ageEvery || s.cuts > 0 {
			t.Errorf("a request of %v took %v, and %d were cut", s.takes, s.longest, s.cuts)
		}
	}
}

func TestLoneSubscriberGetsMostSlots(t *testing.T) {
	for _, slots := range []int{1, 2, 7, 8, 100, 2048} {
		for takes, part := range map[time.Duration]float64{500 * time.Millisecond: 0.85, 3 * time.Second: 0.6} {
			w := &world{share: newShare(slots)}
			s := w.subscribe("", 0, takes, 2*slots)
			if w.run(10 * time.Second); s.open < int(part*float64(slots)) || s.cuts > 0 {
				t.Errorf("with replies in %v, it has %d of %d slots, and %d cuts", takes, s.open, slots, s.cuts)
			}
		}
	}
}

func TestManySubscriptionsDoNotEnlargeAnOwnersShare(t *testing.T) {
	w := &world{share: newShare(256)}
	for range 500 {
		w.subscribe("many", 0, 300*time.Millisecond, 1)
	}
	single := w.subscribe("single", time.Second, 300*time.Millisecond, 500)
	if w.run(5 * time.Second); single.open < w.open()/4 {
		t.Errorf("the other owner has %d of %d requests", single.open, w.open())
	}
}

func TestPatienceFollowsTheTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{
		time.Second: 300 * time.Millisecond, 5 * time.Second: 500 * time.Millisecond, 10 * time.Second: time.Second, time.Hour: 2 * time.Second,
	} {
		s, r := newShare(8), &Request{}
		r.Batch.Endpoint = &outbound.Endpoint{}
		now := time.Hour // the wheel has stood still for long
		s.add(r, timeout, now)
		for s.start(now); !r.overdue; s.age(now) {
			now += ageEvery
		}
		if now-time.Hour != want {
			t.Errorf("with a timeout of %v, it is overdue after %v", timeout, now-time.Hour)
		}
	}
}

// Whatever crowds there are, a modest subscriber that answers hardly waits, and all who answer are served.
func TestFairnessAmongRandomCrowds(t *testing.T) {
	speeds := []time.Duration{400 * time.Millisecond, 1500 * time.Millisecond, 8 * time.Second, timeout}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		w := &world{share: newShare(128 << random.IntN(3)), measureFrom: 15 * time.Second}
		for crowd := range 1 + random.IntN(4) {
			owner, from, takes := fmt.Sprint("crowd", crowd), time.Duration(random.IntN(30))*ageEvery, speeds[random.IntN(len(speeds))]
			// Those that never answer need no owner to be held back.
			if takes == timeout && random.IntN(2) == 0 {
				owner = ""
			}
			members := 1 + random.IntN(1<<random.IntN(9))
			for range members {
				w.subscribe(owner, from, takes, 1+random.IntN(2*w.slots)/members)
			}
		}
		quick, late := w.subscribe("", 0, 100*time.Millisecond, 1), w.subscribe("", 0, 1200*time.Millisecond, 1)
		w.check = func() {
			if err := w.recount(); err != nil {
				t.Fatalf("seed %d, at %v: %v", seed, w.now, err)
			}
		}
		w.run(30 * time.Second)
		for _, s := range []*subscriber{quick, late} {
			if s.answers == 0 || s.longest > s.takes+ageEvery {
				t.Errorf("seed %d: %d answers, and a request of %v took %v", seed, s.answers, s.takes, s.longest)
			}
		}
		answers := map[string]int{}
		for _, s := range w.subscribers {
			if s.takes < timeout {
				answers[s.Owner] += s.answers
			}
		}
		for owner, n := range answers {
			if n == 0 {
				t.Errorf("seed %d: %s was never served", seed, owner)
			}
		}
	}
}

// recount works out from the requests what the share keeps count of, and checks that no slot is unused without a reason.
func (w *world) recount() error {
	var held, waiting [standings]int
	lines, borrowed, cutting := map[*line]int{}, 0, 0
	for _, f := range w.flying {
		lines[f.line]++
		for st := range f.standing + 1 {
			held[st]++
		}
		if f.overdue && f.standing == prompt {
			borrowed++
		}
		if f.cut {
			cutting++
		}
	}
	for _, f := range w.all {
		q := f.queue
		if q == nil {
			continue
		}
		l := q.line
		waiting[l.standing]++
		if l.held != lines[l] || !l.turn.has(l.rankOf(l.next())) || (q.turn.list == &l.first) != (f.subscriber.open == 0) {
			return fmt.Errorf("%s is out of place", f.subscriber.SubscriptionID)
		}
		if reason, cause := w.why(&f.Request); reason == Shortage {
			return fmt.Errorf("%s could have started: %s", f.subscriber.SubscriptionID, cause)
		}
	}
	for st, n := range held {
		if n > w.limits[st] {
			return fmt.Errorf("%v are open, over %v", held, w.limits)
		}
	}
	if held != w.held || waiting != w.waiting || borrowed != w.borrowed || cutting != w.cutting || len(w.openRequests()) != len(w.flying) {
		return fmt.Errorf("it counts %v open and %v waiting, not %v and %v", w.held, w.waiting, held, waiting)
	}
	return nil
}

// BenchmarkShare is one request's way through the share, beside others that wait or are open.
func BenchmarkShare(b *testing.B) {
	for _, others := range []int{0, 100_000} {
		b.Run(fmt.Sprint("others=", others), func(b *testing.B) {
			s := newShare(8192)
			for i := range others {
				r := &Request{}
				r.Batch.Endpoint, r.Failing = &outbound.Endpoint{SubscriptionID: fmt.Sprint("down", i)}, true
				s.add(r, timeout, 0)
				s.start(0)
			}
			r := &Request{}
			r.Batch.Endpoint = &outbound.Endpoint{SubscriptionID: "orders"}
			b.ReportAllocs()
			for b.Loop() {
				s.add(r, timeout, 0)
				s.finish(s.start(0), answered, 0)
			}
		})
	}
}

func TestAnOwnerHasFewRequestsOpenUntilItsEndpointsAnswer(t *testing.T) {
	w := &world{share: newShare(8192)}
	for range 500 {
		w.subscribe("hangs", 0, timeout, 64)
	}
	answers := w.subscribe("answers", time.Second, 300*time.Millisecond, 2000)
	most := 0
	w.check = func() { most = max(most, w.open()-answers.open) }
	if w.run(3 * timeout); most < 500 || most > 2500 || answers.open != 2000 || answers.longest > 2*answers.takes {
		t.Errorf("those that hang had %d open, and the one that answers has %d after waiting up to %s", most, answers.open, answers.longest)
	}
}
