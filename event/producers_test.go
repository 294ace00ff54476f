package event_test

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/event"
)

// The records of this file are laid out as each producer's documentation or source says, with content of our own.
const (
	order = `{"specversion":"1.0","id":"o-1","source":"shop","type":"order.paid","data":{"total":120}}`
	total = `{"total":120}`

	sixteenBytes  = "\x9f\x10\x22\x7b\x00\x5c\x41\x0a\x88\x20\x00\xfe\x31\x7d\x5b\x07"
	confluentID   = "\x00\x00\x00\x00\x07"
	confluentGUID = "\x01" + sixteenBytes
	apicurioID    = "\x00\x00\x00\x00\x00\x00\x00\x01\x7b"
	glueHeader    = "\x03\x00" + sixteenBytes

	avroOrder     = "\x06o-1\xf0\x01"
	protobufOrder = "\x0a\x03o-1\x10\x78"

	stringSchema = `{"type":"string","optional":false}`
	structSchema = `{"type":"struct","fields":[{"type":"string","optional":false,"field":"id"}],"optional":false}`

	wrappedStart = `{"id":"3-41","source":"kafka://orders","specversion":"1.0","type":"orders",`
)

// connect is JsonConverter's output with schemas.enable=true.
func connect(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

func TestJSONIsFoundBehindEachRegistrysPrefix(t *testing.T) {
	for name, prefix := range map[string]string{
		"Confluent": confluentID, "Confluent, id 0": "\x00\x00\x00\x00\x00", "Confluent with a GUID": confluentGUID,
		"Apicurio": apicurioID, "Glue": glueHeader, ".NET's byte order mark": "\xef\xbb\xbf",
	} {
		checkCases(t, &event.Decoder{}, map[string]decodeCase{
			name + ", structured":      {record(prefix + order), order},
			name + ", no content type": {record(prefix+total, "ce_id", "1"), `{"id":"1","data":` + total + `}`},
			name + ", said to be JSON": {record(prefix+total, "ce_id", "1", "content-type", "a/json"), `{"datacontenttype":"a/json","id":"1","data":` + total + `}`},
		})
		checkCases(t, &event.Decoder{Wrap: true}, map[string]decodeCase{
			name + ", plain": {record(prefix + total), wrappedStart + `"data":` + total + `}`},
		})
	}
	checkCases(t, &event.Decoder{Wrap: true}, map[string]decodeCase{
		"Confluent's id in a header": {record(total, "__value_schema_id", confluentGUID), wrappedStart + `"data":` + total + `}`},
		"Apicurio's id in a header":  {record(total, "apicurio.value.globalId", apicurioID[1:]), wrappedStart + `"data":` + total + `}`},
		"Avro's 25 is not JSON's 2":  {record(confluentID + "2"), wrappedStart + `"data_base64":"AAAAAAcy"}`},
	})
}

func TestAWholeEnvelopeIsTakenOutOfItsWrapper(t *testing.T) {
	quoted := strconv.Quote(order)
	for name, value := range map[string]string{
		"Connect, a struct":           connect(structSchema, order),
		"Connect, no schema known":    connect("null", order),
		"Connect, a text column":      connect(stringSchema, quoted),
		"Connect, a column of bytes":  connect(`{"type":"bytes"}`, `"`+base64.StdEncoding.EncodeToString([]byte(order))+`"`),
		"Connect without schemas":     quoted,
		"indented, with sorted keys":  "{\n  \"payload\" : " + order + ",\n  \"schema\" : null\n}",
		"an outbox with extra fields": connect(structSchema, `{"payload":`+quoted+`,"eventType":"OrderPaid"}`),
		"an early outbox":             `{"eventType":"OrderPaid","payload":` + quoted + `}`,
		"a Spring message":            `{"headers":{"id":"7"},"payload":` + order + `}`,
		"MassTransit":                 `{"messageId":"7","messageType":["urn:message:Shop:OrderPaid"],"message":` + order + `}`,
		"serialized twice":            confluentID + quoted,
	} {
		var d event.Decoder
		if got := outcome(&d, record(value, "id", "7")); got != order || !d.Adapted() {
			t.Errorf("%s: got %s, adapted: %t", name, got, d.Adapted())
		}
	}
}

func TestEventsThatNeedNoHelpAreLeftAlone(t *testing.T) {
	for name, r := range map[string]*event.Record{
		"Debezium's CloudEventsConverter": record(`{"id":"name:shop;lsn:9;txId:4","source":"/debezium/postgresql/shop","specversion":"1.0",` +
			`"type":"io.debezium.connector.postgresql.DataChangeEvent","iodebeziumop":"c","data":` + connect(structSchema, `{"after":{"id":1}}`) + `}`),
		"Dapr": record(`{"data":`+total+`,"datacontenttype":"application/json; charset=utf-8","id":"7","pubsubname":"bus",`+
			`"source":"shop","specversion":"1.0","topic":"orders","tracestate":"","type":"com.dapr.event.sent"}`, "partitionKey", "k"),
		"SmallRye, structured":     record(order, "content-type", "application/cloudevents+json; charset=UTF-8"),
		"Watermill":                record(order, "_watermill_message_uuid", "7"),
		"Spring Kafka":             record(order, "__TypeId__", "shop.OrderPaid"),
		"begins like a wrapper":    record(`{"schema":"v2","payload":` + order + `,"id":"outer","source":"s","type":"t"}`),
		"a broken wrapper":         record(`{"schema":null,"payload":` + order),
		"only begins like MassTr.": record(`{"messageId":"7"}`),
	} {
		var d event.Decoder
		if got := outcome(&d, r); got != string(r.Value) || d.Adapted() {
			t.Errorf("%s: got %s, adapted: %t", name, got, d.Adapted())
		}
	}
}

func TestTheContentTypeUnderEachFrameworksHeader(t *testing.T) {
	const text = `{"datacontenttype":"text/plain","id":"1","data":"paid"}`
	binary := func(value string, headers ...string) *event.Record {
		return record(value, append(headers, "ce_id", "1")...)
	}
	checkCases(t, &event.Decoder{}, map[string]decodeCase{
		"Spring Cloud Stream":   {binary("paid", "contentType", "text/plain"), text},
		"Spring, quoted":        {record("paid", "ce_id", `"1"`, "contentType", `"text/plain"`, "spring_json_header_types", `{}`), text},
		".NET":                  {binary("paid", "ContentType", "text/plain"), text},
		"MassTransit":           {binary("paid", "Content-Type", "text/plain"), text},
		"Rebus":                 {binary("paid", "rbs2-content-type", "text/plain"), text},
		"Python and Go":         {binary("paid", "content_type", "text/plain"), text},
		"SmallRye":              {binary("paid", "ce_datacontenttype", "text/plain"), text},
		"the attribute's name":  {binary("paid", "datacontenttype", "text/plain"), text},
		"the standard one wins": {binary("paid", "content-type", "text/plain", "contentType", "application/json"), text},
		"JSON":                  {binary(total, "contentType", "application/json"), `{"datacontenttype":"application/json","id":"1","data":` + total + `}`},
		"an envelope":           {binary(order, "contentType", `"application/cloudevents+json"`), order},

		"Spring's default on Avro": {binary(avroOrder, "contentType", "application/json"), `{"id":"1","data_base64":"Bm8tMfAB"}`},
		"JSON stays in sight":      {binary(total, "contentType", "text/plain"), `{"id":"1","data":` + total + `}`},
		"text is no envelope":      {binary("paid", "contentType", "application/cloudevents"), `{"id":"1","data_base64":"cGFpZA=="}`},
		"no envelope after all":    {binary(total, "contentType", "application/cloudevents+json"), `{"id":"1","data":` + total + `}`},
		"the application's own":    {binary("1", "content_type", "article"), `{"id":"1","data":1}`},
	})
	checkCases(t, &event.Decoder{Wrap: true}, map[string]decodeCase{
		"an envelope among plain records": {record(order, "contentType", "application/cloudevents+json"), order},
	})
}

func TestAReasonNamesTheCauseAndTheFix(t *testing.T) {
	const ownRecord, produceJSON = "a record of its own", "produce JSON"
	for _, c := range []struct {
		record           *event.Record
		code, cause, fix string
	}{
		{record("[" + order + "]"), event.CodeNotAnObject, "JSON array", ownRecord},
		{record(confluentID+"["+order+"]", "content-type", "application/cloudevents-batch+json"), event.CodeNotAnObject, "JSON array", ownRecord},
		{record(strconv.Quote("[" + order + "]")), event.CodeNotAnObject, "string that holds a JSON array", ownRecord},
		{record(strconv.Quote(total)), event.CodeNotAnObject, "string that holds a JSON object", "--wrap-from"},
		{record(connect(structSchema, total)), event.CodeMissingAttribute, "Kafka Connect", "--wrap-from data=value:payload"},
		{record(connect("null", "["+order+"]")), event.CodeMissingAttribute, "is an array", ownRecord},
		{record(`{"messageId":"7","message":` + total + `}`), event.CodeMissingAttribute, "MassTransit", "data=value:message"},
		{record(confluentID + avroOrder), event.CodeNotAnObject, "Avro", produceJSON},
		{record(confluentID + "\x00" + protobufOrder), event.CodeNotAnObject, "Protobuf", produceJSON},
		{record(apicurioID + avroOrder), event.CodeNotAnObject, "Avro", produceJSON},
		{record(glueHeader + avroOrder), event.CodeNotAnObject, "Avro", produceJSON},
		{record(avroOrder, "apicurio.value.globalId", apicurioID[1:]), event.CodeNotAnObject, "schema id in a header", produceJSON},
		{record(protobufOrder, "__value_schema_id", confluentGUID), event.CodeNotAnObject, "schema id in a header", produceJSON},
		{record(protobufOrder, "content-type", "application/cloudevents+protobuf"), event.CodeNotAnObject, "says Protobuf", produceJSON},
		{record(avroOrder, "contentType", "application/*+avro"), event.CodeNotAnObject, "says Avro", produceJSON},
		{record(confluentID+avroOrder, "ce_id", "1", "content-type", "application/json"), event.CodeInvalidJSON, "Avro", produceJSON},
		{record("\x03\x05" + sixteenBytes + "\x78\x9c"), event.CodeNotAnObject, "Glue", "NONE"},
		{record("\x1f\x8b\x08\x00"), event.CodeNotAnObject, "gzip", "compression.type"},
		{record("\xff\xfe{\x00}\x00"), event.CodeNotAnObject, "UTF-16", "produce UTF-8"},
		{record("paid"), event.CodeNotAnObject, "not a JSON object", "--wrap-events"},
		{record("paid", "ce_id", "1", "content-type", "application/json"), event.CodeInvalidJSON, "says JSON", "correct the content type"},
		{record("1", "ce_id", sixteenBytes), event.CodeInvalidUTF8, "not UTF-8", "hex or base64"},
	} {
		_, err := new(event.Decoder).Envelope(c.record)
		got, ok := errors.AsType[*event.Error](err)
		if !ok || got.Code != c.code || !strings.Contains(got.Reason, c.cause) || !strings.Contains(got.Reason, c.fix) {
			t.Errorf("%q: got %v, want %s with %q and %q", c.record.Value, err, c.code, c.cause, c.fix)
		}
	}
}

func TestEventsAllocateNothing(t *testing.T) {
	var d event.Decoder
	for _, r := range []*event.Record{record(order), record(connect("null", order)), record(total, "ce_id", "1", "contentType", "application/json")} {
		if n := testing.AllocsPerRun(10, func() { _, _ = d.Envelope(r) }); n > 0 {
			t.Errorf("%s takes %v allocations", r.Value, n)
		}
	}
}
