package sender

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
)

const timeout = 10 * time.Second

// bench is a Sender whose subscribers each answer after a set time, on synctest's clock.
type bench struct {
	*Sender
	mu           sync.Mutex
	started      []string
	open, peak   int
	observations []Observation
}

type submitted struct {
	*Request
	outcome chan outbound.Outcome
}

func withBench(t *testing.T, slots int, test func(t *testing.T, b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{}
		b.Sender = New(webhook.NewClient(guard.Policy{}, timeout, slots), slots, nil, func(o Observation) { b.locked(func() { b.observations = append(b.observations, o) }) })
		b.send, b.share = b.answer, newShare(slots) // whatever this machine's limit on open files
		defer b.Close()
		test(t, b)
		b.locked(func() {
			if b.peak > slots {
				t.Errorf("%d requests were open at once", b.peak)
			}
		})
	})
}

func (b *bench) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// answer reads how long to take from the batch's epoch.
func (b *bench) answer(ctx context.Context, batch outbound.Batch, written func()) outbound.Result {
	b.locked(func() {
		b.started = append(b.started, batch.Endpoint.SubscriptionID)
		b.open++
		b.peak = max(b.peak, b.open)
	})
	defer b.locked(func() { b.open-- })
	written()
	select {
	case <-ctx.Done():
		return outbound.Result{Err: "cancelled"}
	case <-time.After(time.Duration(batch.Epoch)):
	}
	if time.Duration(batch.Epoch) == timeout {
		return outbound.Result{Err: "timeout"}
	}
	return outbound.Result{StatusCode: 200}
}

func (b *bench) submit(id string, takes time.Duration, failing bool) submitted {
	return b.submitTo(&outbound.Endpoint{SubscriptionID: id}, takes, failing)
}

func (b *bench) submitTo(e *outbound.Endpoint, takes time.Duration, failing bool) submitted {
	r := submitted{&Request{Request: outbound.Request{
		Batch:   outbound.Batch{Endpoint: e, Epoch: int64(takes), Events: make([]outbound.Event, 3)},
		Failing: failing, Last: true, Token: 7,
	}}, make(chan outbound.Outcome, 1)}
	b.Submit(r.Request, func(o outbound.Outcome) {
		r.outcome <- o
		close(r.outcome) // a second outcome panics
	})
	return r
}

func (b *bench) accounts() int {
	b.Sender.mu.Lock()
	defer b.Sender.mu.Unlock()
	return len(b.share.accounts)
}

func (r submitted) wantDeliveredWithin(t *testing.T, limit time.Duration) {
	t.Helper()
	start := time.Now()
	if o := <-r.outcome; !o.Result.Delivered() || o.Cut || o.Token != 7 || time.Since(start) > limit {
		t.Errorf("%+v after %v", o, time.Since(start))
	}
}

func TestSubscriptionsTakeTurns(t *testing.T) {
	withBench(t, 1, func(t *testing.T, b *bench) {
		for _, id := range strings.Split("aaaabbc", "") {
			b.submit(id, time.Millisecond, id == "b")
		}
		time.Sleep(time.Second)
		b.locked(func() {
			if got := strings.Join(b.started, ""); got != "abcabaa" {
				t.Errorf("the order is %s", got)
			}
		})
		if b.Open() != 0 || b.accounts() != 0 {
			t.Errorf("%d open, %d accounts", b.Open(), b.accounts())
		}
	})
}

func TestFailingRequestsGetHalfOfTheSlots(t *testing.T) {
	withBench(t, 8, func(t *testing.T, b *bench) {
		for i := range 100 {
			b.submit(fmt.Sprint("down", i), timeout, true)
		}
		for range 30 {
			if b.Open() != 4 {
				t.Fatalf("%d are open", b.Open())
			}
			b.submit("healthy", time.Millisecond, false).wantDeliveredWithin(t, time.Millisecond)
			time.Sleep(time.Second)
		}
	})
}

