package integration

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// members returns the ids of the group's members, or an error while it is not stable.
func (d *deployment) members() ([]string, error) {
	groups, err := d.admin.DescribeGroups(d.t.Context(), d.group)
	if err != nil {
		return nil, err
	}
	if state := groups[d.group].State; state != "Stable" {
		return nil, fmt.Errorf("the group is %s", state)
	}
	var ids []string
	for _, member := range groups[d.group].Members {
		ids = append(ids, member.MemberID)
	}
	return ids, nil
}

func TestThreeProcessorsJoinAndLeaveUnderLoad(t *testing.T) {
	d := deployAlone(t, 6)
	a := d.start()
	single, batched := d.subscribe("single", nil), d.subscribe("batched", batchesOf(20))
	batched.Answer(inTurn(testbed.Reply{Delay: 100 * time.Millisecond})) // so that each move finds requests open
	finishLoad := d.startLoad()
	serveWith := func(processors ...*testbed.Processor) {
		t.Helper()
		d.awaitShared(processors...)
		batched.awaitProgress(100)
	}

	serveWith(a)
	b := d.start()
	serveWith(a, b)
	c := d.start()
	serveWith(a, b, c)
	d.stop(a)
	serveWith(b, c)
	d.stop(b)
	serveWith(c)

	events := finishLoad()
	d.awaitNoLag()
	single.awaitOnce(events)
	batched.awaitOnce(events)
}

func TestSurvivorTakesOverFromAKilledProcessor(t *testing.T) {
	d := deploy(t, 4, shortSession)
	a, b := d.start(), d.start()
	d.awaitShared(a, b)
	s := d.subscribe("all", batchesOf(20))
	finishLoad := d.startLoad()
	s.awaitProgress(100)

	a.Kill()
	// Whichever was the registrar, the survivor now answers new subscriptions too.
	late := d.subscribe("late", batchesOf(100).with(fields{"start_from": "earliest"}))
	d.awaitShared(b)

	events := finishLoad()
	s.awaitAtLeastOnce(events)
	late.awaitAtLeastOnce(events)
}

func TestStopFinishesOpenRequestsAndCommits(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("slow", nil)
	s.Answer(inTurn(testbed.Reply{Delay: 3 * time.Second}))
	events := d.produce(series("e", 20)...)
	s.awaitRequests(1)

	d.stop(p)

	done := len(s.Acknowledged())
	must(t, s.hasHadRequests(done)())
	must(t, d.committedIs(0, int64(done)))
	s.Answer(testbed.Always(200))
	d.start()
	s.awaitOnce(events)
}

func TestPartitionUnderBackPressureMovesAwayAndComesBack(t *testing.T) {
	d := deploy(t, 2, smallBuffer)
	a := d.start()
	s := d.subscribe("slow", batchesOf(3))
	s.Answer(inTurn(testbed.Reply{Delay: time.Second}))
	events := d.produce(d.spread(backlog("e", 5))...)
	s.awaitProgress(1)

	b := d.start()
	d.awaitShared(a, b)
	await(t, func() error {
		if d.metric(b, "eep_events_delivered_total") == 0 {
			return errors.New("the second processor has delivered nothing")
		}
		return nil
	})
	d.stop(b)
	d.awaitShared(a)

	s.Answer(testbed.Always(200))
	s.awaitOnce(events, d.produce(d.spread(series("last", 2))...))
	d.awaitNoLag()
}

func TestRequestStillOpenWhenItsPartitionMovesIsSentAgain(t *testing.T) {
	d := deploy(t, 2)
	a := d.start()
	s := d.subscribe("stuck", nil)
	release := make(chan struct{})
	s.Answer(inTurn(testbed.Reply{Hold: release}))
	events := d.produce(d.spread(series("e", 6))...)
	open := s.awaitRequests(2)

	b := d.start()
	d.awaitShared(a, b)

	again := s.awaitRequests(3)[2]
	first := slices.IndexFunc(open, func(r testbed.Request) bool { return r.WebhookID() == again.WebhookID() })
	if first < 0 {
		t.Fatalf("the new owner began with %v, which was not open", again.EventIDs)
	}
	requireSameBatch(t, []testbed.Request{open[first], again})
	d.awaitMetric(a, 1, "eep_requests_total", `outcome="cut"`)

	close(release)
	s.awaitOnce(events)
	d.awaitNoLag()
}

func TestReplyAfterItsPartitionHasMovedLosesNothing(t *testing.T) {
	d := deploy(t, 1, shortSession)
	a := d.start()
	s := d.subscribe("late", nil)
	release := make(chan struct{})
	s.Answer(inTurn(testbed.Reply{Hold: release}, testbed.Reply{Status: 500}))
	events := d.produce(series("e", 5)...)
	s.awaitRequests(1)

	a.Freeze()
	b := d.start()
	d.awaitShared(b)
	s.awaitFailing()
	close(release)
	s.awaitAll(events[:1])
	a.Thaw()

	// The old owner has a 200 for the first event and nobody has one for the second.
	await(t, func() error {
		ids, err := d.members()
		if err == nil && len(ids) != 2 {
			err = fmt.Errorf("the group has %d members, want 2", len(ids))
		}
		return err
	})
	d.awaitShared(a, b)
	d.holdsAcrossACommit(func() error { return d.committedIs(0, 0, 1) })

	s.Answer(testbed.Always(200))
	s.awaitAtLeastOnce(events)
	d.awaitNoLag()
}

func TestEndpointSlowerThanTheSessionTimeoutCausesNoRebalance(t *testing.T) {
	d := deploy(t, 1, shortSession)
	d.start()
	s := d.subscribe("slow", nil)
	release := make(chan struct{})
	s.Answer(inTurn(testbed.Reply{Hold: release}))
	events := d.produce(series("e", 2)...)
	s.awaitRequests(1)
	before, err := d.members()
	must(t, err)

	throughout(t, testbed.MinSessionTimeout+3*time.Second, func() error {
		now, err := d.members()
		if err == nil && !slices.Equal(now, before) {
			err = fmt.Errorf("the members changed from %v to %v", before, now)
		}
		return err
	})

	close(release)
	s.awaitOnce(events)
	must(t, s.hasHadRequests(2)())
}
