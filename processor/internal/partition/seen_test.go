package partition

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

func (r *rig) produceValues(values ...string) {
	for _, value := range values {
		r.log = append(r.log, event.Record{Topic: "a", Offset: int64(len(r.log)), Value: []byte(value)})
	}
	r.run()
}

func (r *rig) takeOver(c *checkpoint.Checkpoint) {
	c.Sort()
	cfg := r.m.cfg
	cfg.Decoder, r.open, r.head, r.behind = r.decoder, nil, fetched.Chunk{}, fetched.Chunk{}
	r.m = New(cfg, r.table, c, r, r.now)
	r.run()
}

const (
	bareEvent      = `{"id":"e","source":"s","type":"a"}`
	eventInWrapper = `{"schema":null,"payload":` + bareEvent + `}`
)

func TestRecordsThatTheFirstReleaseCannotReadStayOutOfItsSeen(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.produceValues(bareEvent)
	for range 300 {
		r.produceValues(eventInWrapper, "bad")
	}
	check := func() *checkpoint.Checkpoint {
		t.Helper()
		c := r.m.Snapshot().Checkpoint
		if got := fmt.Sprint(c.Seen, c.Withheld); got != "[{0 0} {600 600}] [{1 599}]" {
			t.Fatalf("seen and withheld are %s", got)
		}
		return c
	}
	r.takeOver(check())
	if got := r.acceptAll("s"); len(got) != 301 || len(r.letters) != 300 {
		t.Errorf("after a handover, %d events and %d dead letters", len(got), len(r.letters))
	}
	// This owner reads nothing, and must still keep them out.
	r.takeOver(check())
	check()
}

func TestAnOwedEventThatOtherRulesMakeTooLargeBecomesADeadLetter(t *testing.T) {
	r := newRig(t, roomy)
	r.decoder = event.Decoder{MaxBytes: 2048, Wrap: true}
	r.takeOver(&checkpoint.Checkpoint{})
	r.subscribe("s", "a", "")
	r.produceValues(`{"note":"` + strings.Repeat("x", 1500) + `"}`)
	r.reply("s", 503)

	stored := r.m.Snapshot().Checkpoint
	var err error
	if r.decoder.WrapFrom, err = event.ParseMapping("subject=value:note"); err != nil {
		t.Fatal(err)
	}
	r.takeOver(stored)
	r.pass(5 * time.Second)
	if r.expectCommit(1); len(r.letters) != 1 {
		t.Errorf("the dead letters are %q", r.letters)
	}
}

func TestTheNewDecoderRepeatsNoLetterOfTheOneBefore(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.produceValues(bareEvent, "bad", bareEvent)
	stored := r.m.Snapshot().Checkpoint
	stored.Decoding = checkpoint.DecodingOf([]event.Header{{Key: checkpoint.DecodingHeader, Value: []byte("v1 max-bytes=1048576 wrap=false")}})
	r.takeOver(stored)
	if got := r.acceptAll("s"); !slices.Equal(got, []int64{0, 2}) || len(r.letters) != 1 {
		t.Errorf("got %v and the dead letters %q", got, r.letters)
	}
}

func TestTheMatchersReasonsGainAFix(t *testing.T) {
	r := newRig(t, roomy)
	for _, c := range []struct {
		record event.Record
		fix    string
	}{
		{event.Record{Value: []byte(`{"total":1}`)}, "--wrap-events"},
		{event.Record{Headers: []event.Header{{Key: "CE_id", Value: []byte("1")}}}, "ce_source and ce_type"},
		{event.Record{Value: []byte(bareEvent + "\n" + bareEvent)}, "one whole JSON object a record"},
		{event.Record{Value: []byte("{\"a\":\"\xe9\"}")}, "encoding to UTF-8"},
		{event.Record{Value: []byte(`{"a":` + strings.Repeat("[", 300))}, "flatten"},
	} {
		envelope, _ := r.decoder.Envelope(&c.record)
		_, err := r.m.matcher.Match(envelope)
		if reason := invalidLetter(&c.record, true, err).Reason; !strings.Contains(reason, c.fix) {
			t.Errorf("%q: the reason is %q", c.record.Value, reason)
		}
	}
}
