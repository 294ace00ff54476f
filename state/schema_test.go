package state

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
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
		31536000 31536001 99 100 120000 120001 0.001 -0 0.0 "events" "notices" "event_id" "unique"
		[399] [400,599,4e2] [600] [413.5] ["413"] {"authorization":"b"} {"Authorizations":"b"} "" "x" "orders" "webhook" "sse" "hold" "dead_letter" "now" "earliest" "Now"
		"cloudevents/v1.0" "cloudevents/v1.0-strict" "cloudevents/v1.0-binary" "cloudevents/v2"
		"2026-01-31T12:00:00Z" "2026-01-31T12:00:00.5+01:00" "2026-02-30T12:00:00Z" "2026-01-31" "2026-01-31t12:00:00z"
		"0123456789abcde" "0123456789abcdef" "ééééééééééééééé" "whsec_MDEyMzQ1Njc4OQ==" "whsec_MDEyMzQ1Njc4OQ" "whsec_MDEyMzQ1Njc4OQ="
		"whsec_MDEyMzQ1Njc4O" "whsec_MDEyMzQ1Njc4-_8=" "whsec_MDEyMzQ1\nNjc4"
		"https://example.com" "HTTP://[::1]:80/a?b=@#c" "https://a@example.com" "https://:80/" "https://" "ftp://example.com" "https://a/\u0020"
		[] [1] [null] ["*"] ["a.b.*","A_b-c:d/e"] ["a*"] ["*.a"] ["a..b"] [".*"] ["a."] [""] ["a\u0020b"] ["a\u00a0b"] ["a.*.*"]
		["data.a"] ["data"] ["data."] ["data.a.*.b","data.*"] ["data.0"] ["data.a.10.b"] ["data.01"] ["datum.a"] ["data..a"]
		["data.b.c.d.e.f.g.h"] ["data.b.c.d.e.f.g.h.i"] ["data.a",null] "{{data.a}}" {"text":"{{id}}!"} 1048576
		{} {"a":"b"} {"a":1} {"a":null} {"a":"\t"} {"a":"é"} {"a:":"b"} {"":"b"} {"Tee":"b"} {"Cee-x":"b"}
		{"id":"a","to":"now"} {"id":"","to":"now"} {"id":"a","to":"then"} {"id":"a","to":null} {"id":"a"} {"id":"a","to":"now","x":1}
		{"match":"all"} {"conditions":[{"path":"a","op":"exists"}]} {"match":"none","conditions":[{"path":"a","op":"exists"}]}`)
	values = append(values, "")
	for _, name := range slices.Concat(connectionHeaders, reservedHeaderPrefixes) {
		values = append(values, fmt.Sprintf(`{%q:"b"}`, strings.ToUpper(name)), fmt.Sprintf(`{"%sx":"b"}`, name))
	}
	for _, count := range []int{0, 10, 11, 20, 21, 50, 51} {
		values = append(values, "["+repeated(count, `"t%d"`)+"]", "["+repeated(count, "4%02d")+"]",
			"{"+repeated(count, `"k%d":"v"`)+"}", `{"match":"any","conditions":[`+repeated(count, `{"path":"p%d","op":"exists"}`)+"]}")
	}
	return append(values, "["+repeated(32, `"data.f%d"`)+"]", "["+repeated(33, `"data.f%d"`)+"]")
}

func probeFilters() (filters []string) {
	conditions := []string{`{"op":"exists"}`, `{"path":"a"}`, `{"path":"a","op":"exists","x":1}`, `1`}
	for _, op := range strings.Fields("eq ne in nin prefix suffix contains exists gt gte lt lte regex EQ") {
		conditions = append(conditions, fmt.Sprintf(`{"path":"a","op":%q}`, op))
		for _, value := range strings.Fields(`null true false 1.5 "a" "" [] ["a",1,null,true] [[]] [{}] {}`) {
			conditions = append(conditions, fmt.Sprintf(`{"path":"a","op":%q,"value":%s}`, op, value))
		}
	}
	for _, path := range []string{"", ".", "a.", "a.0", "a.*.*", "*", "1.2.3.4.5.6.7.8", "1.2.3.4.5.6.7.8.9", "__proto__", "a.constructor.b", "a.prototypes"} {
		conditions = append(conditions, fmt.Sprintf(`{"path":%q,"op":"exists"}`, path))
	}
	const exists = `{"path":"a","op":"exists"}`
	conditions = append(conditions, `{}`, `{"match":"any"}`, `{"conditions":[`+exists+`]}`, `{"match":"none","conditions":[`+exists+`]}`,
		`{"match":"any","conditions":null}`, `{"match":"any","conditions":[`+exists+`],"x":1}`,
		`{"path":"a","op":"exists","match":"any"}`, `{"path":"a","op":"exists","conditions":[]}`,
		`{"path":"a","op":"exists","match":null}`, `{"path":"a","op":"exists","match":""}`, `{"path":"a","op":"exists","conditions":null}`)
	for _, beside := range []string{`"path":"a"`, `"path":""`, `"op":"eq"`, `"op":null`, `"value":null`} {
		conditions = append(conditions, `{"match":"any","conditions":[`+exists+`],`+beside+`}`)
	}
	for _, count := range []int{0, 1, 20, 21} {
		conditions = append(conditions, `{"match":"any","conditions":[`+repeated(count, `{"path":"p%d","op":"exists"}`)+"]}")
	}
	for _, condition := range conditions {
		filters = append(filters, `{"match":"all","conditions":[`+condition+`]}`,
			`{"match":"all","conditions":[{"match":"any","conditions":[`+condition+`]}]}`)
	}
	return filters
}

const (
	probeOAuth2      = `{"token_url":"https://example.com/token","client_id":"a","client_secret":"b"}`
	probePlainOAuth2 = `{"token_url":"HTTP://example.com/token","client_id":"a","client_secret":"b"}`
)

// withField returns an object with one field set or, if the value is "", left out.
func withField(t *testing.T, object []byte, field, value string) []byte {
	t.Helper()
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		t.Fatal(err)
	}
	if fields[field] = json.RawMessage(value); value == "" {
		delete(fields, field)
	}
	text, err := json.Marshal(fields)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// probePEM returns a certificate and its key as JSON strings.
func probePEM(t *testing.T) (cert, key string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	certDER, certErr := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%q", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		fmt.Sprintf("%q", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

// probeTLS has each field absent, null, right and wrong, in every combination.
func probeTLS(t *testing.T) (values []string) {
	cert, key := probePEM(t)
	certificates := []string{"", "null", cert, key, cert[:len(cert)-1] + key[1:], `"ca.pem"`, `""`, "1"}
	keys := []string{"", "null", key, cert, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"), `"key.pem"`, `""`, "1"}
	for _, ca := range certificates {
		for _, cert := range certificates {
			for _, key := range keys {
				values = append(values, string(withField(t, withField(t, withField(t, []byte("{}"), "ca", ca), "cert", cert), "key", key)))
			}
		}
	}
	return append(values, `{"ca":`+cert+`,"x":1}`)
}

func TestSchemaAndValidatorAgreeOnEveryFieldWithEveryProbe(t *testing.T) {
	schema := publishedSchema(t)
	verdicts := map[bool]int{}
	compare := func(base []byte, field, value string) {
		text := withField(t, base, field, value)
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
	saved := []byte(`{"event_types":["*"],"delivery_method":"sse"}`)
	for _, value := range probeValues() {
		for _, field := range append(slices.Clone(recordFields), "unknown") {
			compare(batched, field, value)
			compare(saved, field, value)
		}
		compare(binary, "max_batch_size", value)
		for _, field := range append(slices.Clone(oauth2Fields), "unknown") {
			compare(batched, "oauth2", string(withField(t, []byte(probeOAuth2), field, value)))
		}
	}
	for _, value := range probeTLS(t) {
		compare(batched, "tls", value)
	}
	// These fields are valid alone, and some are not together.
	cert, _ := probePEM(t)
	settings := map[string][]string{
		"sealed": {`"x"`}, "delivery_url": {`"https://a"`, `"HTTP://a"`}, "delivery_secret": {`"0123456789abcdef"`},
		"previous_delivery_secret": {`"0123456789abcdef"`}, "headers": {`{}`, `{"a":"b"}`, `{"authoriZation":"b"}`},
		"oauth2": {probeOAuth2, probePlainOAuth2}, "tls": {`{"ca":` + cert + `}`},
		"feed": {`"events"`, `"notices"`}, "all_owners": {"true", "false"},
		"delivery_method": {`"sse"`}, "fields": {`["data.a"]`}, "template": {`"{{id}}"`, "false"},
		"delivery_format": {`"cloudevents/v1.0"`, `"cloudevents/v1.0-strict"`},
	}
	plain := withField(t, batched, "delivery_url", `"http://a"`)
	for _, base := range [][]byte{batched, plain, saved, []byte(`{"event_types":["*"],"sealed":"x"}`)} {
		for first, firstValues := range settings {
			for second, secondValues := range settings {
				for _, firstValue := range firstValues {
					for _, secondValue := range append(secondValues, "null", "") {
						compare(withField(t, base, first, firstValue), second, secondValue)
					}
				}
			}
		}
	}
	for _, value := range probeFilters() {
		compare(sampleRecord(t), "filter", value)
		compare(sampleRecord(t), "scope", value)
	}
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Errorf("the probes are one-sided: %v", verdicts)
	}
}
