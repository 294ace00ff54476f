package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func headers(pairs ...string) (list []kgo.RecordHeader) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return list
}

// requireAttributes demands that the envelope has these members, whatever else it has.
func requireAttributes(t *testing.T, envelope []byte, want fields) {
	t.Helper()
	var got, wanted fields
	must(t, json.Unmarshal(envelope, &got))
	must(t, json.Unmarshal(want.json(), &wanted))
	for name, value := range wanted {
		if !reflect.DeepEqual(got[name], value) {
			t.Errorf("%s is %v, want %v, in %s", name, got[name], value, envelope)
		}
	}
}

func (d *deployment) requireLetterOf(letter, original *kgo.Record) {
	d.t.Helper()
	if !bytes.Equal(letter.Key, original.Key) || !bytes.Equal(letter.Value, original.Value) {
		d.t.Errorf("the dead letter %q does not keep the key and value of %q", letter.Key, original.Key)
	}
	want := headers("eep-topic", d.events, "eep-partition", fmt.Sprint(original.Partition), "eep-offset", fmt.Sprint(original.Offset))
	for _, header := range append(want, original.Headers...) {
		if got := headerOf(letter, header.Key); got != string(header.Value) {
			d.t.Errorf("the dead letter %q has %s: %q, want %q", letter.Key, header.Key, got, header.Value)
		}
	}
	if headerOf(letter, "eep-code") == "" || headerOf(letter, "eep-reason") == "" {
		d.t.Errorf("the dead letter %q lacks eep-code or eep-reason", letter.Key)
	}
}

func TestStructuredRecordsLoseOnlyTheirWrapping(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("all", nil)
	const bare = `{"id":"e", "source":"s","type":"t"}`
	records := []*kgo.Record{
		{Value: []byte("\xef\xbb\xbf" + bare)},
		{Value: []byte(" \r\n" + bare + "\r\n")},
		{Value: []byte("\x00\x00\x00\x00\x2a" + bare)},
		{Value: []byte(bare), Headers: headers("content-type", "application/cloudevents+json", "ce_id", "other")},
	}

	d.produce(records...)

	for _, request := range s.awaitRequests(len(records)) {
		requireBody(t, request, bare)
	}
}

func TestBinaryModeRecordsBecomeEnvelopes(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("all", nil)
	cases := []struct {
		value   []byte
		headers []string
		want    fields
	}{
		{[]byte(`{"a":1}`), []string{"content-type", "application/json; charset=utf-8"}, fields{"data": fields{"a": 1}}},
		{[]byte(`[1]`), []string{"CE-Subject", `"quoted"`}, fields{"data": []int{1}, "subject": "quoted"}},
		{[]byte("héllo"), []string{"content-type", "text/plain"}, fields{"data": "héllo", "datacontenttype": "text/plain"}},
		{[]byte{0, 255}, []string{"content-type", "application/octet-stream"}, fields{"data_base64": "AP8=", "data": nil}},
		{nil, nil, fields{"data": nil, "data_base64": nil}},
	}
	for i, c := range cases {
		attributes := headers("ce_specversion", "1.0", "ce_id", fmt.Sprint(i), "ce_source", "s", "ce_type", "t")
		d.produce(&kgo.Record{Value: c.value, Headers: append(attributes, headers(c.headers...)...)})
	}

	for i, request := range s.awaitRequests(len(cases)) {
		requireAttributes(t, request.Body, cases[i].want.with(fields{"id": fmt.Sprint(i), "source": "s", "type": "t"}))
	}
}

func TestBadRecordsAreDeadLetteredAndStopNothing(t *testing.T) {
	d := deploy(t, 1, "--max-event-bytes=64KiB")
	p := d.start()
	s := d.subscribe("all", batchesOf(100))
	const opening = `{"id":"bad","source":"s","type":"t","data":`
	var all, good, bad []*kgo.Record
	for name, value := range map[string]string{
		"not JSON":      "hello",
		"an array":      "[1]",
		"cut short":     opening,
		"no id":         `{"source":"s","type":"t"}`,
		"numeric type":  `{"id":"bad","source":"s","type":1}`,
		"invalid UTF-8": opening + "\"\xff\"}",
		"bad escape":    opening + `"\x"}`,
		"raw newline":   opening + "\"\n\"}",
		"too deep":      opening + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}",
		"too large":     opening + `"` + strings.Repeat("x", 64<<10) + `"}`,
	} {
		bad = append(bad, &kgo.Record{Key: []byte(name), Value: []byte(value), Headers: headers("origin", "test")})
		good = append(good, envelope("after "+name, nil))
		all = append(all, bad[len(bad)-1], good[len(good)-1])
	}

	d.produce(append(all, &kgo.Record{}, &kgo.Record{Value: []byte{}})...)

	// No waiting for the letters: they are durable before a commit passes them.
	d.awaitNoLag()
	letters := d.readAll(d.topic("dead-letters"))
	if !slices.Equal(idsOf(letters), idsOf(bad)) {
		t.Fatalf("the dead letters are %q, want %q", idsOf(letters), idsOf(bad))
	}
	for i, letter := range letters {
		d.requireLetterOf(letter, bad[i])
	}
	s.awaitOnce(good)
	d.awaitMetric(p, float64(len(bad)), "eep_events_dead_lettered_total")
	d.awaitMetric(p, 2, "eep_events_skipped_total")
}

