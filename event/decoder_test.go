package event_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/event"
)

// record takes a value and then headers, as keys and values in turn. The text "<null>" stands for null.
func record(value string, headers ...string) *event.Record {
	orNull := func(text string) []byte {
		if text == "<null>" {
			return nil
		}
		return []byte(text)
	}
	r := &event.Record{Topic: "orders", Partition: 3, Offset: 41, Value: orNull(value)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, event.Header{Key: headers[i], Value: orNull(headers[i+1])})
	}
	return r
}

// outcome is the envelope, or else the error's code.
func outcome(d *event.Decoder, r *event.Record) string {
	envelope, err := d.Envelope(r)
	if refusal, ok := errors.AsType[*event.Error](err); ok {
		return refusal.Code
	}
	return string(envelope)
}

type decodeCase struct {
	record *event.Record
	want   string
}

func checkCases(t *testing.T, d *event.Decoder, cases map[string]decodeCase) {
	t.Helper()
	for name, c := range cases {
		if got := outcome(d, c.record); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestStructuredRecords(t *testing.T) {
	const envelope = `{ "id":"\u0031", "n":1.0,` + "\n" + `"eep_version":"0.1" }`
	checkCases(t, &event.Decoder{}, map[string]decodeCase{
		"byte for byte":       {record(envelope), envelope},
		"BOM and white space": {record("\xef\xbb\xbf \t" + envelope + "\r\n"), envelope},
		"schema prefix":       {record("\x00\x00\x00\x00\x20" + envelope), envelope},
		"other headers":       {record(envelope, "ce_type", "x", "content-type", "text/plain"), envelope},
		"null ce_id":          {record(envelope, "ce_id", "<null>"), envelope},
		"content type wins":   {record(envelope, "ce_id", "2", "Content-Type", "Application/CloudEvents+json; charset=utf-8"), envelope},
		"null":                {record("<null>"), ""},
		"empty":               {record("", "content-type", "application/cloudevents+json"), ""},
		"white space only":    {record(" \n"), event.CodeNotAnObject},
		"text":                {record("hello"), event.CodeNotAnObject},
		"batch":               {record("["+envelope+"]", "content-type", "application/cloudevents-batch+json"), event.CodeNotAnObject},
		"Avro":                {record("\x00\x00\x00\x00\x01\x02\x06abc"), event.CodeNotAnObject},
	})
}

func TestBinaryAttributes(t *testing.T) {
	checkCases(t, &event.Decoder{}, map[string]decodeCase{
		"any case and dash": {record("<null>", "CE-ID", "1", "Ce_EEP_Version", "0.1", "other", "x"), `{"eep_version":"0.1","id":"1"}`},
		"specversion alone": {record("<null>", "ce_specversion", "1.0"), `{"specversion":"1.0"}`},
		"quoted and null":   {record("<null>", "ce_id", `"a\u00e9\""`, "ce_subject", "<null>"), `{"id":"aé\""}`},
		"only looks quoted": {record("<null>", "ce_id", `"a" or "b"`), `{"id":"\"a\" or \"b\""}`},
		"always strings":    {record("<null>", "ce_id", "7", "ce_a\"\x01", "true\n"), `{"a\"\u0001":"true\n","id":"7"}`},
		"the last counts":   {record("<null>", "ce_id", "1", "ce-id", "2"), `{"id":"2"}`},
		"no data by header": {record("1", "ce_id", "1", "ce_data", "x", "ce_data_base64", "x", "ce_", "x"), `{"id":"1","data":1}`},
		"not UTF-8":         {record("<null>", "ce_id", "\xff"), event.CodeInvalidUTF8},
		"ce_datacontenttype": {
			record("1", "ce_id", "1", "ce_datacontenttype", `"text/plain"`),
			`{"datacontenttype":"text/plain","id":"1","data":"1"}`,
		},
		"content-type first": {
			record("1", "content-type", "a/json", "ce_id", "1", "ce_datacontenttype", "text/plain"),
			`{"datacontenttype":"a/json","id":"1","data":1}`,
		},
	})
}

func TestBinaryData(t *testing.T) {
	var d event.Decoder
	for _, c := range []struct{ contentType, value, want string }{
		{"application/json", ` {"a": 1.0} `, `,"data":{"a": 1.0}}`},
		{"Application/Vnd.X+JSON ; charset=utf-8", `[1]`, `,"data":[1]}`},
		{"text/json", `null`, `,"data":null}`},
		{"application/json", "\x00\x00\x00\x00\x01{}", `,"data":{}}`},
		{"application/json", ``, `}`},
		{"application/json", `{`, event.CodeInvalidJSON},
		{"application/json", `1,"type":"forged"`, event.CodeInvalidJSON},
		{"application/json", "\"\xff\"", event.CodeInvalidUTF8},
		{"application/json", strings.Repeat("[", 300), event.CodeTooDeep},
		{"<null>", `"a"` + "\n", `,"data":"a"}`},
		{"<null>", `1,"a":2`, `,"data_base64":"MSwiYSI6Mg=="}`},
		{"text/plain", "é\t\"", `,"data":"é\u0009\""}`},
		{"text/plain", ``, `,"data":""}`},
		{"text/plain", "<null>", `}`},
		{"text/plain; charset=latin1", "\xe9", `,"data_base64":"6Q=="}`},
		{"application/xml", `<a/>`, `,"data":"<a/>"}`},
		{"image/svg+xml", `<a/>`, `,"data":"<a/>"}`},
		{"application/octet-stream", `{}`, `,"data_base64":"e30="}`},
	} {
		got := outcome(&d, record(c.value, "ce_id", "1", "content-type", c.contentType))
		if _, data, ok := strings.Cut(got, `"id":"1"`); ok {
			got = data
		}
		if got != c.want {
			t.Errorf("%q as %s:\n got %s\nwant %s", c.value, c.contentType, got, c.want)
		}
	}
}

func TestWrap(t *testing.T) {
	keyed := func(key string, r *event.Record) *event.Record {
		r.Key, r.Time = []byte(key), time.Date(2026, 1, 2, 4, 4, 5, 6e6, time.FixedZone("", 3600))
		return r
	}
	const start, at = `"id":"3-41","source":"kafka://orders","specversion":"1.0",`, `"time":"2026-01-02T03:04:05.006Z",`
	checkCases(t, &event.Decoder{Wrap: true}, map[string]decodeCase{
		"JSON":          {keyed("k", record(`{"id":9}`)), `{` + start + `"subject":"k",` + at + `"type":"orders","data":{"id":9}}`},
		"tombstone":     {keyed("k", record("<null>")), `{` + start + `"subject":"k",` + at + `"type":"orders"}`},
		"binary key":    {keyed("\xff", record("hi")), `{` + start + `"subject":"/w==",` + at + `"type":"orders","data_base64":"aGk="}`},
		"no key, time":  {record("hi", "content-type", "text/plain", "ce_type", "x"), `{"datacontenttype":"text/plain",` + start + `"type":"orders","data":"hi"}`},
		"binary mode":   {keyed("k", record("1", "ce_id", "own")), `{"id":"own","data":1}`},
		"said to be CE": {record(`{"id":"own"}`, "content-type", "application/cloudevents+json"), `{"id":"own"}`},
	})
}

func TestAWrappedIDCanNameItsTopic(t *testing.T) {
	if got := outcome(&event.Decoder{Wrap: true, TopicInID: true}, record("1")); !strings.HasPrefix(got, `{"id":"orders-3-41","source":"kafka://orders",`) {
		t.Errorf("got %s", got)
	}
}

func TestTheSizeLimitIsOnTheEnvelope(t *testing.T) {
	checkCases(t, &event.Decoder{MaxBytes: 19}, map[string]decodeCase{
		"structured at the limit": {record(` {"id":"1234567890"} `), `{"id":"1234567890"}`},
		"structured over":         {record(`{"id":"12345678901"}`), event.CodeTooLarge},
		"binary at the limit":     {record("1", "ce_id", "1"), `{"id":"1","data":1}`},
		"binary over":             {record("12", "ce_id", "1"), event.CodeTooLarge},
	})
	if got := outcome(&event.Decoder{}, record("{"+strings.Repeat(" ", 8<<20-1)+"}")); got != event.CodeTooLarge {
		t.Errorf("one byte over the default limit: %.40q", got)
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add("ce_subject", []byte(`"a\n"`), "application/json", []byte(`{"a":1}`), false)
	f.Add("CE-Type", []byte("\xff"), "text/plain", []byte("text"), false)
	f.Add("ce_data", []byte("x"), "", []byte(`1,"id":"2"`), true)
	f.Add("other", []byte("x"), "application/cloudevents+json", []byte("\x00\x00\x00\x00\x01{}"), true)
	f.Fuzz(func(t *testing.T, key string, header []byte, contentType string, value []byte, wrap bool) {
		r := record(string(value), key, string(header), "content-type", contentType)
		if r.Key = header; !wrap {
			r.Headers = append(r.Headers, event.Header{Key: "ce_id", Value: []byte("3-41")})
		}
		envelope, err := (&event.Decoder{Wrap: wrap}).Envelope(r)
		if err != nil {
			if _, ok := errors.AsType[*event.Error](err); !ok || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the error is %T %q", err, err)
			}
			return
		}
		if bytes.Contains(value, envelope) || strings.Contains(strings.ToLower(contentType+string(header)), "cloudevents") {
			return // structured, and so for the matcher to judge
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(envelope, &members); err != nil || !utf8.Valid(envelope) {
			t.Fatalf("built %q: %v", envelope, err)
		}
		if !wrap && string(members["id"]) != `"3-41"` {
			t.Errorf("the id is lost in %s", envelope)
		}
		var text string
		switch data := members["data"]; {
		case members["data_base64"] != nil:
			if string(members["data_base64"]) != fmt.Sprintf("%q", base64.StdEncoding.EncodeToString(value)) {
				t.Errorf("wrong data in %s", envelope)
			}
		case !bytes.Contains(value, data) && (json.Unmarshal(data, &text) != nil || text != string(value)):
			t.Errorf("wrong data in %s", envelope)
		}
	})
}
