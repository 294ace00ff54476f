package integration

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// startWithFileLimit starts a processor under that limit on open files. Its first failure is its last for an hour.
func (d *deployment) startWithFileLimit(limit int) *testbed.Processor {
	d.t.Helper()
	script := filepath.Join(d.t.TempDir(), "limited")
	must(d.t, os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\nulimit -n %d && exec '%s' \"$@\"\n", limit, binary), 0o700))
	p, err := testbed.Binary(script).StartProcessor("--brokers", d.broker.Seeds(), "--topic-prefix", d.prefix, "--group", d.group,
		"--allow-network=127.0.0.1/32", "--retry-schedule=1h", "--delivery-timeout=5m")
	must(d.t, err)
	d.processors = append(d.processors, p)
	must(d.t, p.AwaitReady(d.t.Context(), patience))
	return p
}

func TestMoreEndpointsThanFiles(t *testing.T) {
	d := deployAlone(t, 2)
	p := d.startWithFileLimit(256)
	hanging := d.crowd(40, func(int) fields { return fields{"max_in_flight_per_partition": 4} })
	hanging[0].Answer(testbed.Hang)
	receiver := d.newReceiver()
	healthy := make([]*subscriber, 400)
	for i := range healthy {
		port := httptest.NewServer(receiver)
		t.Cleanup(port.Close)
		healthy[i] = d.subscriberAt(receiver, fmt.Sprint("healthy", i), ownEvents(i).with(fields{"delivery_url": port.URL}))
	}
	d.writeAll(append(hanging, healthy...), nil)
	for _, s := range healthy {
		s.awaitPhase(state.Active)
	}

	d.awaitOwnEvents(healthy, d.produce(d.spread(series("e", len(healthy)))...))

	_, err := p.Get("/healthz")
	must(t, err)
	d.awaitRecords(d.topic("deliveries"), len(healthy))
	for _, attempt := range d.attempts() {
		if attempt.Outcome != "delivered" && !strings.Contains(attempt.Error, "cut by eep-stream") {
			t.Fatalf("the delivery log has %+v", attempt)
		}
	}
	if logSays(p, "too many open files") == nil {
		t.Error("the processor ran out of files")
	}
}

func TestRunningOutOfFilesIsNobodysFailure(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h", "--allow-network=127.0.0.0/8")
	p := d.start()
	// This delivery opens the connections to Kafka, which the processor could not open later.
	first := d.subscribe("first", nil)
	first.awaitOnce(d.produce(series("before", 1)...))
	d.requireOnlyDeliveries(1)
	unconnected := ownEvents(1).with(fields{"verify_intent": false})
	byAddress, byName := d.newSubscriber("by-address", unconnected), d.newSubscriber("by-name", unconnected)
	byAddress.update(nil, state.Active)
	byName.update(fields{"delivery_url": strings.Replace(byName.URL, "127.0.0.1", "localhost", 1)}, state.Active)
	d.awaitStatusesApplied()

	var limit unix.Rlimit
	must(t, unix.Prlimit(p.PID(), unix.RLIMIT_NOFILE, nil, &limit))
	must(t, unix.Prlimit(p.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}, nil))
	events := d.produce(series("during", 2)[1])
	time.Sleep(time.Second) // the length of the shortage
	if n := len(byAddress.Requests()) + len(byName.Requests()); n > 0 {
		t.Fatalf("%d requests were made without a file", n)
	}
	must(t, unix.Prlimit(p.PID(), unix.RLIMIT_NOFILE, &limit, nil))

	byAddress.awaitOnce(events)
	byName.awaitOnce(events)
	d.requireOnlyDeliveries(4)
}
