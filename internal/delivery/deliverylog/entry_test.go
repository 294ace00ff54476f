package deliverylog

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

func recordOf(t *testing.T, ep *outbound.Endpoint, r outbound.Result) Attempt {
	t.Helper()
	value := newEntry(outbound.Batch{Endpoint: ep, Events: []outbound.Event{{ID: []byte("e1")}}}).complete(1, false, r)
	var a Attempt
	if err := json.Unmarshal(value, &a); err != nil {
		t.Fatalf("%s: %v", value, err)
	}
	return a
}

func TestEveryRecordHasItsGrant(t *testing.T) {
	for _, want := range []outbound.Grant{{}, {Tier: "pro"}, {Source: `did:"a"`, Scope: "abc"}, {Source: "a", Tier: "b", Scope: "c"}} {
		got := recordOf(t, &outbound.Endpoint{Grant: want}, outbound.Result{StatusCode: 200}).Grant
		if got == nil || *got != want {
			t.Errorf("grant %+v, want %+v", got, want)
		}
	}
}

func TestRecordsOfTheFirstReleaseHaveNoGrant(t *testing.T) {
	sample, err := os.ReadFile("testdata/attempts-v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(sample) {
		var a Attempt
		if err := json.Unmarshal(line, &a); err != nil || a.Grant != nil || a.SubscriptionID != "orders" {
			t.Errorf("%s gives %+v, %v", line, a, err)
		}
	}
}

func TestExcerptIsWrittenAsInTheStoredSampleAndShownOnOneLine(t *testing.T) {
	sample, err := os.ReadFile("testdata/attempt-with-excerpt.json")
	if err != nil {
		t.Fatal(err)
	}
	refused := result(422, "")
	refused.Advice, refused.Excerpt = "not logged", "{\"error\":\n\t\"no \x1b[2Jtotal\"}"
	if got := newEntry(batch).complete(1, false, refused); !bytes.Equal(got, bytes.TrimSpace(sample)) {
		t.Errorf("got %s", got)
	}
	a := recordOf(t, batch.Endpoint, refused)
	if a.ResponseExcerpt != refused.Excerpt || a.Result() != `HTTP 422, reply: {"error": "no [2Jtotal"}` {
		t.Errorf("%+v shows as %q", a, a.Result())
	}
}

func TestRecordOfAFullBatchFitsTheTopicWhateverItsIDs(t *testing.T) {
	const producersLimit = 1_000_000
	for _, letter := range []string{"x", "é", `"`, "\x01"} {
		b := outbound.Batch{Endpoint: batch.Endpoint, Events: make([]outbound.Event, 1000)}
		for i := range b.Events {
			b.Events[i].ID = bytes.Repeat([]byte(letter), 2*maxEventID)
		}
		value := newEntry(b).complete(1, false, outbound.Result{StatusCode: 500, Excerpt: string(bytes.Repeat([]byte{1}, 1<<10))})
		if len(value) > producersLimit || !json.Valid(value) {
			t.Errorf("ids of %q give %d bytes, valid: %v", letter, len(value), json.Valid(value))
		}
	}
}
