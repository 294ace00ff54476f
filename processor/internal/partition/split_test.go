package partition

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	splitting     = `,"split_on":[413,422],"max_batch_wait_ms":60000`
	deadLettering = `,"on_exhausted":"dead_letter"`
)

// refuse answers 422 to the requests that hold the poison and 200 to the others, until none is open.
func (r *rig) refuse(poison int64) (acknowledged []int64) {
	for len(r.open) > 0 {
		q, status := r.open[0], http.StatusUnprocessableEntity
		if !slices.ContainsFunc(q.Batch.Events, func(e outbound.Event) bool { return e.Offset == poison }) {
			status = http.StatusOK
			for _, e := range q.Batch.Events {
				acknowledged = append(acknowledged, e.Offset)
			}
		}
		r.reply(describe(q), status)
	}
	return acknowledged
}

func TestARefusedBatchIsHalvedAtOnceAndInOrder(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", splitting+deadLettering+`,"max_batch_size":5`)
	r.produce("aabaaaaaaaa")
	r.refuse(3)
	r.expect("s[0 1 3 4 5]#1", "s[0 1]#1", "s[3 4 5]#1", "s[3]#1", "s[4 5]#1", "s[6 7 8 9 10]#1")
	if want := []string{"s 3 refused with HTTP 422, which is in split_on"}; !slices.Equal(r.letters, want) {
		t.Errorf("the dead letters are %q", r.letters)
	}
	r.expectCommit(11)
	if r.m.Buffered() != 0 {
		t.Errorf("%d bytes are still held", r.m.Buffered())
	}
}

func TestOnePoisonInAHundredIsTheOnlyDeadLetterAndNoFailure(t *testing.T) {
	for _, more := range []string{"", `,"max_in_flight_per_partition":4`} {
		for poison := range int64(100) {
			r := newRig(t, roomy)
			r.subscribe("s", "a", splitting+deadLettering+`,"max_batch_size":100`+more)
			r.produce(string(slices.Repeat([]byte("a"), 100)))
			acknowledged := r.refuse(poison)
			if more != "" {
				slices.Sort(acknowledged)
			}
			if len(slices.Compact(acknowledged)) != 99 || !slices.IsSorted(acknowledged) || len(r.letters) != 1 || len(r.sent) > 15 {
				t.Fatalf("with poison at %d, %d requests delivered %v, and the letters are %q", poison, len(r.sent), acknowledged, r.letters)
			}
			if e := r.entry("s"); e.Trouble != nil || e.Offset != 100 {
				t.Fatalf("with poison at %d, it ends as %+v", poison, e)
			}
		}
	}
}

func TestARefusedEventIsRetriedUnderHold(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", splitting+`,"max_batch_size":4`)
	r.produce("aaaa")
	r.refuse(1)
	r.expect("s[0 1 2 3]#1", "s[0 1]#1", "s[0]#1", "s[1]#1")
	r.expectCommit(1)
	r.pass(5 * time.Second)
	r.acceptAll("s")
	r.expect("s[1]#2", "s[2 3]#1")
}

func TestOnlyAListedStatusSplits(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("listed", "a", splitting+`,"max_batch_size":2`)
	r.subscribe("plain", "b", `,"max_batch_size":2`)
	r.produce("aabb")
	r.reply("listed", 400)
	r.pass(time.Second)
	r.reply("plain", 422)
	r.pass(5 * time.Second)
	r.reply("listed", 413)
	r.expect("listed[0 1]#1", "plain[2 3]#1", "listed[0 1]#2", "plain[2 3]#2", "listed[0]#1")
}

func TestTheNextOwnerGoesOnWithTheHalf(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", splitting+deadLettering+`,"max_batch_size":4`)
	r.produce("aaaaaa")
	r.m.Drain()
	r.reply("s", 422)
	r.expect("s[0 1 2 3]#1")
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.refuse(1)
	r.expect("s[0 1]#1", "s[0]#1", "s[1]#1", "s[2 3 4 5]#1")
	if len(r.letters) != 1 {
		t.Errorf("the dead letters are %q", r.letters)
	}
}

func TestHalvesKeepToTheLimitOnOpenRequests(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", splitting+`,"max_batch_size":2,"max_in_flight_per_partition":2`)
	r.produce("aaaaaa")
	r.reply("s[0 1]", 413)
	r.expect("s[0 1]#1", "s[2 3]#1", "s[0]#1")
	r.reply("s[2 3]", 200)
	r.expect("s[1]#1")
	r.expectCommit(0)
	r.acceptAll("s")
	r.expect("s[4 5]#1")
}

func TestABatchThatWasDroppedFromMemoryIsHalvedTheSame(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", splitting+`,"max_batch_size":4`)
	r.produce("abaaba")
	for _, l := range r.m.lanes {
		l.Unload(0, r.Written)
	}
	r.reply("s", 413)
	r.acceptAll("s")
	r.expect("s[0 2 3 5]#1", "s[0 2]#1", "s[3 5]#1")
	if r.reread == 0 || r.m.Buffered() != 0 {
		t.Errorf("%d records were read again, and %d bytes are still held", r.reread, r.m.Buffered())
	}
}
