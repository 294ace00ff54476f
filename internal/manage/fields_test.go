package manage

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

var written = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func record(more string) string {
	return `{"event_types":["a","b"],"delivery_url":"https://example.com/","delivery_secret":"the-private-secret"` + more + `}`
}

func storedAs(value string) stored {
	t := table.New(nil)
	t.ApplyRecords([]event.Record{{Key: []byte("s"), Value: []byte(value), Time: written}}, written)
	e, _ := t.Get("s")
	return stored{e}
}

func fieldsOf(t *testing.T, object string) fields {
	t.Helper()
	f, err := parseFields([]byte(object))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// slowMerge is RFC 7396 on decoded values.
func slowMerge(target, patch any) any {
	changes, isObject := patch.(map[string]any)
	if !isObject {
		return patch
	}
	merged, isObject := target.(map[string]any)
	if !isObject {
		merged = map[string]any{}
	}
	for name, value := range changes {
		if merged[name] = slowMerge(merged[name], value); value == nil {
			delete(merged, name)
		}
	}
	return merged
}

func FuzzMergeAgreesWithItsSlowTwin(f *testing.F) {
	f.Add(`{"a":{"b":"c","d":1},"e":[1]}`, `{"a":{"b":null,"x":{"y":null}},"e":[null]}`)
	f.Add(`{"a":"b"}`, ` { "\u0061" : { "b" : { } } , "c" : null } `)
	f.Add(`{"a":{"b":1,"b":2}}`, `{"a":{"c":true}}`)
	f.Fuzz(func(t *testing.T, target, patch string) {
		fields, targetErr := parseFields([]byte(target))
		changes, patchErr := parseFields([]byte(patch))
		var got, want, decodedPatch any
		if errors.Join(targetErr, patchErr, json.Unmarshal([]byte(target), &want), json.Unmarshal([]byte(patch), &decodedPatch)) != nil ||
			fields.mergeAt(changes, "") != nil {
			return
		}
		if err := json.Unmarshal(fields.encode(), &got); err != nil || !reflect.DeepEqual(got, slowMerge(want, decodedPatch)) {
			t.Fatalf("the result is %s (%v)", fields.encode(), err)
		}
	})
}

func TestAPatchKeepsTheEndOfTheLease(t *testing.T) {
	s := storedAs(record(`,"lease_seconds":3600`))
	for _, c := range []struct {
		after time.Duration
		patch string
		want  int // 0: refused as expired
	}{
		{1000500 * time.Millisecond, `{}`, 2599},
		{-time.Hour, `{}`, 3600}, // a clock that is behind the broker's
		{59 * time.Minute, `{}`, 300},
		{time.Hour, `{"paused":false}`, 0},
		{2 * time.Hour, `{"lease_seconds":900}`, 900},
	} {
		draft, err := s.patch(fieldsOf(t, c.patch), written.Add(c.after))
		if c.want == 0 && !errors.As(err, new(ExpiredError)) || c.want != 0 && (err != nil || draft.subscription.LeaseSeconds != c.want) {
			t.Errorf("%s after %s gives %s, %v; want a lease of %d", c.patch, c.after, draft.value, err, c.want)
		}
	}
	if draft, err := storedAs(record("")).patch(pausePatch(true), written); err != nil || draft.subscription.LeaseSeconds != 0 {
		t.Errorf("without a lease, a pause gives %s, %v", draft.value, err)
	}
}

func TestASeekWithoutAnIdIsANewOne(t *testing.T) {
	s := storedAs(record(`,"seek":{"id":"old","to":"now"}`))
	for patch, keepsID := range map[string]bool{`{"seek":{"to":"earliest"}}`: false, `{"seek":{"id":"old"}}`: true, `{}`: true} {
		changes := fieldsOf(t, patch)
		changes.nameSeek()
		if draft, err := s.patch(changes, written); err != nil || (draft.subscription.Seek.ID == "old") != keepsID {
			t.Errorf("%s gives %s, %v", patch, draft.value, err)
		}
	}
}

func TestAMalformedRecordKeepsItsOwnerAndItsSoundFields(t *testing.T) {
	s := storedAs(record(`,"owner":"acme","paused":"yes"`))
	kept := fields{}
	kept.keep(s.fields(), fieldSecret, fieldPaused, fieldSeek)
	if s.owner() != "acme" || string(kept.encode()) != `{"delivery_secret":"the-private-secret"}` || s.current().Status != state.Rejected {
		t.Errorf("owner %q, kept %s, status %s", s.owner(), kept.encode(), s.current().Status)
	}
}

func TestAViewShowsNothingPrivate(t *testing.T) {
	s := storedAs(record(`,"previous_delivery_secret":"the-older-private-one","headers":{"X-Key":"private"},"gate_proofs":["private"]`))
	s.Status = &statusrecord.Record{Status: state.Status{Status: state.Active}, Tracking: statusrecord.Tracking{Verified: "private"}}
	shown, err := json.Marshal(s.view())
	if err != nil || strings.Contains(string(shown), "private") || !strings.Contains(string(shown), `"header_names":["X-Key"]`) {
		t.Errorf("the view is %s, %v", shown, err)
	}
	if s.Record.Subscription.DeliverySecret == "" {
		t.Error("the view changed the table's record")
	}
}