func TestDeadLetterTooLargeForItsTopicIsCut(t *testing.T) {
	d := deploy(t, 1)
	d.createTopic(d.topic("dead-letters"), 1, map[string]string{"max.message.bytes": "20000"})
	d.start()
	// Numbers in a row, so that compression cannot make it fit.
	var value []byte
	for n := uint32(1); len(value) < 500_000; n++ {
		value = fmt.Appendf(value, "%x", n*n*2654435761)
	}

	d.produce(&kgo.Record{Value: value})

	d.awaitNoLag()
	letter := d.awaitRecords(d.topic("dead-letters"), 1)[0]
	if headerOf(letter, "eep-truncated") == "" || len(letter.Value) >= len(value) || !bytes.HasPrefix(value, letter.Value) {
		t.Errorf("the letter has %d of %d bytes and eep-truncated: %q", len(letter.Value), len(value), headerOf(letter, "eep-truncated"))
	}
}

func TestEveryCodecIsReadAtTheHeadAndInCatchingUp(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	live := d.subscribe("live", batchesOf(100))
	var events []*kgo.Record
	for name, codec := range map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		records := paddedSeries(name, 20, 1000)
		d.produceWith(d.newClient(kgo.ProducerBatchCompression(codec)), records...)
		events = append(events, records...)
	}

	live.awaitOnce(events)
	d.subscribe("late", batchesOf(100).with(fields{"start_from": "earliest"})).awaitOnce(events)
}

func TestAbortedTransactionsNeverArrive(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	live := d.subscribe("live", nil)

	d.transact(kgo.TryAbort, series("aborted", 3)...)
	committed := d.transact(kgo.TryCommit, series("committed", 3)...)
	plain := d.produce(series("plain", 1)...)
	d.transact(kgo.TryAbort, series("aborted-last", 3)...)

	d.awaitNoLag()
	live.awaitOnce(committed, plain)

	late := d.subscribe("late", fields{"start_from": "earliest"})
	late.awaitAll(plain)
	last := d.produce(series("last", 1)...)
	late.awaitOnce(committed, plain, last)
	d.awaitNoLag()
}

func TestEventLargerThanTheBufferIsDelivered(t *testing.T) {
	d := deployAlone(t, 1, smallBuffer)
	d.start()
	s := d.subscribe("all", batchesOf(10))
	events := slices.Concat(series("before", 2), paddedSeries("large", 2, 3*smallBufferBytes), series("after", 2))

	d.produceWith(d.newClient(kgo.ProducerBatchMaxBytes(7_000_000)), events...)

	s.awaitOnce(events)
}

func TestOwnTopicOfPlainRecordsIsWrapped(t *testing.T) {
	t.Parallel()
	d := deployOn(t, newBroker(t), "--wrap-events=true")
	d.events = d.topic("orders")
	d.flags = append(d.flags, "--events-topic="+d.events)
	d.requireRefusal(nil, d.events)
	d.createEvents(2)
	d.start()
	s := d.subscribe("paid", fields{"event_types": []string{d.events}, "filter": where("data.paid", "eq", true)})

	before := time.Now().Truncate(time.Second)
	d.produce(
		&kgo.Record{Partition: 1, Key: []byte("order-1"), Value: []byte(`{"paid":false}`)},
		&kgo.Record{Partition: 1, Key: []byte("order-2"), Value: []byte(`{"paid":true}`)},
	)

	d.awaitNoLag()
	must(t, s.hasHadRequests(1)())
	body := s.Requests()[0].Body
	requireAttributes(t, body, fields{
		"id": "1-1", "source": "kafka://" + d.events, "type": d.events, "subject": "order-2", "data": fields{"paid": true},
	})
	var wrapped struct{ Time time.Time }
	must(t, json.Unmarshal(body, &wrapped))
	if wrapped.Time.Before(before) || wrapped.Time.After(time.Now()) {
		t.Errorf("the event's time is %s, want the record's", wrapped.Time)
	}
	topics, err := d.admin.ListTopics(d.context())
	must(t, err)
	if topics.Has(d.topic("events")) {
		t.Errorf("%s was created beside the user's own topic", d.topic("events"))
	}
}
