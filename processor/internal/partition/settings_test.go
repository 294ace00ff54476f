package partition

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

func TestAnOwedEventThatNewSettingsRefuseBecomesADeadLetter(t *testing.T) {
	for name, c := range map[string]struct {
		before, after event.Decoder
		value         string
		// silent stands for the first release, which does not store its settings.
		silent bool
	}{
		"a lower limit":      {before: event.Decoder{MaxBytes: 1 << 20}, after: event.Decoder{MaxBytes: 2048}},
		"an unknown limit":   {before: event.Decoder{MaxBytes: 1 << 20}, after: event.Decoder{MaxBytes: 2048}, silent: true},
		"no longer wrapping": {before: event.Decoder{MaxBytes: 1 << 20, Wrap: true}, after: event.Decoder{MaxBytes: 1 << 20}, value: "plain"},
	} {
		r := newRig(t, roomy)
		r.decoder = c.before
		r.restartFrom(&checkpoint.Checkpoint{})
		r.subscribe("s", "a", "")
		value := cmp.Or(c.value, `{"id":"large","source":"s","type":"a","data":"`+strings.Repeat("x", 5000)+`"}`)
		r.log = append(r.log, event.Record{Topic: "a", Value: []byte(value)})
		r.run()
		r.reply("s", 503)
		r.expect("s[0]#1")

		stored := r.m.Snapshot().Checkpoint
		if r.decoder = c.after; c.silent {
			stored.Decoding = checkpoint.Decoding{}
		}
		r.restartFrom(stored)
		r.pass(5 * time.Second)
		if r.expectCommit(1); len(r.letters) != 1 {
			t.Errorf("%s: the dead letters are %q", name, r.letters)
		}
	}
}

func TestABadRecordIsOneDeadLetterUnlessTheSettingsRefuseMore(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.produce("a")
	r.log = append(r.log, event.Record{Offset: 1, Value: []byte("bad")})
	r.produce("a")
	r.decoder.MaxBytes *= 2
	r.restartFrom(r.m.Snapshot().Checkpoint)
	if got := r.acceptAll("s"); !slices.Equal(got, []int64{0, 2}) || len(r.letters) != 1 {
		t.Errorf("got %v and the dead letters %q", got, r.letters)
	}
}

func TestARestoredBatchStaysWithinItsLimitsWhenMoreRecordsAreEvents(t *testing.T) {
	r := newRig(t, roomy)
	r.decoder.MaxBytes = 2048
	r.restartFrom(&checkpoint.Checkpoint{})
	r.subscribe("s", "a", `,"max_batch_size":2`)
	for _, r.padding = range []int{0, 5000, 0} {
		r.produce("a")
	}
	r.reply("s", 503)
	r.decoder.MaxBytes = 1 << 20
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.pass(5 * time.Second)
	r.reply("s", 200)
	r.pass(5 * time.Second)
	r.expect("s[0 2]#1", "s[0 1]#2", "s[2]#1")
}

func TestARecordWithTooManyHeadersIsADeadLetter(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.log = append(r.log, event.Record{Value: []byte(`{"id":"e","source":"s","type":"a"}`), Headers: make([]event.Header, fetched.MostHeaders+1)})
	r.produce("a")
	if r.expect("s[1]#1"); len(r.letters) != 1 || !strings.Contains(r.letters[0], "headers") {
		t.Errorf("the dead letters are %q", r.letters)
	}
}
