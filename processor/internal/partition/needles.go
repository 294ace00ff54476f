package partition

import "bytes"

// Searching for more texts than this costs about as much as matching.
const mostNeedles = 12

// gatherNeedles prepares mayBeWanted for a step of that cursor.
func (m *Machine) gatherNeedles(c *cursor) {
	m.needles = m.needles[:0]
	if len(c.members.slots) > mostNeedles {
		return
	}
	for _, s := range c.members.slots {
		needle := s.Route().Needle()
		if needle == nil {
			m.needles = m.needles[:0]
			return
		}
		m.needles = append(m.needles, needle)
	}
}

// mayBeWanted spares a few lanes that catch up the matching of everybody else's events.
// It is false only for an envelope that none of them selects.
func (m *Machine) mayBeWanted(envelope []byte) bool {
	for _, needle := range m.needles {
		if bytes.Contains(envelope, needle) {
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
