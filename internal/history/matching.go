package history

import (
	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// matching finds, among the readers of one index, those that select a record. It serves one goroutine at a time.
type matching struct {
	decoder event.Decoder
	scanner jsonscan.Scanner
	matcher *filter.Matcher
}

// match returns no ids for an invalid record. The ids and the envelope are valid until the next call.
func (m *matching) match(p place, r *event.Record) (ids []int64, envelope []byte, a attributes) {
	if envelope, _ = p.envelope(&m.decoder, r); envelope != nil {
		ids, _ = m.matcher.Match(envelope)
	}
	if len(ids) > 0 {
		a = attributesOf(&m.scanner, envelope, m.matcher.EventID())
	}
	return ids, envelope, a
}
