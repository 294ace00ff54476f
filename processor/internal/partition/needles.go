package partition

import (
	"bytes"

	"github.com/eep-stream/eep-stream/event"
)

// Searching for more texts than this costs about as much as matching.
const mostNeedles = 12

// needle is searched for by its rarest byte. bytes.Index goes by the first, which in JSON is
// usually a common letter, and then costs half as much as matching.
type needle struct {
	text []byte
	rare int
}

func newNeedle(text, sample []byte) needle {
	n, fewest := needle{text: text}, len(sample)+1
	for i := range text {
		if count := bytes.Count(sample, text[i:i+1]); count < fewest {
			n.rare, fewest = i, count
		}
	}
	return n
}

func (n needle) in(envelope []byte) bool {
	for start := 0; start+len(n.text) <= len(envelope); start++ {
		skip := bytes.IndexByte(envelope[start+n.rare:], n.text[n.rare])
		if skip < 0 {
			return false
		}
		if start += skip; bytes.HasPrefix(envelope[start:], n.text) {
			return true
		}
	}
	return false
}

// gatherNeedles prepares mayBeWanted for a step of that cursor through those records.
func (m *Machine) gatherNeedles(c *cursor, records []event.Record) {
	m.needles = m.needles[:0]
	if len(c.members.slots) > mostNeedles || len(records) == 0 {
		return
	}
	sample := records[0].Value[:min(len(records[0].Value), 2<<10)]
	for _, s := range c.members.slots {
		text := s.Route().Needle()
		if text == nil {
			m.needles = m.needles[:0]
			return
		}
		m.needles = append(m.needles, newNeedle(text, sample))
	}
}

// mayBeWanted spares a few lanes that catch up the matching of everybody else's events.
// It is false only for an envelope that none of them selects.
func (m *Machine) mayBeWanted(envelope []byte) bool {
	for _, n := range m.needles {
		if n.in(envelope) {
			return true
		}
	}
	return len(m.needles) == 0 || mayHideText(envelope)
}

// mayHideText looks for the only escapes that can stand for a character of a needle.
func mayHideText(envelope []byte) bool {
	for {
		at := bytes.IndexByte(envelope, '\\')
		if at < 0 || at+1 == len(envelope) {
			return false
		}
		if escaped := envelope[at+1]; escaped == 'u' || escaped == '/' {
			return true
		}
		envelope = envelope[at+2:]
	}
}
