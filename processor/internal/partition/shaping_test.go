package partition

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
)

// repeating is a template that holds an event's data that many times.
func repeating(label string, times int) string {
	return fmt.Sprintf(`,"template":"%s{{id}}%s"`, label, strings.Repeat("{{data}}", times))
}

func (r *rig) produceOf(padding int, types string) {
	r.padding = padding
	r.produce(types)
}

func (r *rig) expectLetters(offsets ...int) {
	r.t.Helper()
	if !slices.EqualFunc(r.letters, offsets, func(letter string, offset int) bool {
		return strings.HasPrefix(letter, fmt.Sprintf("s %d the filled template", offset))
	}) {
		r.t.Fatalf("the dead letters are %q, want those of %v", r.letters, offsets)
	}
}

func TestABatchIsFilledByWhatIsSent(t *testing.T) {
	r := newRig(t, 1<<20)
	const batches = `,"max_batch_size":4,"max_batch_bytes":1024,"max_batch_wait_ms":1000`
	r.subscribe("less", "a", batches+`,"fields":["data.none"]`)
	r.subscribe("more", "b", batches+repeating("", 4))
	r.produceOf(2000, "aaaa")
	r.produceOf(100, "bbb")
	r.expect("less[0 1 2 3]#1", "more[4 5]#1")
}

func TestLanesWithEqualShapesShareOneCopy(t *testing.T) {
	r := newRig(t, 64<<20)
	for i := range 50 {
		r.subscribe(fmt.Sprint("s", i), "a", repeating(fmt.Sprint(i%2), 10))
	}
	r.produceOf(10_000, "a")
	if held := r.m.Buffered(); len(r.open) != 50 || held < 200_000 || held > 250_000 {
		t.Errorf("%d requests hold %d bytes, want two results of 100,000", len(r.open), held)
	}
}

func TestManyShapesOfOneEventStayWithinTheBuffer(t *testing.T) {
	const buffer, lanes = 1 << 20, 200
	r := newRig(t, buffer)
	for i := range lanes {
		r.subscribe(fmt.Sprint("s", i), "a", repeating(fmt.Sprint(i), 30))
	}
	r.subscribe("small", "a", `,"template":"{{id}}"`)
	r.subscribe("whole", "a", "")
	r.produceOf(3000, "a")
	if !slices.Contains(r.sent, "whole[0]#1") || r.m.Head() != 1 {
		t.Fatalf("the head is at %d, and sent are %q", r.m.Head(), r.sent)
	}
	for len(r.open) > 0 {
		if held := r.m.Buffered(); held > buffer+buffer/8 {
			t.Fatalf("%d bytes are held", held)
		}
		r.reply("", http.StatusOK)
	}
	if slices.Sort(r.sent); len(r.sent) != lanes+2 || len(slices.Compact(r.sent)) != lanes+2 {
		t.Errorf("sent %q", r.sent)
	}
	r.expectCommit(1)
}

func TestAResultLargerThanTheBufferWaitsForALoan(t *testing.T) {
	r := newRig(t, 32<<10)
	r.subscribe("s", "a", repeating("", 30))
	r.produceOf(3000, "aaa")
	if got := r.acceptAll("s"); !slices.Equal(got, []int64{0, 1, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestAnUpdateOfTheShapeSendsNothingThatWasGatheredBefore(t *testing.T) {
	r := newRig(t, 1<<20)
	const batches = `,"max_batch_size":3,"max_batch_wait_ms":60000`
	r.subscribe("s", "a", batches+repeating("old ", 0))
	r.produce("aa")
	r.subscribe("s", "a", batches+repeating("new ", 0))
	r.produce("a")
	for _, e := range r.open[0].Batch.Events {
		if want := fmt.Sprintf(`"new e%d"`, e.Offset); string(e.Envelope) != want {
			t.Errorf("got %s, want %s", e.Envelope, want)
		}
	}
	if got := r.acceptAll("s"); len(got) < 2 || got[0] != 0 {
		t.Errorf("got %v", got)
	}
}

func TestAResultOverTheLimitIsOneDeadLetterInItsTurn(t *testing.T) {
	r := newRig(t, 8<<20)
	r.subscribe("s", "a", `,"max_batch_size":10,"max_batch_wait_ms":60000`+repeating("", 20))
	r.subscribe("other", "a", `,"max_batch_size":4`)
	r.produceOf(10, "aa")
	r.produceOf(100_000, "a")
	r.produceOf(10, "a")
	r.expect("s[0 1]#1", "other[0 1 2 3]#1")
	r.reply("other", http.StatusOK)
	r.reply("s", http.StatusInternalServerError)
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.pass(5 * time.Second)
	r.expect("s[0 1]#2")
	r.expectLetters()

	r.reply("s", http.StatusOK)
	r.expectLetters(2)
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.pass(time.Minute)
	r.expect("s[3]#1")
	r.expectLetters(2)
}

func TestALetterWithoutRoomHoldsUpOnlyItsLane(t *testing.T) {
	r := newRig(t, 8<<20)
	r.subscribe("s", "a", repeating("", 20))
	r.subscribe("other", "a", `,"max_batch_size":2`)
	r.lettersRoom = 0
	r.produceOf(100_000, "a")
	r.produceOf(10, "a")
	r.expect("other[0 1]#1")
	r.reply("other", http.StatusOK)
	r.pass(2 * time.Second)
	r.expectCommit(0)
	var reasons []stall.Reason
	if r.m.Waits(r.now, 0, func(w Wait) { reasons = append(reasons, w.Reason) }); !slices.Equal(reasons, []stall.Reason{stall.DeadLetters}) {
		t.Errorf("the lanes wait for %q", reasons)
	}

	r.lettersRoom = -1
	r.pass(time.Second)
	r.expectLetters(0)
	r.expect("s[1]#1")
}

func TestARestoredBatchLosesNothingUnderALowerLimit(t *testing.T) {
	r := newRig(t, 8<<20)
	r.subscribe("s", "a", `,"max_batch_size":3,"max_batch_wait_ms":100`+repeating("", 20))
	r.produceOf(10, "a")
	r.produceOf(1000, "a")
	r.produceOf(10, "a")
	r.reply("s", http.StatusInternalServerError)
	r.expect("s[0 1 2]#1")

	r.decoder.MaxBytes = 5000
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.pass(6 * time.Second)
	r.reply("s", http.StatusOK)
	r.pass(time.Second)
	r.expect("s[0]#1", "s[2]#1")
	r.expectLetters(1)
}

func TestARecordThatIsNotAcceptedYetMakesNoLetter(t *testing.T) {
	r := newRig(t, 8<<20)
	r.subscribe("s", "a", "")
	r.write("s", "a", repeating("", 20))
	r.produceOf(100_000, "a")
	r.subscribe("s", "a", repeating("", 1))
	r.expectLetters()
	r.expect("s[0]#1")
}
