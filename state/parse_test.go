package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/eep-stream/eep-stream/filter"
)

const minimalFields = `"event_types":["a.*"],"delivery_url":"https://example.com/hook","delivery_secret":"0123456789abcdef"`

// recordWith returns a minimal record in which fields come first, so that their problems are found first.
func recordWith(fields string) []byte { return []byte("{" + fields + "," + minimalFields + "}") }

func sampleRecord(t testing.TB) []byte {
	t.Helper()
	sample, err := os.ReadFile("testdata/subscription-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

func mustParse(t *testing.T, value []byte) *Subscription {
	t.Helper()
	s, err := ParseSubscription("orders", value)
	if err != nil {
		t.Fatalf("%s: %v", value, err)
	}
	return s
}

func TestStoredSamplesAreReadAsEncodingJSONReadsThem(t *testing.T) {
	paths, _ := filepath.Glob("testdata/subscription-*.json")
	set := map[string]bool{"Sealed": true} // package seal has that sample
	for _, path := range paths {
		var want Subscription
		sample, err := os.ReadFile(path)
		if err := errors.Join(err, json.Unmarshal(sample, &want)); err != nil {
			t.Fatal(err)
		}
		if got := mustParse(t, sample); !reflect.DeepEqual(got, &want) {
			t.Errorf("%s gives %+v\nwant %+v", path, got, want)
		}
		for field, value := range reflect.ValueOf(want).Fields() {
			set[field.Name] = set[field.Name] || !value.IsZero()
		}
	}
	for field := range reflect.TypeFor[Subscription]().Fields() {
		if !set[field.Name] {
			t.Errorf("no sample sets %s", field.Name)
		}
	}
}

func TestDefaultsApplyToAbsentAndNullFields(t *testing.T) {
	want := &Subscription{
		ID: "orders", Selection: filter.Selection{EventTypes: []string{"a.*"}},
		DeliveryURL: "https://example.com/hook", DeliverySecret: "0123456789abcdef",
		DeliveryMethod: "webhook", DeliveryFormat: "cloudevents/v1.0", MaxBatchSize: 1, MaxBatchWaitMS: new(1000),
		MaxBatchBytes: 1 << 20, MaxInFlightPerPartition: 1, StartFrom: "now", OnExhausted: "hold", VerifyIntent: new(true),
	}
	nulls := strings.Join(recordFields[3:], `":null,"`)
	for _, value := range []string{
		"{" + minimalFields + "}",
		string(recordWith(`"` + nulls + `":null`)),
		"\uFEFF\r\n{\r\n\t" + strings.ReplaceAll(minimalFields, ",", " ,\r\n\t") + "\r\n}\r\n",
	} {
		if got := mustParse(t, []byte(value)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", value, got)
		}
	}
}

func TestWholeNumbersInAnySpelling(t *testing.T) {
	for _, number := range []string{"100", "100.0", "1e2", "0.1E+3", "10000e-2"} {
		if got := mustParse(t, recordWith(`"max_batch_size":`+number)).MaxBatchSize; got != 100 {
			t.Errorf("%s is read as %d", number, got)
		}
	}
}

func TestProblemsPointAtTheFieldAndKeepSecrets(t *testing.T) {
	condition := func(c string) string {
		return `"filter":{"match":"all","conditions":[{"path":"a","op":"exists"},` + c + `]}`
	}
	for _, c := range []struct{ fields, pointer, detail string }{
		{`"filters":{}`, "/filters", `did you mean "filter"?`},
		{`"filters":null`, "/filters", "unknown field"},
		{`"Paused":true`, "/Paused", `did you mean "paused"?`},
		{`"a/b~\u001b":1`, "/a~1b~0\uFFFD", "use event_types, "},
		{`"` + strings.Repeat("x", 9999) + `":1`, "/" + strings.Repeat("x", 64) + "…", "unknown field"},
		{`"paused":null,"p\u0061used":true`, "/paused", "repeated"},
		{`"paused":"true"`, "/paused", "must be true or false, not a string"},
		{`"event_types":["a",1]`, "/event_types/1", "must be a string"},
		{`"source_did":""`, "/source_did", "must not be empty"},
		{`"subscription_id":"other"`, "/subscription_id", "must equal"},
		{`"filter":{}`, "/filter/match", "all"},
		{`"filter":{"match":"all","condition":[]}`, "/filter/condition", `"conditions"`},
		{condition(`{"path":"a","op":"regex","value":"^(a+)+$"}`), "/filter/conditions/1/op", `unknown operator "regex"`},
		{condition(`{"path":"a","op":"eq","value":1,"value":2}`), "/filter/conditions/1/value", "repeated"},
		{condition(`{"path":"a","op":"eq"}`), "/filter/conditions/1/value", "eq takes"},
		{condition(`{"path":"a.__proto__","op":"exists"}`), "/filter/conditions/1/path", "__proto__"},
		{condition(`null`), "/filter/conditions/1", "must be an object"},
		{`"max_batch_size":0`, "/max_batch_size", "1 to 1000"},
		{`"max_batch_size":1.5`, "/max_batch_size", "whole"},
		{`"max_batch_size":100.00000000000000000001`, "/max_batch_size", "whole"},
		{`"max_batch_wait_ms":1e-999999999`, "/max_batch_wait_ms", "whole"},
		{`"max_batch_bytes":1e999999999`, "/max_batch_bytes", "whole"},
		{`"max_batch_size":2,"delivery_format":"cloudevents/v1.0-binary"`, "/max_batch_size", "binary"},
		{`"delivery_method":"websocket"`, "/delivery_method", "use webhook or sse"},
		{`"fields":"data.a"`, "/fields", "must be an array"},
		{`"fields":["data.a",1]`, "/fields/1", "must be a string"},
		{`"fields":["data.a"],"template":1`, "/template", `"fields"`},
		{`"template":1,"delivery_format":"cloudevents/v1.0-strict"`, "/delivery_format", "template"},
		{`"start_from":"yesterday"`, "/start_from", "RFC 3339"},
		{`"seek":{"to":"now"}`, "/seek/id", "required"},
		{`"seek":{"id":"a"}`, "/seek/to", "required"},
		{`"metadata":{"a":"1","a":"2"}`, "/metadata/a", "repeated"},
		{`"delivery_secret":"HIDDEN"`, "/delivery_secret", "16"},
		{`"delivery_secret":["HIDDEN"]`, "/delivery_secret", "not an array"},
		{`"delivery_secret":HIDDEN`, "", "line 1, column 20"},
		{`"previous_delivery_secret":"whsec_HIDDEN-not-base64"`, "/previous_delivery_secret", "base64"},
		{`"delivery_url":"https://me:HIDDEN@example.com/"`, "/delivery_url", "credentials"},
		{`"delivery_url":"https://example.com/HIDDEN%zz"`, "/delivery_url", "must be a URL"},
		{`"delivery_url":"https://example.com/?HIDDEN x"`, "/delivery_url", "space"},
		{`"delivery_url":"https://example.com:70000/HIDDEN"`, "/delivery_url", "port"},
		{`"headers":{"X-Key":"HIDDEN\r\nHost: x"}`, "/headers/X-Key", "control"},
		{`"headers":{"Authorization: HIDDEN":""}`, "/headers", "no header name"},
		{`"headers":{"WEBHOOK-ID":"HIDDEN"}`, "/headers/WEBHOOK-ID", "reserved"},
		{`"headers":{"X-Key":"HIDDEN","x-key":"HIDDEN"}`, "/headers/x-key", "repeated"},
		{`"gate_proofs":` + strings.Repeat("[", 100_000), "", "nested more than 256"},
		{`"owner":"` + strings.Repeat("x", MaxSubscriptionBytes) + `"`, "", "at most 262144"},
		{"\"owner\":\"\xff\"", "", "UTF-8"},
	} {
		_, err := ParseSubscription("orders", recordWith(c.fields))
		problem, ok := errors.AsType[*Problem](err)
		if !ok || problem.Status != 400 || problem.Pointer != c.pointer || !strings.Contains(problem.Detail, c.detail) ||
			strings.Contains(err.Error(), "HIDDEN") || len(err.Error()) > 700 {
			t.Errorf("%.80s: got %.900v, want %s: …%s…", c.fields, err, c.pointer, c.detail)
		}
	}
}

func TestKeyMustBeAnID(t *testing.T) {
	for key, valid := range map[string]bool{
		"A-z_0.9:x": true, strings.Repeat("a", 128): true,
		"": false, "a b": false, "a/b": false, "é": false, strings.Repeat("a", 129): false,
	} {
		if _, err := ParseSubscription(key, recordWith(`"tier":null`)); (err == nil) != valid {
			t.Errorf("%q: %v", key, err)
		}
	}
}

func TestParseSelectionNeedsOnlyTheSelectingFields(t *testing.T) {
	for value, valid := range map[string]bool{
		`{"event_types":["a"]}`: true, string(sampleRecord(t)): true,
		`{"event_types":["a"],"filters":{}}`: false, `{"event_types":["a*"]}`: false, `{}`: false, `[]`: false, ``: false,
	} {
		if selection, err := ParseSelection([]byte(value)); (err == nil) != valid || valid && len(selection.EventTypes) != 1 {
			t.Errorf("%s: %+v, %v", value, selection, err)
		}
	}
}

func TestNewSecretIsRandomAndAccepted(t *testing.T) {
	secret := NewSecret()
	mustParse(t, recordWith(fmt.Sprintf(`"previous_delivery_secret":%q`, secret)))
	if len(secret) != len("whsec_")+44 || secret == NewSecret() {
		t.Errorf("got %q", secret)
	}
}

func FuzzParseSubscription(f *testing.F) {
	f.Add(sampleRecord(f))
	f.Add(recordWith(`"max_batch_size":1e2,"headers":{}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		s, err := ParseSubscription("orders", value)
		if err != nil {
			if _, ok := errors.AsType[*Problem](err); !ok || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the error is %q", err)
			}
			return
		}
		first, err := json.Marshal(s)
		if err != nil {
			t.Fatal(err)
		}
		if second, _ := json.Marshal(mustParse(t, first)); string(first) != string(second) {
			t.Fatalf("%s became %s", first, second)
		}
	})
}

func BenchmarkParseSubscription(b *testing.B) {
	value := recordWith(`"max_batch_size":100,"filter":{"match":"all","conditions":[` +
		`{"path":"data.status","op":"in","value":["published","archived"]},{"path":"data.tenant","op":"eq","value":"t42"}]}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := ParseSubscription("orders", value); err != nil {
			b.Fatal(err)
		}
	}
}
