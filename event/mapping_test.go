package event_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
)

func mapping(t testing.TB, rules string) *event.Decoder {
	t.Helper()
	m, err := event.ParseMapping(strings.Split(rules, ",")...)
	if err != nil {
		t.Fatal(err)
	}
	return &event.Decoder{Wrap: true, WrapFrom: m}
}

func withKey(key string, r *event.Record) *event.Record {
	r.Key = []byte(key)
	return r
}

func TestAnOutboxUnderEachConverter(t *testing.T) {
	const want = `{"id":"e-7","source":"kafka://orders","specversion":"1.0","subject":"42","type":"OrderPaid","data":` + total + `}`
	row := func(key, value string, header func(string) string) decodeCase {
		return decodeCase{withKey(key, record(value, "id", header("e-7"), "eventType", header("OrderPaid"))), want}
	}
	simple := func(text string) string { return text }
	withSchema := func(text string) string { return connect(stringSchema, strconv.Quote(text)) }
	checkCases(t, mapping(t, "id=header:id,type=header:eventType,subject=key,data=value:payload"), map[string]decodeCase{
		"JsonConverter":             row(withSchema("42"), withSchema(total), simple),
		"with the payload expanded": row(connect(`{"type":"int64"}`, "42"), connect(structSchema, total), simple),
		"for headers too":           row(withSchema("42"), withSchema(total), withSchema),
		"without schemas":           row(`"42"`, strconv.Quote(total), strconv.Quote),
		"StringConverter":           row("42", total, simple),
		"JsonSchemaConverter":       row(confluentID+`"42"`, confluentID+strconv.Quote(total), simple),
	})
}

func TestWhatARuleFills(t *testing.T) {
	for _, c := range []struct {
		rules  string
		record *event.Record
		want   fields
	}{
		{"id=header:_watermill_message_uuid", record(total, "_watermill_message_uuid", "w"), fields{"id": `"w"`, "data": total}},
		{"type=header:__TypeId__", record(total, "__TypeId__", "shop.Paid"), fields{"type": `"shop.Paid"`}},
		{"id=value:messageId,type=value:messageType.0,data=value:message",
			record(`{"messageId":"m","messageType":["urn:a","urn:b"],"message":` + total + `}`), fields{"id": `"m"`, "type": `"urn:a"`, "data": total}},
		{"id=header:messageid", record("1", "MessageId", "m"), fields{"id": `"m"`}},
		{"id=header:id", record("1", "id", "1", "id", "2", "ID", "3", "id", "<null>"), fields{"id": `"2"`}},
		{"id=header:id", record("1", "id", "\xff\x00"), fields{"id": `"/wA="`}},
		{"id=header:id", record("1", "id", `a","type":"forged`), fields{"id": `"a\",\"type\":\"forged"`, "type": `"orders"`}},
		{"id=key", withKey(connect(structSchema, `{"a":1}`), record("1")), fields{"id": `"{\"a\":1}"`}},
		{"id=value:n,vip=value:b", record(`{"n":1,"n":12345678901234567890,"b":true}`), fields{"id": `"12345678901234567890"`, "vip": `"true"`}},
		{"tenant_id=value:payload.t", record(connect(stringSchema, strconv.Quote(`{"t":"é"}`))), fields{"tenant_id": `"é"`}},

		{"id=value:a,type=value:b,source=value:c,x=value:d.e", record(`{"a":null,"b":"","c":{},"d":[1]}`),
			fields{"id": `"3-41"`, "type": `"orders"`, "source": `"kafka://orders"`, "x": ""}},
		{"id=value:a,data=value:a", record("\xff"), fields{"id": `"3-41"`, "data_base64": `"/w=="`}},
		{"data=value:a", record("<null>"), fields{"data": ""}},
		{"data=value:a", record(`{"a":null}`), fields{"data": "null"}},
		{"data=value:a", record(`{"a":" [1] "}`), fields{"data": "[1]"}},
		{"data=value:a", record(`{"a":"12"}`), fields{"data": `"12"`}},
		{"data=value:a", record(`{"a":"{},\"id\":\"forged\""}`), fields{"id": `"3-41"`, "data": `"{},\"id\":\"forged\""`}},
		{"data=value:a", record(`{"a":{}}`, "content-type", "text/plain"), fields{"datacontenttype": `"application/json"`, "data": "{}"}},
		{"data=key", withKey(total, record("<null>")), fields{"data": total}},
		{"data=header:h", record("1", "h", "text"), fields{"data": `"text"`}},
		{"datacontenttype=header:mime", record("1", "mime", "text/csv"), fields{"data": `"1"`}},
		{"data=value:a,datacontenttype=value:mime", record(`{"a":"x,y","mime":"text/csv"}`, "content-type", "application/json"),
			fields{"datacontenttype": `"text/csv"`, "data": `"x,y"`}},
		{"data=value:a,datacontenttype=value:mime", record(`{"a":1}`, "content-type", "text/plain"), fields{"datacontenttype": `"application/json"`}},

		{"time=header:t", record("1", "t", "2026-01-02T03:04:05+01:00"), fields{"time": `"2026-01-02T03:04:05+01:00"`}},
		{"time=value:t", record(`{"t":1767323045}`), fields{"time": `"2026-01-02T03:04:05Z"`}},
		{"time=value:t", record(`{"t":1767323045006}`), fields{"time": `"2026-01-02T03:04:05.006Z"`}},
		{"time=value:t", record(`{"t":1767323045000007}`), fields{"time": `"2026-01-02T03:04:05.000007Z"`}},
		{"time=value:t", record(`{"t":1767323045000000008}`), fields{"time": `"2026-01-02T03:04:05.000000008Z"`}},
		{"time=value:t", record(`{"t":1767323045.000000008}`), fields{"time": `"2026-01-02T03:04:05.000000008Z"`}},
		{"time=header:t", record("1", "t", "1767323045006.5"), fields{"time": `"2026-01-02T03:04:05.0065Z"`}},
		{"time=header:t", record("1", "t", "1767323045.5h3"), fields{"time": ""}},
		{"time=value:t", record(`{"t":"noon"}`), fields{"time": ""}},

		{"id=header:id", record("1", "id", "7", "ce_id", "own"), fields{"id": `"own"`}},
	} {
		got := outcome(mapping(t, c.rules), c.record)
		members := membersOf([]byte(got))
		for name, want := range c.want {
			if members == nil || members[name] != want {
				t.Errorf("%s on %q: got %s, want %s as %s", c.rules, c.record.Value, got, name, want)
			}
		}
	}
}

