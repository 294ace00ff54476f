package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func publishedSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("../docs/subscription.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSchemaHasTheValidatorsFieldsAndDefaults(t *testing.T) {
	properties := publishedSchema(t).Properties
	if got, want := slices.Sorted(maps.Keys(properties)), slices.Sorted(slices.Values(recordFields)); !slices.Equal(got, want) {
		t.Fatalf("the schema has %v, the validator %v", got, want)
	}
	defaults := mustParse(t, []byte("{"+minimalFields+"}"))
	want, _ := json.Marshal(defaults)
	for name, property := range properties {
		if property.Default == nil {
			continue
		}
		value, _ := json.Marshal(*property.Default)
		if got, _ := json.Marshal(mustParse(t, recordWith(fmt.Sprintf("%q:%s", name, value)))); !bytes.Equal(got, want) {
			t.Errorf("%s is not the default of %s", value, name)
		}
	}
}

func repeated(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

// probeValues lie on both sides of every limit. "" stands for an absent field.
func probeValues() []string {
	values := strings.Fields(`null true false -1 0 1 1.0 1.5 2 64 65 299 300 1000 1e3 1001 1023 1024 60000 60001 16777216 16777217
		31536000 31536001 "" "x" "orders" "webhook" "sse" "hold" "dead_letter" "now" "earliest" "Now"
		"cloudevents/v1.0" "cloudevents/v1.0-strict" "cloudevents/v1.0-binary" "cloudevents/v2"
		"2026-01-31T12:00:00Z" "2026-01-31T12:00:00.5+01:00" "2026-02-30T12:00:00Z" "2026-01-31" "2026-01-31t12:00:00z"
		"0123456789abcde" "0123456789abcdef" "ééééééééééééééé" "whsec_MDEyMzQ1Njc4OQ==" "whsec_MDEyMzQ1Njc4OQ" "whsec_MDEyMzQ1Njc4OQ="
		"whsec_MDEyMzQ1Njc4O" "whsec_MDEyMzQ1Njc4-_8=" "whsec_MDEyMzQ1\nNjc4"
		"https://example.com" "HTTP://[::1]:80/a?b=@#c" "https://a@example.com" "https://:80/" "https://" "ftp://example.com" "https://a/\u0020"
		[] [1] [null] ["*"] ["a.b.*","A_b-c:d/e"] ["a*"] ["*.a"] ["a..b"] [".*"] ["a."] [""] ["a\u0020b"] ["a\u00a0b"] ["a.*.*"]
		{} {"a":"b"} {"a":1} {"a":null} {"a":"\t"} {"a":"é"} {"a:":"b"} {"":"b"} {"Tee":"b"} {"Cee-x":"b"}
		{"id":"a","to":"now"} {"id":"","to":"now"} {"id":"a","to":"then"} {"id":"a","to":null} {"id":"a"} {"id":"a","to":"now","x":1}
		{"match":"all"} {"conditions":[{"path":"a","op":"exists"}]} {"match":"none","conditions":[{"path":"a","op":"exists"}]}`)
	values = append(values, "")
	for _, name := range slices.Concat(connectionHeaders, reservedHeaderPrefixes) {
		values = append(values, fmt.Sprintf(`{%q:"b"}`, strings.ToUpper(name)), fmt.Sprintf(`{"%sx":"b"}`, name))
	}
	for _, count := range []int{0, 10, 11, 20, 21, 50, 51} {
		values = append(values, "["+repeated(count, `"t%d"`)+"]", "{"+repeated(count, `"k%d":"v"`)+"}",
			`{"match":"any","conditions":[`+repeated(count, `{"path":"p%d","op":"exists"}`)+"]}")
	}
	return values
}

func probeFilters() (filters []string) {
	conditions := []string{`{"op":"exists"}`, `{"path":"a"}`, `{"path":"a","op":"exists","x":1}`, `1`}
	for _, op := range strings.Fields("eq ne in nin prefix exists gt lt regex EQ") {
		conditions = append(conditions, fmt.Sprintf(`{"path":"a","op":%q}`, op))
		for _, value := range strings.Fields(`null true false 1.5 "a" "" [] ["a",1,null,true] [[]] [{}] {}`) {
			conditions = append(conditions, fmt.Sprintf(`{"path":"a","op":%q,"value":%s}`, op, value))
		}
	}
	for _, path := range []string{"", ".", "a.", "a.0", "1.2.3.4.5.6.7.8", "1.2.3.4.5.6.7.8.9", "__proto__", "a.constructor.b", "a.prototypes"} {
		conditions = append(conditions, fmt.Sprintf(`{"path":%q,"op":"exists"}`, path))
	}
	for _, condition := range conditions {
		filters = append(filters, `{"match":"all","conditions":[`+condition+`]}`)
	}
	return filters
}

func TestSchemaAndValidatorAgreeOnEveryFieldWithEveryProbe(t *testing.T) {
	schema := publishedSchema(t)
	verdicts := map[bool]int{}
	compare := func(base []byte, field, value string) {
		var record map[string]json.RawMessage
		if err := json.Unmarshal(base, &record); err != nil {
			t.Fatal(err)
		}
		if record[field] = json.RawMessage(value); value == "" {
			delete(record, field)
		}
		text, err := json.Marshal(record)
		if err != nil {
			t.Fatal(err)
		}
		key := "orders"
		if field == "subscription_id" && strings.HasPrefix(value, `"`) {
			_ = json.Unmarshal([]byte(value), &key)
		}
		document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		_, ours := ParseSubscription(key, text)
		if theirs := schema.Validate(document); (ours == nil) != (theirs == nil) {
			t.Errorf("%s: %.80s\nvalidator: %v\nschema: %v", field, value, ours, theirs)
		}
		verdicts[ours == nil]++
	}
	binary := recordWith(`"delivery_format":"cloudevents/v1.0-binary"`)
	batched := recordWith(`"max_batch_size":2`)
	for _, value := range probeValues() {
		for _, field := range append(slices.Clone(recordFields), "unknown") {
			compare(batched, field, value)
		}
		compare(binary, "max_batch_size", value)
	}
	for _, value := range probeFilters() {
		compare(sampleRecord(t), "filter", value)
	}
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Errorf("the probes are one-sided: %v", verdicts)
	}
}
