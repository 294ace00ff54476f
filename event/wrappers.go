package event

import (
	"bytes"
	"encoding/base64"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// The deepest in use is an outbox row with extra columns, inside Kafka Connect's wrapper: two.
const mostWrappers = 3

// mayBeWrapper looks only at an object's first key, so that events cost no second pass.
func mayBeWrapper(object []byte) bool {
	at := 1
	for at < len(object) && isSpace(object[at]) {
		at++
	}
	if at+1 >= len(object) {
		return false
	}
	key := object[at:]
	switch key[1] {
	case 's': // Kafka Connect
		return bytes.HasPrefix(key, []byte(`"schema"`))
	case 'p': // the same with sorted keys, Debezium's outbox, a serialized Spring message
		return bytes.HasPrefix(key, []byte(`"payload"`))
	case 'e': // early releases of Debezium's outbox
		return bytes.HasPrefix(key, []byte(`"eventType"`))
	case 'h': // a serialized Spring message
		return bytes.HasPrefix(key, []byte(`"headers"`))
	case 'm': // MassTransit
		return bytes.HasPrefix(key, []byte(`"messageId"`))
	}
	return false
}

// unwrap returns the whole envelope in a wrapper or a string. An object that is an event itself, or that is no wrapper
// after all, is returned as it is, for the matcher to judge.
func (d *Decoder) unwrap(r *Record, value []byte) ([]byte, error) {
	if !jsonscan.Valid(value) {
		if isObject(value) {
			return value, nil
		}
		return nil, notAnObject(r, value)
	}
	if isWhole(value) {
		return value, nil
	}
	inner := decoded(value)
	for layers := 0; layers < mostWrappers && !isWhole(inner); layers++ {
		content := child(inner, "payload")
		if content == nil {
			content = child(inner, "message")
		}
		if content == nil {
			break
		}
		inner = decoded(content)
	}
	switch {
	case isWhole(inner):
		d.adapted = true
		return inner, nil
	case !isObject(value):
		return nil, notAnObject(r, value)
	}
	if err := wrapperFault(value, inner); err != nil {
		return nil, err
	}
	return value, nil
}

// decoded is opened, and also reads an object in base64, which is how Kafka Connect writes a column of bytes.
func decoded(value []byte) []byte {
	if bytes.HasPrefix(value, []byte(`"e`)) {
		if held, err := base64.StdEncoding.AppendDecode(nil, jsonscan.Text(value)); err == nil && isObject(held) && jsonscan.Valid(held) {
			return trimSpace(held)
		}
	}
	return opened(value)
}
