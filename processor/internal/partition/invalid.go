package partition

import (
	"errors"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// invalidLetter makes the dead letter of a record that is no event. decoded says that the decoder made an envelope, so
// that err is the matcher's, which cannot know the fix as it never sees the record.
func invalidLetter(r *event.Record, decoded bool, err error) outbound.DeadLetter {
	fault := &event.Error{Code: "invalid_event", Reason: err.Error()}
	errors.As(err, &fault)
	letter := outbound.DeadLetter{Record: *r, Code: fault.Code, Reason: fault.Reason}
	if fix := fixFor(r, fault.Code); decoded && fix != "" {
		letter.Reason += "; " + fix
	}
	return letter
}

func fixFor(r *event.Record, code string) string {
	switch code {
	case event.CodeInvalidJSON:
		return "produce one whole JSON object a record"
	case event.CodeInvalidUTF8:
		return "set the producer's encoding to UTF-8"
	case event.CodeTooDeep:
		return "flatten the data, or send it as a string"
	case event.CodeMissingAttribute:
		if slices.ContainsFunc(r.Headers, isAttributeHeader) {
			return "in binary mode they are the headers ce_id, ce_source and ce_type: send all three, " +
				"or mark an envelope with content-type: application/cloudevents+json"
		}
		return "add them to the event, or use --wrap-events for plain records"
	}
	return ""
}

func isAttributeHeader(h event.Header) bool {
	key := strings.ToLower(h.Key)
	return strings.HasPrefix(key, "ce_") || strings.HasPrefix(key, "ce-")
}