func TestFirstTimeHangersGiveWayOnlyAsFarAsNeeded(t *testing.T) {
	withBench(t, 8, func(t *testing.T, b *bench) {
		var hangers []submitted
		for i := range 8 {
			hangers = append(hangers, b.submit(fmt.Sprint("hanger", i), timeout, false))
		}
		time.Sleep(3 * time.Second)
		if b.Open() != 8 {
			t.Fatal("a request was cut though nobody waited")
		}
		b.submit("healthy", time.Millisecond, false).wantDeliveredWithin(t, time.Millisecond)
		if o := <-hangers[0].outcome; !o.Cut || !strings.Contains(o.Result.Err, "cut by eep-stream") || b.Open() != 7 {
			t.Fatalf("%+v, and %d are open", o, b.Open())
		}

		b.submit("hanger0", timeout, false)
		if b.Open() != 7 {
			t.Error("the subscription that was cut started again as healthy")
		}
		for i := range 20 {
			b.submit(fmt.Sprint("healthy", i), 100*time.Millisecond, false)
		}
		time.Sleep(time.Second)
		if b.Open() != 4 {
			t.Errorf("%d hangers are left, want their half", b.Open())
		}
		b.locked(func() {
			if o := b.observations[0]; !o.Cut || o.Last || o.Events != 3 {
				t.Errorf("observed %+v", o)
			}
		})
	})
}

func TestOneSlotServesSlowAndHealthyAlike(t *testing.T) {
	withBench(t, 1, func(t *testing.T, b *bench) {
		slow := b.submit("slow", 3*time.Second, false)
		b.submit("healthy", time.Millisecond, false).wantDeliveredWithin(t, patienceFor(timeout)+2*ageEvery)
		if o := <-slow.outcome; !o.Cut {
			t.Fatalf("got %+v", o)
		}
		slow = b.submit("slow", 3*time.Second, false)
		healthy := b.submit("healthy", time.Millisecond, false)
		slow.wantDeliveredWithin(t, 3*time.Second)
		healthy.wantDeliveredWithin(t, time.Millisecond)
	})
}

func TestSlownessIsForgotten(t *testing.T) {
	withBench(t, 4, func(t *testing.T, b *bench) {
		for _, id := range []string{"recovers", "goes quiet"} {
			b.submit(id, 2*time.Second, false).wantDeliveredWithin(t, 2*time.Second)
		}
		if b.accounts() != 2 {
			t.Fatalf("%d are remembered as slow", b.accounts())
		}
		b.submit("recovers", time.Millisecond, false).wantDeliveredWithin(t, time.Millisecond)
		if b.accounts() != 1 {
			t.Error("a prompt reply did not pardon")
		}
		time.Sleep(rememberFor + time.Second)
		if b.accounts() != 0 {
			t.Error("time did not pardon")
		}
	})
}

func TestWithdrawCutAndClose(t *testing.T) {
	withBench(t, 1, func(t *testing.T, b *bench) {
		open, withdrawn, next, last := b.submit("a", timeout, false), b.submit("a", 0, false), b.submit("b", timeout, false), b.submit("c", 0, false)
		synctest.Wait()
		if b.Withdraw(open.Request) || !open.Written() || withdrawn.Written() || !b.Withdraw(withdrawn.Request) || b.Withdraw(withdrawn.Request) {
			t.Error("only a waiting request can be withdrawn, and once")
		}
		b.Cut(open.Request)
		synctest.Wait()
		b.Cut(open.Request)
		synctest.Wait()
		if len(next.outcome) != 0 {
			t.Error("cutting a request that had ended cut another")
		}
		b.Close()
		for i, r := range []submitted{open, withdrawn, next, last, b.submit("late", 0, false)} {
			if len(r.outcome) != 1 || !(<-r.outcome).Cut || !r.Written() {
				t.Errorf("request %d did not end as cut", i)
			}
		}
		if !slices.Equal(b.started, []string{"a", "b"}) || len(b.observations) != 2 {
			t.Errorf("started %v, observed %v", b.started, b.observations)
		}
	})
}

func TestReplyThatBeatsTheCutStillCounts(t *testing.T) {
	withBench(t, 1, func(t *testing.T, b *bench) {
		b.send = func(ctx context.Context, _ outbound.Batch, _ func()) outbound.Result {
			<-ctx.Done()
			return outbound.Result{StatusCode: 204}
		}
		r := b.submit("a", 0, false)
		b.Cut(r.Request)
		r.wantDeliveredWithin(t, 0)
	})
}

