package deliverylog

import (
	"strconv"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	// maxEventID keeps the record of a full batch within the megabyte that a topic takes by default.
	maxEventID = 512
	// fixedBytes is room for the field names, the numbers and a usual webhook id.
	fixedBytes    = 368
	longestEscape = len(`\u0000`)
)

// Entry is the first half of an attempt's record: all that needs the events. Building the JSON by hand
// costs a fraction of encoding/json, on a path that every request takes.
type Entry struct {
	key, value []byte
}

func newEntry(b outbound.Batch) Entry {
	id := b.Endpoint.SubscriptionID
	grant := b.Endpoint.Grant
	size := fixedBytes + 2*len(id) + len(b.Topic) + len(grant.Source) + len(grant.Tier) + len(grant.Scope)
	for _, e := range b.Events {
		size += min(len(e.ID), maxEventID) + len(`"",`)
	}
	buffer := append(make([]byte, 0, size), id...)
	key, v := buffer[:len(id):len(id)], buffer[len(id):]

	v = jsonscan.AppendQuoted(append(v, `{"subscription_id":`...), key)
	v = append(v, `,"event_ids":[`...)
	for i, e := range b.Events {
		if i > 0 {
			v = append(v, ',')
		}
		v = jsonscan.AppendQuoted(v, shortened(e.ID))
	}
	v = jsonscan.AppendQuoted(append(v, `],"topic":`...), []byte(b.Topic))
	v = strconv.AppendInt(append(v, `,"partition":`...), int64(b.Partition), 10)
	v = strconv.AppendInt(append(v, `,"first_offset":`...), b.Events[0].Offset, 10)
	v = strconv.AppendInt(append(v, `,"last_offset":`...), b.Events[len(b.Events)-1].Offset, 10)
	return Entry{key: key, value: appendGrant(v, grant)}
}

// appendGrant writes an empty grant too: only a record of the first release has none.
func appendGrant(v []byte, g outbound.Grant) []byte {
	v = append(v, `,"grant":{`...)
	v = appendMember(v, `"source_did":`, g.Source)
	v = appendMember(v, `"tier":`, g.Tier)
	v = appendMember(v, `"scope":`, g.Scope)
	return append(v, '}')
}

// appendMember adds to an open object, and leaves out an empty value.
func appendMember(v []byte, name, value string) []byte {
	if value == "" {
		return v
	}
	if v[len(v)-1] != '{' {
		v = append(v, ',')
	}
	return jsonscan.AppendQuoted(append(v, name...), []byte(value))
}

// shortened counts an id as it is written, with its escapes.
func shortened(id []byte) []byte {
	if len(id)*longestEscape <= maxEventID {
		return id
	}
	end := 0
	for written := 0; end < len(id); end++ {
		if written += writtenSize(id[end]); written > maxEventID {
			break
		}
	}
	if end == len(id) {
		return id
	}
	for end > 0 && !utf8.RuneStart(id[end]) {
		end--
	}
	return append(id[:end:end], "…"...)
}

func writtenSize(c byte) int {
	switch {
	case c == '"', c == '\\', c == '\n':
		return len(`\n`)
	case c < ' ':
		return longestEscape
	}
	return 1
}

func (e Entry) complete(attempt int, last bool, r outbound.Result) []byte {
	v := jsonscan.AppendQuoted(append(e.value, `,"webhook_id":`...), []byte(r.WebhookID))
	v = strconv.AppendInt(append(v, `,"attempt":`...), int64(attempt), 10)
	v = r.Started.UTC().AppendFormat(append(v, `,"timestamp":"`...), "2006-01-02T15:04:05.000Z")
	if r.StatusCode != 0 {
		v = strconv.AppendInt(append(v, `","status_code":`...), int64(r.StatusCode), 10)
	} else {
		v = jsonscan.AppendQuoted(append(v, `","error":`...), []byte(r.Err))
	}
	v = appendMember(v, `"response_excerpt":`, r.Excerpt)
	v = strconv.AppendInt(append(v, `,"duration_ms":`...), r.Duration.Milliseconds(), 10)
	v = append(v, `,"outcome":"`...)
	switch {
	case r.Delivered():
		v = append(v, Delivered...)
	case last:
		v = append(v, Undeliverable...)
	default:
		v = append(v, Failed...)
	}
	return append(v, `"}`...)
}