// fields is an object's members as JSON text.
type fields map[string]string

func membersOf(object []byte) fields {
	var raw map[string]json.RawMessage
	if json.Unmarshal(object, &raw) != nil {
		return nil
	}
	members := fields{}
	for name, value := range raw {
		members[name] = string(value)
	}
	return members
}

func TestABadRuleIsRefusedWithItsFix(t *testing.T) {
	for rules, want := range map[string]string{
		"":                           "write ATTRIBUTE=SOURCE",
		"header:id":                  "write ATTRIBUTE=SOURCE",
		"tenantId=key":               "lower-case",
		"data.id=key":                "lower-case",
		"specversion=key":            "leave this rule out",
		"data_base64=key":            "fill data",
		"id=headers:id":              "header:NAME, key or value:PATH",
		"id=header:":                 "header:NAME",
		"id=header:a\nb":             "control character",
		"id=key:id":                  "taken whole",
		"data=value":                 "value:payload.id",
		"id=value:a..b":              "empty segment",
		"id=value:$.id":              "value:items.0.id",
		"id=value:a[0]":              "value:items.0.id",
		"id=value:a.*":               "one value",
		"id=value:a.b.c.d.e.f.g.h.i": "at most 8",
		"id=key,id=header:id":        "filled twice",
		strings.Repeat("a=key,", 32): "at most 32",
	} {
		if _, err := event.ParseMapping(strings.Split(rules, ",")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", rules, err, want)
		}
	}
}

func TestRulesAreListedInOneWay(t *testing.T) {
	if got := mapping(t, " id = header: id ,data=value:payload").WrapFrom.String(); got != "data=value:payload,id=header:id" {
		t.Errorf("got %s", got)
	}
}

func FuzzMapping(f *testing.F) {
	f.Add("id=header:h,data=value:payload", []byte(`"7"`), []byte(connect(stringSchema, strconv.Quote(total))))
	f.Add("type=key,time=value:a.0", []byte(connect("null", `""`)), []byte(confluentID+`{"a":"[1767323045]"}`))
	f.Add("data=key,datacontenttype=header:h", []byte("\xff"), []byte(`"[]"`))
	validator := filter.NewMatcher(filter.NewIndex())
	f.Fuzz(func(t *testing.T, rules string, key, value []byte) {
		m, err := event.ParseMapping(strings.Split(rules, ",")...)
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the error is %q", err)
			}
			return
		}
		if again := mapping(t, m.String()).WrapFrom; !reflect.DeepEqual(again, m) {
			t.Fatalf("%q is read back as %q", m, again)
		}
		envelope, err := (&event.Decoder{Wrap: true, WrapFrom: m}).Envelope(withKey(string(key), record(string(value), "h", string(key))))
		if err != nil && strings.Contains(m.String(), "datacontenttype=") {
			return
		}
		if err == nil {
			_, err = validator.Match(envelope)
		}
		if fault, ok := errors.AsType[*event.Error](err); err != nil && (!ok || fault.Code != event.CodeTooDeep) {
			t.Fatalf("the rules spoil the event %s: %v", envelope, err)
		}
	})
}
