package event

import (
	"bytes"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const oneEventARecord = "produce each event as a record of its own"

// notAnObject says what a value is instead. It is given with and without its framing.
func notAnObject(r *Record, value []byte) error {
	reason := foreignFormat(r)
	switch {
	case isArray(value):
		reason = "the value is a JSON array, and a record holds one event: " + oneEventARecord
	case reason != "":
	case jsonscan.IsString(value) && jsonscan.Valid(value) && isArray(opened(value)):
		reason = "the value is a string that holds a JSON array: serialize once, and " + oneEventARecord
	case jsonscan.IsString(value) && jsonscan.Valid(value) && isObject(opened(value)):
		reason = "the value is a string that holds a JSON object without id, source and type: " +
			"produce a CloudEvent, or use --wrap-events with --wrap-from, which reads such a string as the data"
	default:
		reason = "the value is not a JSON object and no ce_id or ce_specversion header marks binary mode: " +
			"produce one CloudEvent a record, or use --wrap-events for plain records"
	}
	return &Error{Code: CodeNotAnObject, Reason: reason}
}

// foreignFormat gives the reason for a record that is not JSON, if it shows what it is.
func foreignFormat(r *Record) string {
	const fix = ": produce JSON, as the registry's JSON Schema serializer does. To deliver the bytes unread as data_base64, " +
		"send ce_id, ce_source and ce_type headers and no JSON content type, or use --wrap-events"
	value := r.Value
	begins := func(magic string) bool { return bytes.HasPrefix(value, []byte(magic)) }
	switch {
	case begins("\xff\xfe") || begins("\xfe\xff"):
		return "the value is UTF-16 text: produce UTF-8"
	case begins("\x1f\x8b"):
		return "the value is compressed with gzip: produce it uncompressed, and set the producer's compression.type instead"
	case len(value) > gluePrefix && value[0] == glueVersion && value[1] == glueZlib:
		return "the value is compressed by the AWS Glue serializer: set its compression to NONE, and the producer's compression.type instead"
	case begins("Obj\x01") || begins("\xc3\x01"):
		return "the value is Avro, which is not decoded" + fix
	case looksLikeJSON(unframe(value)):
		return ""
	case prefixLength(value) > 0:
		return "the value has a schema registry's prefix and then no JSON, so it is probably Avro or Protobuf, which are not decoded" + fix
	}
	for _, h := range r.Headers {
		switch said := bytes.ToLower(h.Value); {
		case h.Key == "__value_schema_id" || strings.HasPrefix(h.Key, "apicurio.value."):
			return "the record has a schema id in a header and no JSON, so it is probably Avro or Protobuf, which are not decoded" + fix
		case !strings.EqualFold(h.Key, "content-type") && !isOtherContentType(h.Key):
		case bytes.Contains(said, []byte("avro")):
			return "the content type says Avro, which is not decoded" + fix
		case bytes.Contains(said, []byte("protobuf")):
			return "the content type says Protobuf, which is not decoded" + fix
		}
	}
	return ""
}

func looksLikeJSON(value []byte) bool {
	return isObject(value) || jsonscan.IsString(value) && jsonscan.Valid(value)
}

// invalidData is the error for data that its content type wrongly calls JSON.
func invalidData(value []byte, fault *jsonscan.Fault) error {
	reason := "the content type says JSON, but the value has " + fault.Error() + ": produce valid JSON in UTF-8, or correct the content type"
	if foreign := foreignFormat(&Record{Value: value}); foreign != "" && !isArray(unframe(value)) {
		reason = "the content type says JSON, but " + foreign
	}
	return &Error{Code: fault.Cause.Code(), Reason: reason}
}

// wrapperFault returns the error for a known wrapper whose innermost content is no event, or nil for any other object.
func wrapperFault(wrapper, content []byte) error {
	var name, member string
	switch {
	case child(wrapper, "payload") != nil && child(wrapper, "schema") != nil:
		name, member = "Kafka Connect's wrapper of schema and payload", "payload"
	case child(wrapper, "payload") != nil:
		name, member = "a wrapper with a payload", "payload"
	case child(wrapper, "message") != nil && child(wrapper, "messageId") != nil:
		name, member = "MassTransit's wrapper of a message", "message"
	default:
		return nil
	}
	fault := " lacks id, source or type: put a CloudEvent there, or use --wrap-events with --wrap-from data=value:" + member
	if isArray(content) {
		fault = " is an array: " + oneEventARecord
	}
	return &Error{Code: CodeMissingAttribute, Reason: "the value is " + name + ", and the " + member + fault}
}
