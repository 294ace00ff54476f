package integration

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/testbed"
)

// refusingEvent answers with the status whenever a request holds that event.
func refusingEvent(id string, status int) testbed.Script {
	return func(r testbed.Request) testbed.Reply {
		if slices.Contains(r.EventIDs, id) {
			return testbed.Reply{Status: status}
		}
		return testbed.Reply{}
	}
}

func TestARateIsKeptAcrossProcessorsAndIsNamed(t *testing.T) {
	d := deployAlone(t, 6)
	a, b := d.start(), d.start()
	d.awaitShared(a, b)
	limited, other := d.subscribe("limited", fields{"max_requests_per_second": 10}), d.subscribe("other", batchesOf(100))
	events := d.produce(d.spread(series("e", 600))...)

	other.awaitOnce(events)
	limited.awaitStall(a, stall.RateLimit)
	must(t, says(d.cli("subscriptions", "test", "limited"), "delivered"))
	requests := limited.awaitRequests(101)

	// The benchmark holds the lower bound, which depends on the machine.
	rate := float64(len(requests)-1) / requests[len(requests)-1].Time.Sub(requests[0].Time).Seconds()
	if t.Logf("%.2f requests a second", rate); rate > 10.5 {
		t.Errorf("the endpoint got %.2f requests a second", rate)
	}
	limited.awaitHealthy()
	limited.write(fields{"max_requests_per_second": nil})
	d.awaitNoLag()
	limited.awaitNoStall(a)
}

func TestAPoisonEventIsTheOnlyDeadLetterThoughTheSplitIsInterrupted(t *testing.T) {
	for name, end := range map[string]func(*deployment, *testbed.Processor){
		"stop": (*deployment).stop, "crash": func(_ *deployment, p *testbed.Processor) { p.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t, 1, shortSession, "--pause-after-failures=1")
			p := d.start()
			// The rate makes the split last, and the wait lets the rest of it leave in a short batch.
			s := d.subscribe("picky", fields{
				"split_on": []int{422}, "on_exhausted": "dead_letter", "max_requests_per_second": 2, "max_batch_size": 100, "max_batch_wait_ms": 2000,
			})
			s.Answer(refusingEvent("e-37", http.StatusUnprocessableEntity))
			events := d.produce(series("e", 100)...)
			s.awaitRequests(3)
			end(d, p)
			d.start()

			d.awaitNoLag()
			if others := slices.Concat(events[:37], events[38:]); name == "stop" {
				s.awaitOnce(others)
			} else {
				s.awaitAtLeastOnce(others)
			}
			letters := d.readAll(d.topic("dead-letters"))
			if len(letters) != 1 {
				t.Fatalf("the dead letters are %q", idsOf(letters))
			}
			d.requireLetterOf(letters[0], events[37])
			s.awaitHealthy()
			must(t, says(d.cli("dead-letters", "list"), "422", "split_on"))
		})
	}
}

func TestRetryAfterHoldsBackEveryPartitionUntilAResume(t *testing.T) {
	d := deploy(t, 2)
	p := d.start()
	s := d.subscribe("throttled", nil)
	s.Answer(inTurn(testbed.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}}, testbed.Reply{}))
	events := d.spread(series("e", 2))
	d.produce(events[0])
	s.awaitFailing()

	d.produce(events[1])
	s.awaitStall(p, stall.RetryAfter)
	must(t, s.hasHadRequests(1)())

	d.cli("subscriptions", "resume", "throttled")
	s.awaitOnce(events)
}

func TestATestThatSucceedsEndsALongBackOffOnEveryProcessor(t *testing.T) {
	d := deploy(t, 2, "--retry-schedule=6h")
	a, b := d.start(), d.start()
	d.awaitShared(a, b)
	s := d.subscribe("recovering", nil)
	s.Answer(testbed.Always(http.StatusInternalServerError))
	events := d.produce(d.spread(series("e", 4))...)
	for _, p := range []*testbed.Processor{a, b} {
		d.awaitLog(p, "reason="+string(stall.EndpointFailing))
	}

	s.Answer(testbed.Always(http.StatusOK))
	d.cli("subscriptions", "test", "recovering")

	d.awaitNoLag()
	must(t, allAmong(events, slices.DeleteFunc(s.acknowledged(), func(id string) bool { return !slices.Contains(idsOf(events), id) })))
	s.awaitHealthy()
}

func TestAnEndpointThatTakes25SecondsIsServedThroughAStop(t *testing.T) {
	d := deploy(t, 1, "--delivery-timeout=1s", "--pause-after-failures=1", "--retry-schedule=6h")
	p := d.start()
	s := d.subscribe("slow", fields{"timeout_ms": 40_000})
	s.Answer(inTurn(testbed.Reply{Delay: 25 * time.Second}))
	events := d.produce(series("e", 1)...)
	s.awaitStall(p, stall.EndpointSlow)

	d.stop(p)
	p = d.start()
	// The requester would give up on a processor that said nothing for this long.
	test := d.startCLI("subscriptions", "test", "slow", "--wait=15s")
	if err := test.Wait(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, test.Output())
	}

	d.awaitNoLag()
	attempts := slices.DeleteFunc(s.Requests(), func(r testbed.Request) bool { return !slices.Equal(r.EventIDs, idsOf(events)) })
	if requireSameBatch(t, attempts); len(attempts) != 2 || d.metric(p, "eep_requests_total", `outcome="failed"`) != 0 {
		t.Errorf("the event took %d attempts", len(attempts))
	}
	s.awaitHealthy()
}
