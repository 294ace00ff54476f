package compat

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// largestBatch is more than a failing batch gets to hold. A full batch would come out the same even if a processor
// had lost it and cut it again; a short one then takes in the events that came since.
const largestBatch = 1000

func TestGroupUpgradesAndRollsBack(t *testing.T) {
	t.Parallel()
	u := newUpgrade(t)
	stopLoad := u.load.start()
	u.failNewBatches()
	u.check("released", released)

	u.replace(u.processors[1], current)
	u.checkMixed("upgrading", released)
	u.replace(u.running(released), current)
	u.check("upgraded", current)

	// The batches that the released version cut have been retried by the new one. Now the other way.
	u.failing.Answer(testbed.Always(http.StatusOK))
	u.failing.awaitAcknowledged(u.load.ids()...)
	u.failNewBatches()

	u.replace(u.processors[1], released)
	u.checkMixed("rolling-back", current)
	u.replace(u.running(current), released)
	u.check("rolled-back", released)

	u.failing.Answer(testbed.Always(http.StatusOK))
	u.cliAndWait(released, "subscriptions", "resume", u.paused.id)
	u.paused.awaitAcknowledged(u.load.ids()...)
	stopLoad()
	for _, s := range []*subscriber{u.healthy, u.failing, u.paused} {
		s.awaitAcknowledged(u.load.ids()...)
		s.requireOrderAndSameRetries()
	}
	for len(u.processors) > 0 {
		u.stop(u.processors[0])
	}
	t.Logf("each subscriber got all %d events", len(u.load.ids()))
}

// upgrade is a group of two processors under load.
type upgrade struct {
	*deployment
	load                     *load
	healthy, failing, paused *subscriber
	// letters takes the changes, test events and redrives, since a change would end the failing subscriber's batches.
	letters *subscriber
}

func newUpgrade(t *testing.T) *upgrade {
	d := deploy(t)
	d.start(released)
	d.start(released)
	u := &upgrade{
		deployment: d,
		load:       &load{d: d},
		healthy:    d.subscribe(released, "healthy", loadType, nil),
		failing:    d.subscribe(released, "failing", loadType, fields{"max_batch_size": largestBatch, "max_batch_wait_ms": 200}),
		paused:     d.subscribe(released, "paused", loadType, fields{"max_batch_size": 100, "max_batch_wait_ms": 0}),
		letters:    d.subscribeForLetters(released),
	}
	// It gets one round first, so that its position is not its start.
	u.load.produce()
	u.paused.awaitAcknowledged(u.load.ids()...)
	d.cliAndWait(released, "subscriptions", "pause", u.paused.id)
	d.awaitMetric(1, "eep_subscriptions", `status="paused"`)
	return u
}

// failNewBatches leaves the failing subscriber with one unacknowledged batch in each partition.
func (u *upgrade) failNewBatches() {
	u.t.Helper()
	u.failing.Answer(testbed.Always(http.StatusInternalServerError))
	u.awaitAttempts()
}

// awaitAttempts waits until the present owner of each partition has sent the failing subscriber its batch.
func (u *upgrade) awaitAttempts() {
	u.t.Helper()
	before := len(u.failing.Requests())
	u.await(func() error {
		for partition, requests := range u.failing.byPartition(u.failing.Requests()[before:]) {
			if len(requests) == 0 {
				return fmt.Errorf("the failing subscriber gets no attempt from partition %d", partition)
			}
			if len(requests[0].EventIDs) == largestBatch {
				u.failing.requireOrderAndSameRetries()
				u.t.Fatalf("the failing batch of partition %d is full, so its retries would prove nothing", partition)
			}
		}
		return nil
	})
}

// check demands that the group, as it is now, serves all three subscribers, and that the registrar, which must be
// of that version, answers a change from each command line.
func (u *upgrade) check(stage string, registrar *version) {
	u.t.Helper()
	u.t.Logf("%s: a %s processor owns partition 0", stage, registrar)
	u.requireRegistrar(registrar)
	for _, v := range []*version{released, current} {
		u.letters.apply(v, fields{"metadata": fields{"stage": stage, "by": v.name}})
	}
	u.requireRegistrar(registrar)

	u.awaitAttempts()
	u.failing.requireOrderAndSameRetries()
	u.healthy.awaitAcknowledged(u.load.ids()...)
	u.healthy.requireOrderAndSameRetries()
	if got := len(u.paused.Acknowledged()); got != partitions {
		u.t.Fatalf("the paused subscriber has %d events, and had %d when it was paused", got, partitions)
	}
}

// checkMixed is check for a group with one processor of each version, and adds what they do for each other.
func (u *upgrade) checkMixed(stage string, registrar *version) {
	u.t.Helper()
	u.moveRegistrarTo(registrar)
	u.check(stage, registrar)

	commandLine := registrar.other()
	before := len(u.letters.Requests())
	u.cliAndWait(commandLine, "subscriptions", "test", u.letters.id)
	if !slices.ContainsFunc(u.letters.Requests()[before:], isTestEvent) {
		u.t.Fatalf("the %s command line reports a test event that did not arrive", commandLine)
	}
	u.letters.redrive(commandLine, u.letters.makeLetter(commandLine, stage))
	u.checkSharedAPI(u.running(commandLine), u.running(registrar))
	u.requireRegistrar(registrar)
}

func (u *upgrade) requireRegistrar(v *version) {
	u.t.Helper()
	if owner := u.registrar(); owner.version != v {
		u.t.Fatalf("partition 0 has moved to a %s processor", owner.version)
	}
}