func TestRandomTrafficEndsEveryRequestOnceAndLeavesNothing(t *testing.T) {
	durations := []time.Duration{0, time.Millisecond, 300 * time.Millisecond, 2 * time.Second, timeout}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		withBench(t, 1+random.IntN(9), func(t *testing.T, b *bench) {
			var requests []submitted
			for range 150 {
				e := &outbound.Endpoint{Owner: "ab"[random.IntN(3):], SubscriptionID: fmt.Sprint(random.IntN(4))}
				requests = append(requests, b.submitTo(e, durations[random.IntN(len(durations))], random.IntN(5) == 0))
				switch other := requests[random.IntN(len(requests))]; random.IntN(8) {
				case 0:
					b.Cut(other.Request)
				case 1:
					b.Withdraw(other.Request)
				case 2, 3:
					time.Sleep(durations[random.IntN(len(durations))])
				}
			}
			for _, r := range requests {
				<-r.outcome
			}
			time.Sleep(2 * rememberFor)
			b.Sender.mu.Lock()
			defer b.Sender.mu.Unlock()
			if s := b.share; len(s.accounts) != 0 || s.open() != 0 || len(s.owners) != 0 || s.borrowed != 0 || s.cutting != 0 || s.waiting != [standings]int{} || b.ticking {
				t.Errorf("seed %d leaves %+v", seed, s)
			}
		})
	}
}

func loopbackClient() *webhook.Client {
	return webhook.NewClient(guard.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}, time.Minute, 64)
}

func TestHangingRequestDoesNotKeepItsEventsAlive(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer server.Close()
	s := New(loopbackClient(), 1, nil, nil)
	defer s.Close()
	r := new(Request)
	r.Batch = outbound.Batch{Endpoint: &outbound.Endpoint{URL: server.URL}, Events: []outbound.Event{{Envelope: make([]byte, 1<<20)}}}
	envelope := weak.Make(&r.Batch.Events[0].Envelope[0])
	s.Submit(r, func(outbound.Outcome) {})
	for deadline := time.Now().Add(20 * time.Second); envelope.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the envelope is still alive")
		}
	}
	if !r.Written() || s.Open() != 1 {
		t.Errorf("written %v, %d open", r.Written(), s.Open())
	}
}

func BenchmarkSubmit(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	s := New(loopbackClient(), 64, nil, nil)
	defer s.Close()
	batch := outbound.Batch{Endpoint: &outbound.Endpoint{URL: server.URL, Secret: "0123456789abcdef"}, Events: []outbound.Event{{Envelope: make([]byte, 600)}}}
	outcomes := make(chan outbound.Outcome, 1)
	b.ReportAllocs()
	for b.Loop() {
		s.Submit(&Request{Request: outbound.Request{Batch: batch}}, func(o outbound.Outcome) { outcomes <- o })
		if o := <-outcomes; !o.Result.Delivered() {
			b.Fatal(o.Result.Summary())
		}
	}
}

func TestOnlyItsOwnTimeoutMakesASubscriptionHanging(t *testing.T) {
	withBench(t, 8, func(t *testing.T, b *bench) {
		b.submitTo(&outbound.Endpoint{SubscriptionID: "patient", Timeout: 2 * time.Minute}, 25*time.Second, false).wantDeliveredWithin(t, 25*time.Second)
		<-b.submit("default", timeout, false).outcome
		b.Sender.mu.Lock()
		defer b.Sender.mu.Unlock()
		for id, want := range map[string]standing{"patient": slow, "default": hanging} {
			if got := b.share.accounts[accountKey{subscription: id}].standing; got != want {
				t.Errorf("%s has standing %d, want %d", id, got, want)
			}
		}
	})
}

func TestARefusalIsTheLastAttemptOnlyOfAnEventThatIsGivenUp(t *testing.T) {
	for _, c := range []struct {
		events, status          int
		last, deadLetters, want bool
	}{
		{2, 422, true, true, false}, {1, 422, false, true, true}, {1, 422, false, false, false}, {1, 422, true, false, true},
		{2, 500, true, true, true}, {1, 500, false, true, false},
	} {
		r := &Request{Request: outbound.Request{Last: c.last}, SplitOn: []int{422}, DeadLetters: c.deadLetters}
		if r.endsSchedule(c.events, outbound.Result{StatusCode: c.status}) != c.want {
			t.Errorf("it is not so that %+v", c)
		}
	}
}
