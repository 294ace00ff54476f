package manage

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

// endRequests plays the processor until stop is called.
func endRequests(t *testing.T, c Caller, carryOut func(*request.Request)) (stop func()) {
	t.Helper()
	wantSuccess(t, "reading the requests", c.store.SyncCheckpoints(t.Context()))
	var writing sync.WaitGroup
	t.Cleanup(writing.Wait)
	return c.store.WatchRequests(func(update store.RequestUpdate) {
		if !update.Ended {
			carryOut(&update.Request)
			writing.Go(func() { _ = c.store.EndRequest(t.Context(), update.Request) }) // it fails when the test ends
		}
	})
}

func TestAwaitTestGivesTheResultOrSaysWhyNot(t *testing.T) {
	admin := withAnswers(t)
	acme := admin.As(Grants{owner: "acme", sources: []string{"*"}})
	id := mustSubscribe(t, acme, "").ID

	stop := endRequests(t, admin, func(r *request.Request) { r.Results = []request.Result{{Delivered: true, Summary: "HTTP 200"}} })
	if test, err := acme.AwaitTest(t.Context(), id, time.Minute); err != nil || test.Pending || !test.Delivered {
		t.Errorf("a test gives %+v, %v", test, err)
	}
	stop()

	stop = endRequests(t, admin, func(r *request.Request) { r.Stopped = "broker kafka-1 is down" })
	for c, told := range map[*Caller]bool{&admin: true, &acme: false} {
		if _, err := c.AwaitTest(t.Context(), id, time.Minute); err == nil || strings.Contains(err.Error(), "kafka-1") != told {
			t.Errorf("a test that was stopped gives %q the error %v", c.grants.owner, err)
		}
	}
	stop()

	test, err := acme.AwaitTest(t.Context(), id, time.Millisecond)
	wantSuccess(t, "reading the requests", admin.store.SyncCheckpoints(t.Context()))
	if open := admin.store.OpenRequestsOf(id); err != nil || !test.Pending || len(open) != 1 {
		t.Errorf("a test that nobody takes up gives %+v, %v, and leaves %q open", test, err, open)
	}
}

func TestACustomerFindsItsLettersAmongAllAndAwaitsTheirRedrive(t *testing.T) {
	admin := withAnswers(t)
	acme := admin.As(Grants{owner: "acme", sources: []string{"*"}})
	own, other := mustSubscribe(t, acme, "").ID, mustSubscribe(t, admin.As(Grants{owner: "globex", sources: []string{"*"}}), "").ID
	for i, id := range []string{own, other, "", own} {
		r := &kgo.Record{Topic: admin.names.DeadLetters, Value: []byte(`{"id":"e","source":"s","type":"t"}`)}
		for _, h := range [][2]string{{"eep-code", "any"}, {"eep-partition", "0"}, {"eep-offset", "0123"[i : i+1]}, {"eep-subscription", id}} {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: h[0], Value: []byte(h[1])})
		}
		wantSuccess(t, "writing a letter", admin.store.Client().ProduceSync(t.Context(), r).FirstErr())
	}
	for c, want := range map[*Caller][]int64{&admin: {3, 2, 1, 0}, &acme: {3, 0}} {
		page, err := c.AllDeadLetters(t.Context(), LettersQuery{})
		var got []int64
		for _, l := range page.Letters {
			got = append(got, l.Offset)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gets the letters %v, %v", c.grants.owner, got, err)
		}
	}

	defer endRequests(t, admin, func(r *request.Request) { r.Results = []request.Result{{Delivered: true}, {Summary: "HTTP 422"}} })()
	done, err := acme.RedriveLetters(t.Context(), own, RedriveQuery{Wait: time.Minute})
	if err != nil || done.Delivered != 1 || !slices.Equal(done.Failed, []RedriveFailure{{Offset: 3, Result: "HTTP 422"}}) {
		t.Errorf("the redrive gives %+v, %v", done, err)
	}
}
