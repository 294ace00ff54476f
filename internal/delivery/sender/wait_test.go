package sender

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
)

func TestEachWaitHasItsReason(t *testing.T) {
	for _, c := range []struct {
		reason         Reason
		words, owner   string
		crowd, failing bool
	}{
		{reason: AllSlotsTaken, words: "--max-requests", crowd: true},
		{reason: SubscriptionShare, words: "the subscription holds"},
		{reason: OwnerShare, words: "the owner's", owner: "acme", crowd: true},
		{reason: HeldBack, words: "fails or hangs", crowd: true, failing: true},
	} {
		withBench(t, 16, func(t *testing.T, b *bench) {
			time.Sleep(time.Minute)
			began := time.Now()
			var requests []submitted
			for i := range 20 {
				e := &outbound.Endpoint{Owner: c.owner}
				if c.crowd {
					e.SubscriptionID = fmt.Sprint(i)
				}
				requests = append(requests, b.submitTo(e, 500*time.Millisecond, c.failing))
			}
			time.Sleep(100 * time.Millisecond)
			last := requests[len(requests)-1]
			if w, waiting := b.Waiting(last.Request); !waiting || w.Reason != c.reason || !w.Since.Equal(began) || !strings.Contains(w.Cause, c.words) {
				t.Errorf("want %s, got %+v", c.reason, w)
			}
			<-last.outcome
			for _, r := range []*Request{last.Request, b.submit("open", timeout, false).Request, {}} {
				if w, waiting := b.Waiting(r); waiting {
					t.Errorf("a request that does not wait: %+v", w)
				}
			}
		})
	}
}

func TestShortageIsWaitedOutWithoutSpinningOrBlame(t *testing.T) {
	withBench(t, 8, func(t *testing.T, b *bench) {
		began := time.Now()
		var tries atomic.Int32
		b.send = func(ctx context.Context, batch outbound.Batch, written func()) outbound.Result {
			if batch.Endpoint.SubscriptionID == "healthy" || time.Since(began) >= time.Minute {
				return b.answer(ctx, batch, written)
			}
			tries.Add(1)
			return outbound.Result{Err: "no ports", Shortage: true}
		}
		requests, outcomes := make([]*Request, 100), make(chan outbound.Outcome, 100)
		for i := range requests {
			r := &Request{}
			r.Batch = outbound.Batch{Endpoint: &outbound.Endpoint{SubscriptionID: fmt.Sprint(i)}, Events: make([]outbound.Event, 3)}
			requests[i] = r
			go func() {
				for batch := r.Batch; ; r.Batch = batch {
					if o := b.Do(t.Context(), r); !o.Result.Void() {
						outcomes <- o
						return
					}
				}
			}()
		}
		time.Sleep(30 * time.Second)
		synctest.Wait()
		for _, r := range requests {
			if w, waiting := b.Waiting(r); !waiting || w.Reason != Shortage || w.Cause != "no ports" || w.Since.Sub(began) > time.Second {
				t.Fatalf("got %+v", w)
			}
		}
		b.submit("healthy", time.Millisecond, false).wantDeliveredWithin(t, time.Millisecond)
		for range requests {
			if o := <-outcomes; !o.Result.Delivered() || time.Since(began) > time.Minute+time.Second {
				t.Fatalf("%+v after %v", o, time.Since(began))
			}
		}
		if n := int(tries.Load()); n > 3*len(requests)+8*60 {
			t.Errorf("%d tries", n)
		}
		b.locked(func() {
			for _, o := range b.observations {
				if !o.Result.Delivered() || o.Events != 3 {
					t.Fatalf("observed %+v", o)
				}
			}
		})
	})
}

func TestVoidRequestEndsAsCut(t *testing.T) {
	for _, void := range []outbound.Result{{Stale: true}, {Err: "no files", Shortage: true}} {
		withBench(t, 1, func(t *testing.T, b *bench) {
			b.send = func(context.Context, outbound.Batch, func()) outbound.Result { return void }
			began, r := time.Now(), b.submit("a", 0, false)
			synctest.Wait()
			b.Withdraw(r.Request) // as a drain does, which must not wait for a pause
			if o := <-r.outcome; !o.Cut || len(b.observations) > 0 || time.Since(began) > 0 {
				t.Errorf("%+v after %v, observed as %+v", o, time.Since(began), b.observations)
			}
		})
	}
}

func TestSlotsSayWhetherTheFileLimitLoweredThem(t *testing.T) {
	client := loopbackClient()
	capacity := client.Capacity()
	for asked, want := range map[int]Slots{
		capacity.Requests:     {Count: capacity.Requests},
		capacity.Requests + 1: {capacity.Requests, capacity.FileLimit, webhook.FileLimitFor(capacity.Requests + 1)},
	} {
		if got := New(client, asked, nil, nil).Slots(); got != want {
			t.Errorf("for %d: got %+v, want %+v", asked, got, want)
		}
	}
}
