package partition

import (
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

func TestPromptSubscribersAreServedWhileAHandoverWaitsForASlowOne(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("prompt", "a", "")
	r.subscribe("slow", "b", "")
	r.subscribe("slow-elsewhere", "c", "")
	r.subscribe("failing", "d", "")
	r.produce("bbd")
	r.reply("failing", 500)
	r.expect("slow[0]#1", "failing[2]#1")
	quiet := func(slowElsewhere ...int64) bool {
		_, quiet := r.m.WindDown(slowElsewhere, r.now)
		return quiet
	}
	if quiet(r.entry("slow-elsewhere").Epoch) {
		t.Fatal("a request from before the handover is taken to end soon")
	}
	r.pass(6 * time.Second)
	r.produce("ac")
	r.expect("prompt[3]#1")
	if slow, _ := r.m.WindDown(nil, r.now); len(slow) != 1 || slow[0] != r.entry("slow").Epoch {
		t.Fatalf("the slow epochs are %v", slow)
	}
	r.reply("slow", 200)
	if r.expect(); !quiet() {
		t.Error("the handover still waits, with only a prompt request open")
	}
	r.expectCommit(1)
}

func TestASubscriberThatWasSlowGetsNoNewRequestDuringAHandover(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.produce("a")
	r.end(func(*outbound.Request) bool { return true }, outbound.Outcome{Result: outbound.Result{StatusCode: 200, Duration: 3 * time.Second}})
	if slow, _ := r.m.WindDown(nil, r.now); len(slow) != 1 {
		t.Errorf("the other partitions learn of %v", slow)
	}
	r.produce("a")
	r.expect("s[0]#1")
}
