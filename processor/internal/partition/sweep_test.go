package partition

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestReliefIsRarerTheMoreLanesItVisits(t *testing.T) {
	const lanes = 2000
	r := newRig(t, tight)
	for i := range lanes {
		r.unwritten[fmt.Sprint("s", i)] = true
		r.subscribe(fmt.Sprint("s", i), "a", "")
	}
	r.produce(strings.Repeat("a", 50))
	if wait := r.m.Wake().Sub(r.now); r.m.HeadWait() == "" || wait < 4*relieveEvery {
		t.Fatalf("the head waits for %q, and the next relief is in %v", r.m.HeadWait(), wait)
	}
	if r.pass(5 * time.Second); r.m.Head() != 50 {
		t.Errorf("the head is at %d", r.m.Head())
	}
}

func TestManyLanesDoNotProlongTheWaitBehindAHang(t *testing.T) {
	const lanes = 20_000
	r := newRig(t, 4<<20)
	for i := range lanes {
		r.unwritten[fmt.Sprint("s", i)] = true
		r.subscribe(fmt.Sprint("s", i), "a", "")
	}
	r.subscribe("first", "b", "")
	r.subscribe("second", "c", "")
	r.subscribe("healthy", "h", "")
	r.produce("a")
	r.padding = 10_000
	for _, hanging := range []string{"b", "c"} {
		r.produce(strings.Repeat(hanging, 400) + "h")
		r.pass(2 * maxReaderWait)
		if r.reply("healthy", http.StatusOK) != 1 {
			t.Fatalf("behind %s the head is at %d of %d", hanging, r.m.Head(), len(r.log))
		}
	}
}

func TestManyRetriesLeaveThoughTheirLastEventIsGone(t *testing.T) {
	const lanes = 2 * fewLanes
	r := newRig(t, 1<<30)
	for i := range lanes {
		r.subscribe(fmt.Sprint("s", i), "a", `,"max_batch_size":2`)
	}
	r.produce("aa")
	r.reply("s", http.StatusServiceUnavailable)
	r.log[1].Value, r.sent = nil, nil
	// A new owner whose head is before the batches reads them there, and never again once it has passed them.
	saved := r.m.Snapshot().Checkpoint
	saved.Served = 0
	r.now = r.now.Add(time.Minute)
	log := r.log
	r.log = log[:1]
	r.restartFrom(saved)
	r.log = log
	r.run()
	r.expect()
	// No reader has anything more to bring.
	if r.m.Tick(r.m.Wake(), false); len(r.sent) != lanes || !strings.HasSuffix(r.sent[0], "[0]#2") {
		t.Errorf("sent %q", r.sent)
	}
}
