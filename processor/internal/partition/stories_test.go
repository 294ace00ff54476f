package partition

import (
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/state"
)

const roomy = 64 << 20

func TestABatchLeavesWhenFullOrWhenItsOldestEventHasWaited(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"max_batch_size":3,"max_batch_wait_ms":500`)
	r.produce("abaa")
	r.expect("s[0 2 3]#1")
	r.reply("s", 200)
	r.produce("a")
	r.pass(400 * time.Millisecond)
	r.produce("a")
	r.expect()
	r.expectCommit(4)
	r.pass(100 * time.Millisecond)
	r.expect("s[4 5]#1")
	r.reply("s", 200)
	r.expectCommit(6)
}

func TestAFailedBatchComesAgainWholeAndCountsOncePerSchedule(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"max_batch_size":5,"max_batch_wait_ms":0`)
	r.produce("aa")
	r.reply("s", 500)
	r.produce("aaa")
	r.pass(5 * time.Second)
	r.reply("s", 500)
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.pass(29 * time.Second)
	r.expect("s[0 1]#1", "s[0 1]#2")
	r.pass(time.Second)
	r.reply("s", 500)
	if e := r.entry("s"); e.Trouble.Failures != 1 || e.Trouble.Error != "HTTP 500" {
		t.Fatalf("trouble is %+v", e.Trouble)
	}
	r.pass(5 * time.Second)
	r.expectCommit(0)
	r.reply("s", 200)
	r.expect("s[0 1]#3", "s[0 1]#4", "s[2 3 4]#1")
	if e := r.entry("s"); e.Trouble != nil || e.Offset != 2 {
		t.Fatalf("after a 2xx the entry is %+v", e)
	}
}

func TestAWindowCountsFromTheOldestUnacknowledgedBatch(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"max_in_flight_per_partition":3`)
	r.produce("aaaaa")
	r.reply("s[1]", 200)
	r.reply("s[2]", 200)
	r.expect("s[0]#1", "s[1]#1", "s[2]#1")
	r.expectCommit(0)
	r.reply("s[0]", 200)
	r.expect("s[3]#1", "s[4]#1")
	r.expectCommit(3)
}

func TestAnExhaustedBatchGoesToTheDeadLettersAndStillCounts(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"on_exhausted":"dead_letter","max_batch_size":2`)
	r.produce("abaaaaa")
	for range 6 {
		r.reply("s", 500)
		r.pass(30 * time.Second)
	}
	r.expect("s[0 2]#1", "s[0 2]#2", "s[0 2]#3", "s[3 4]#1", "s[3 4]#2", "s[3 4]#3")
	const why = " no 2xx in 3 attempts: HTTP 500"
	if want := []string{"s 0" + why, "s 2" + why, "s 3" + why, "s 4" + why}; !slices.Equal(r.letters, want) {
		t.Fatalf("dead letters are %q", r.letters)
	}
	if e := r.entry("s"); e.Trouble.Failures != 2 || e.Offset != 5 {
		t.Fatalf("the entry is %+v with %+v", e, e.Trouble)
	}
}

func TestAnUpdateEndsTheOpenBatchAndRetriesAtOnce(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"max_batch_size":4`)
	r.produce("aaaa")
	r.reply("s", 413)
	r.subscribe("s", "a", `,"max_batch_size":3,"max_batch_wait_ms":60000`)
	r.expect("s[0 1 2 3]#1", "s[0 1 2]#1")
}

func TestAnAcceptedUpdateCostsNoSecondReading(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.write("s", "b", "")
	r.produce("ab")
	r.expect()
	r.expectCommit(0)
	r.answer("s", state.Active)
	r.expect("s[1]#1")
	if r.reread != 0 {
		t.Errorf("%d records were read again", r.reread)
	}
}

func TestACreationCostsNoSecondReading(t *testing.T) {
	r := newRig(t, roomy)
	r.write("s", "a", "")
	r.produce("ab")
	if entries := r.m.Snapshot().Checkpoint.Entries; len(entries) != 0 {
		t.Errorf("a subscription without an epoch is stored as %+v", entries)
	}
	r.answer("s", state.PendingVerification)
	r.produce("a")
	r.expect()
	r.expectCommit(0)
	r.answer("s", state.Active)
	if got := r.acceptAll("s"); !slices.Equal(got, []int64{0, 2}) || r.reread != 0 {
		t.Errorf("got %v, and %d records were read again", got, r.reread)
	}
}

func TestARejectedUpdateKeepsThePositionButNotTheCommit(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.write("s", "b", "")
	r.produce("ab")
	r.answer("s", state.Rejected)
	r.expectCommit(2)
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.subscribe("s", "a", "")
	r.expect("s[0]#1")
	r.expectCommit(0)
}

func TestATruncationLowersPositionsAndReportsWhatWasStillOwed(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("served", "a", "")
	r.subscribe("owed", "a", "")
	r.subscribe("paused", "a", "")
	r.produce("aaaa")
	r.acceptAll("served")
	r.acceptAll("paused")
	r.write("paused", "a", `,"paused":true`)
	r.answer("paused", state.Paused)
	r.reply("owed", 200)
	r.sent = nil

	r.log = r.log[:2]
	r.m.Truncated(2, r.now)
	r.produce("a")
	r.expect("served[2]#1", "owed[1]#1")
	for id, want := range map[string][]checkpoint.Range{"served": nil, "paused": nil, "owed": {{First: 2, Last: 3}}} {
		if got := r.entry(id).Gaps; !slices.Equal(got, want) {
			t.Errorf("%s has the gaps %v, want %v", id, got, want)
		}
	}
	if got := r.entry("paused").Offset; got != 2 {
		t.Errorf("the paused subscription stands at %d", got)
	}
	if got := r.acceptAll("owed"); !slices.Equal(got, []int64{1, 2}) {
		t.Errorf("owed got %v", got)
	}
}
