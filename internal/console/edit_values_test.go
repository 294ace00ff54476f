package console

import (
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// fieldNamesOf names a struct's fields as a formField does.
func fieldNamesOf(t reflect.Type, prefix string) (names []string) {
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case f.Anonymous || !f.IsExported():
		case inner.Kind() == reflect.Struct && inner != reflect.TypeFor[filter.Filter]():
			names = append(names, fieldNamesOf(inner, prefix+name+".")...)
		default:
			names = append(names, prefix+name)
		}
	}
	return names
}

func TestEveryFieldHasAControl(t *testing.T) {
	for _, c := range []struct {
		sections []formSection
		fields   []string
		// notTyped are set by manage, which refuses them from a caller, or makes them up.
		notTyped []string
	}{
		{subscriptionSections, fieldNamesOf(reflect.TypeFor[state.Subscription](), ""), []string{"subscription_id", "owner", "sealed", "seek.id"}},
		{keySections, append(fieldNamesOf(reflect.TypeFor[manage.KeyFields](), ""), "expires_in"), nil},
	} {
		have := c.notTyped
		for _, section := range c.sections {
			for _, f := range section.Fields {
				have = append(have, f.Name)
			}
		}
		if have, want := slices.Sorted(slices.Values(have)), slices.Sorted(slices.Values(c.fields)); !slices.Equal(have, want) {
			t.Errorf("add the new field to the form's sections:\nthe form has %v\nthe fields are %v", have, want)
		}
	}
}

func parsedSubscription(t *testing.T, record []byte) *state.Subscription {
	t.Helper()
	s, err := state.ParseSubscription("s", record)
	if err != nil {
		t.Fatalf("%s: %v", record, err)
	}
	return s
}

func TestTheFormsDefaultsAreTheRecords(t *testing.T) {
	s := parsedSubscription(t, []byte(`{"event_types":["*"],"delivery_url":"https://a.example","delivery_secret":"0123456789abcdef"}`))
	got := formChanges(subscriptionSections, defaultValues(subscriptionSections), valuesOf(manage.View{Subscription: s}), &formFaults{})
	if want := `{"delivery_url":"https://a.example","event_types":["*"],"webhook_id":"event_id"}`; string(encodeJSON(got)) != want {
		t.Errorf("a subscription of defaults differs from the empty form by %s, want %s", encodeJSON(got), want)
	}
}

func TestASubscriptionComesBackFromItsForm(t *testing.T) {
	want := parsedSubscription(t, []byte(`{"event_types":["a.*","b"],"source_did":"did:web:a","tier":"gold","feed":"notices","all_owners":true,
		"filter":{"match":"any","conditions":[{"path":"data.id","op":"eq","value":18446744073709551615},{"match":"all","conditions":[
			{"path":"data.n","op":"in","value":["42","a"]},{"path":"data.m","op":"nin","value":[42,"a, b",null]},{"path":"x","op":"exists"}]}]},
		"scope":{"match":"all","conditions":[{"path":"data.t","op":"eq","value":" a\nb"}]},
		"template":{"z":"<{{data.id}}>&","a":1.50,"n":null},"delivery_url":"https://a.example/?a&b","delivery_secret":"0123456789abcdef",
		"webhook_id":"unique","timeout_ms":500,"max_requests_per_second":0.5,"split_on":[400,413],"max_batch_size":9,"max_batch_wait_ms":0,
		"max_batch_bytes":2048,"max_in_flight_per_partition":2,"paused":true,"start_from":"earliest","on_exhausted":"dead_letter",
		"verify_intent":false,"metadata":{"a":"\n two\nlines ","b":""},
		"oauth2":{"token_url":"https://b.example","client_id":"me","client_secret":"hidden","scopes":["r","w"],"audience":"us"}}`))
	form := valuesOf(manage.View{Subscription: want})
	if text := form.Encode(); strings.Contains(text, "hidden") || strings.Contains(text, want.DeliverySecret) {
		t.Errorf("the form has a secret: %s", text)
	}
	form.Set("delivery_secret", want.DeliverySecret)
	form.Set("oauth2.client_secret", "hidden")
	var faults formFaults
	body := encodeJSON(formChanges(subscriptionSections, defaultValues(subscriptionSections), form, &faults))
	if got := parsedSubscription(t, body); !reflect.DeepEqual(got, want) || len(faults.List) > 0 {
		t.Errorf("got %s with the faults %v\nwant %s", encodeJSON(got), faults.List, encodeJSON(want))
	}
}

