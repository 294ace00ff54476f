package compat

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

func TestNoticesWaitOutARollback(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	startCurrent := func() *processor {
		started, err := current.binary.StartProcessor(append(slices.Clip(processorFlags), "--brokers="+d.broker.Seeds(), "--notice-after=100ms")...)
		must(t, err)
		p := &processor{Processor: started, version: current}
		d.adopt(p)
		return p
	}
	p := startCurrent()
	alerts := d.subscribe(current, "alerts", "com.eep.subscription.*", fields{"feed": "notices"})
	orders := d.subscribe(current, "orders", loadType, nil)
	awaitNotices := func(want ...string) {
		t.Helper()
		d.await(func() error {
			var got []string
			for _, id := range alerts.Acknowledged() {
				kind, _, _ := strings.Cut(id, "-")
				got = append(got, kind)
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("the notices are %q, want %q", got, want)
			}
			return nil
		})
	}
	orders.Answer(testbed.Always(http.StatusInternalServerError))
	d.produce(eventRecord(1, loadType, "owed"))
	awaitNotices("failing")
	d.stop(p)

	// The first release rewrites both statuses, without the feed and without what the notices have told.
	p = d.start(released)
	orders.apply(released, fields{"max_batch_wait_ms": 5})
	d.awaitMetric(1, "eep_subscriptions", `status="rejected"`)
	d.stop(p)

	startCurrent()
	d.awaitMetric(2, "eep_subscriptions", `status="active"`)
	orders.Answer(testbed.Always(http.StatusOK))
	orders.awaitAcknowledged("owed")
	awaitNotices("failing", "recovered")
}

// requireNoticeOfAPause has a subscription to notices hear of its own pause, and then deletes it.
func (s *subscriber) requireNoticeOfAPause() {
	d := s.d
	d.t.Helper()
	d.cliAndWait(current, "subscriptions", "pause", s.id)
	d.cliAndWait(current, "subscriptions", "resume", s.id)
	d.await(func() error {
		if got := s.Acknowledged(); len(got) != 1 || !strings.HasPrefix(got[0], "paused-") {
			return fmt.Errorf("the notices are %q, want one of a pause", got)
		}
		return nil
	})
	d.cli(current, "subscriptions", "delete", s.id)
}
