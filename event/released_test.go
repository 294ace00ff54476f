package event_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// released is the first release's decoder, written plainly, for records without a key or a time. It returns nil for an error.
func released(r *event.Record, wrap bool, limit int) []byte {
	attributes, contentType := map[string]string{}, ""
	for _, h := range r.Headers {
		key, text := strings.ToLower(h.Key), string(h.Value)
		if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' && jsonscan.Valid(h.Value) {
			text = string(jsonscan.Text(h.Value))
		}
		if name, ok := strings.CutPrefix(key, "ce_"); ok {
			attributes[name] = text
		} else if key == "content-type" {
			contentType = text
		}
	}
	if contentType != "" {
		attributes["datacontenttype"] = contentType
	}
	media, _, _ := strings.Cut(strings.ToLower(attributes["datacontenttype"]), ";")
	media = strings.Trim(media, jsonSpace)
	unframed := r.Value
	if len(unframed) > 5 && unframed[0] == 0 {
		unframed = unframed[5:]
	}
	unframed = bytes.Trim(bytes.TrimPrefix(unframed, []byte("\xef\xbb\xbf")), jsonSpace)

	_, marked := attributes["id"]
	if strings.HasPrefix(media, "application/cloudevents") || !marked && !wrap {
		if len(unframed) > limit {
			return nil
		}
		return unframed
	}
	if !marked {
		maps.Copy(attributes, map[string]string{"id": "3-41", "source": "kafka://orders", "specversion": "1.0", "type": "orders"})
	}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		members = append(members, quote(name)+":"+quote(attributes[name]))
	}
	saysJSON := strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
	saysText := strings.HasPrefix(media, "text/") && !saysJSON || strings.HasSuffix(media, "/xml") || strings.HasSuffix(media, "+xml")
	switch {
	case r.Value != nil && saysText && utf8.Valid(r.Value):
		members = append(members, `"data":`+quote(string(r.Value)))
	case len(r.Value) == 0:
	case saysJSON && !jsonscan.Valid(unframed):
		return nil
	case saysJSON || media == "" && jsonscan.Valid(r.Value):
		members = append(members, `"data":`+string(unframed))
	default:
		members = append(members, `"data_base64":"`+base64.StdEncoding.EncodeToString(r.Value)+`"`)
	}
	if envelope := "{" + strings.Join(members, ",") + "}"; len(envelope) <= limit && len(r.Value) <= limit {
		return []byte(envelope)
	}
	return nil
}

const jsonSpace = " \t\r\n"

func quote(text string) string { return string(jsonscan.AppendQuoted(nil, []byte(text))) }

// compareWithReleased demands that an event stays one, with the same bytes but for the two corrections, and that whatever
// else differs is reported as adapted. It returns which case the record was.
func compareWithReleased(t *testing.T, d *event.Decoder, validator *filter.Matcher, r *event.Record) string {
	t.Helper()
	valid := func(envelope []byte) bool {
		if len(envelope) == 0 {
			return false
		}
		_, err := validator.Match(envelope)
		return err == nil
	}
	before := released(r, d.Wrap, d.MaxBytes)
	now, _ := d.Envelope(r)
	fail := func(why string) {
		t.Helper()
		t.Fatalf("%s, with wrap %t and limit %d:\nvalue %q\nheaders %q\nbefore %s\nnow    %s", why, d.Wrap, d.MaxBytes, r.Value, r.Headers, before, now)
	}
	switch {
	case !valid(before) && !valid(now):
		return "refused"
	case !valid(now):
		fail("an event has become a dead letter")
	case bytes.Equal(before, now):
		return "same"
	case !d.Adapted():
		fail("the difference is not reported")
	case !valid(before):
		return "rescued"
	}

	was, is := membersOf(before), membersOf(now)
	otherHeader := slices.ContainsFunc(r.Headers, func(h event.Header) bool { return h.Key == "contentType" })
	if otherHeader && bytes.HasSuffix(bytes.TrimRight(r.Value, jsonSpace), now) {
		return "marked as an envelope"
	}
	oldData, newData, wasBase64 := was["data"], is["data"], was["data_base64"] != ""
	gainedType := was["datacontenttype"] != is["datacontenttype"]
	for _, name := range []string{"data", "data_base64", "datacontenttype"} {
		delete(was, name)
		delete(is, name)
	}
	switch {
	case !maps.Equal(was, is):
		fail("an attribute has changed")
	case strings.IndexAny(oldData, "{[") == 0 && oldData != newData:
		fail("filters no longer find the data")
	case gainedType && otherHeader:
		return "content type"
	case gainedType || !wasBase64 || !json.Valid([]byte(newData)) || !bytes.HasSuffix(bytes.TrimRight(r.Value, jsonSpace), []byte(newData)):
		fail("the data has changed")
	}
	return "JSON behind a prefix"
}

func TestWhatWasAnEventKeepsItsBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	var value func(depth int) string
	value = func(depth int) string {
		switch kind := random.IntN(4); {
		case depth == 0 || kind == 0:
			return pick(order, order, total, "["+order+"]", "2", `"a"`, "null", "", "paid", avroOrder, deep(255), deep(256), deep(257))
		case kind == 1:
			return strconv.Quote(value(depth - 1))
		}
		members := []string{pick(`"payload":`, `"message":`) + value(depth-1), pick(`"schema":null`, `"messageId":"m"`, `"headers":{}`, `"x":1`)}
		if random.IntN(2) == 0 {
			members = append(members, pick(`"id":"own"`, `"\u0069d":"own"`, `"id":"own","id":""`), `"source":"s"`, pick(`"type":"t"`, `"type":1`))
		}
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return "{" + pick("", " ") + strings.Join(members, ",") + "}"
	}

	validator, counts := filter.NewMatcher(filter.NewIndex()), map[string]int{}
	var d event.Decoder
	for range 30_000 {
		text := pick("", "", "", confluentID, "\x00\x00\x00\x00\x00", confluentGUID, apicurioID, glueHeader, "\xef\xbb\xbf") + value(3) + pick("", "\n")
		if random.IntN(10) == 0 {
			text = text[:random.IntN(len(text)+1)]
		}
		var headers []string
		if random.IntN(3) == 0 {
			headers = append(headers, "ce_id", "1", "ce_source", `"s"`, "ce_type", "t")
		}
		for _, key := range []string{"content-type", "ce_datacontenttype", "contentType", "contentType"} {
			if random.IntN(5) == 0 {
				headers = append(headers, key, pick("application/json", `"text/plain"`, "application/cloudevents+json", "application/avro", "x", "", ";a"))
			}
		}
		r := record(text, headers...)
		d.Wrap, d.MaxBytes = random.IntN(2) == 0, 1<<20
		if random.IntN(4) == 0 {
			d.MaxBytes = max(1, len(released(r, d.Wrap, d.MaxBytes))-random.IntN(2))
		}
		counts[compareWithReleased(t, &d, validator, r)]++
	}
	for _, kind := range []string{"refused", "same", "rescued", "marked as an envelope", "content type", "JSON behind a prefix"} {
		if counts[kind] < 10 {
			t.Errorf("too few records were %q: %v", kind, counts)
		}
	}
}

func FuzzAgainstReleased(f *testing.F) {
	f.Add([]byte(connect(stringSchema, strconv.Quote(order))), "", false)
	f.Add([]byte(apicurioID+total), "application/json", true)
	f.Add([]byte(`{"payload":"eyJ9","id":"1","source":"s","type":"t"}`), `"text/plain"`, false)
	validator := filter.NewMatcher(filter.NewIndex())
	f.Fuzz(func(t *testing.T, value []byte, contentType string, wrap bool) {
		compareWithReleased(t, &event.Decoder{Wrap: wrap, MaxBytes: 1 << 20}, validator, record(string(value), "contentType", contentType))
	})
}