func TestAnEditPatchesOnlyWhatChanged(t *testing.T) {
	view := manage.View{HeaderNames: []string{"X-A", "X-B"}, Subscription: &state.Subscription{
		Selection:   filter.Selection{EventTypes: []string{"a", "b"}, Filter: &filter.Filter{Match: "all", Conditions: []filter.Condition{{Path: "id", Op: "exists"}}}},
		DeliveryURL: "https://a.example", LeaseSeconds: 600, Seek: &state.Seek{ID: "1", To: state.Earliest}, Metadata: map[string]string{"k": "a\nb"},
		OAuth2: &state.OAuth2{TokenURL: "https://b.example", ClientID: "me"}, TLS: &state.TLS{CA: "one\ntwo\n"},
	}}
	for _, c := range []struct{ typed, button, want string }{
		{"event_types=a%0D%0Ab%0D%0A&tls.ca=one%0D%0Atwo&metadata.0.value=a%0D%0Ab", "add:filter", `{}`},
		{"paused=on&timeout_ms=500", "", `{"paused":true,"timeout_ms":500}`},
		{"oauth2.client_id=you", "", `{"oauth2":{"client_id":"you"}}`},
		{"oauth2.remove=on&tls.ca=", "", `{"oauth2":null,"tls":null}`},
		{"headers.1.value=new&headers.2.name=X-C&headers.2.value=c", "", `{"headers":{"X-B":"new","X-C":"c"}}`},
		{"", "remove:headers.0", `{"headers":{"X-A":null}}`},
		{"metadata.0.name=l", "", `{"metadata":{"k":null,"l":"a\nb"}}`},
		{"", "remove:filter.0", `{"filter":null}`},
		{"lease_seconds=600&seek.to=earliest", "", `{"lease_seconds":600,"seek":{"to":"earliest"}}`},
		{"previous_delivery_secret.remove=on", "", `{"previous_delivery_secret":null}`},
	} {
		after, faults := valuesOf(view), &formFaults{}
		typed, _ := url.ParseQuery(c.typed)
		for name, values := range typed {
			after[name] = values
		}
		changeRows(after, c.button)
		if got := encodeJSON(formChanges(subscriptionSections, valuesOf(view), after, faults)); string(got) != c.want || len(faults.List) > 0 {
			t.Errorf("%s %s gives %s with the faults %v, want %s", c.typed, c.button, got, faults.List, c.want)
		}
	}
}

func TestAValueHasTheTypeThatWasChosen(t *testing.T) {
	for _, c := range []struct{ op, kind, text, want string }{
		{"eq", valueText, "42", `"42"`},
		{"eq", valueNumber, " 9007199254740993", `9007199254740993`},
		{"eq", valueBoolean, "true", `true`},
		{"eq", valueJSON, "null", `null`},
		{"in", valueNumber, "1, 2.50,", `[1,2.50]`},
		{"nin", valueText, "1, b c", `["1","b c"]`},
		{"eq", valueNumber, "1,000", ``},
		{"eq", valueNumber, `"1"`, ``},
		{"eq", valueBoolean, "yes", ``},
		{"eq", valueJSON, `1}, {"a": 2`, ``},
	} {
		if got, err := parseOperand(c.op, c.kind, c.text); string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s %s %q gives %s and %v, want %s", c.op, c.kind, c.text, got, err, c.want)
		}
	}
}

func TestEveryOperandComesBackFromItsSpelling(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 8))
	scalars := []string{`""`, `"42"`, `42`, `-1.0e3`, `true`, `"true"`, `null`, `"a, b"`, `" a"`, `"a\n"`, `"\u00e9"`, `"é<"`, `"\ud83d"`, `18446744073709551615`}
	for range 2000 {
		op, value := "eq", scalars[random.IntN(len(scalars))]
		if random.IntN(2) == 0 {
			items := make([]string, random.IntN(4))
			for i := range items {
				items[i] = scalars[random.IntN(len(scalars))]
			}
			op, value = "in", "["+strings.Join(items, ",")+"]"
		}
		kind, text := spellOperand(op, json.RawMessage(value))
		if got, err := parseOperand(op, kind, text); string(got) != value || strings.Contains(text, "\n") {
			t.Fatalf("%s %s is spelt as %s %q, which gives %s and %v", op, value, kind, text, got, err)
		}
	}
}

func TestAFaultFindsItsRowPastEmptyOnes(t *testing.T) {
	form, _ := url.ParseQuery("filter.0.path=&filter.3.match=any&filter.3.0.path=&filter.3.2.path=a&filter.4.path=b")
	var faults formFaults
	formChanges(subscriptionSections, nil, form, &faults)
	for pointer, want := range map[string]string{
		"/filter/conditions/0/conditions/0/value/1": "filter.3.2.value", "/filter/conditions/1/op": "filter.4.path",
		"/filter/conditions": "filter", "/event_types/3": "event_types", "/oauth2/client_secret": "oauth2.client_secret", "/owner": "", "": "",
	} {
		if got := faults.controlOf(pointer); got != want {
			t.Errorf("%s is at %q, want %q", pointer, got, want)
		}
	}
}

func TestSinceIsATimeInUTCOrHowLongAgo(t *testing.T) {
	noon := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for _, text := range []string{"2026-01-31 12:00", "2026-01-31T12:00", utc(noon), "2026-01-31T13:00:00+01:00", "90m"} {
		if got, ok := parseSince(text, noon.Add(90*time.Minute)); !ok || !got.Equal(noon) {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func FuzzAnyFormGivesJSON(f *testing.F) {
	f.Add("filter.0.match=any&filter.0.0.path=a&filter.0.0.op=in&filter.0.0.type=number&filter.0.0.value=1,2&template={}&headers.0.name=a", "group:filter")
	f.Fuzz(func(t *testing.T, query, button string) {
		values, _ := url.ParseQuery(query)
		form := typedForm{sections: subscriptionSections, before: defaultValues(subscriptionSections), values: values}
		form.change(button)
		form.Sections()
		if body := encodeJSON(form.changes()); !json.Valid(body) {
			t.Errorf("the form gives %q", body)
		}
		if jsonscan.Valid([]byte(button)) {
			catalogueOf([]manage.EventType{{Sample: []byte(button)}}, nil)
		}
	})
}
