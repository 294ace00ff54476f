package partition

import (
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// In a Machine, base.Seen is all that has been read, and only the span of base.Withheld counts: from the first to the last
// record that the first release may be unable to decode. Snapshot stores the two apart.
//
// The span does not shrink as events are delivered, since a seek or a new subscription makes them owed again.

// RecallSeen takes over what the checkpoint has seen. New calls it.
func (m *Machine) RecallSeen(from *checkpoint.Checkpoint) {
	m.base.Decoding, m.base.Seen, m.base.Withheld = checkpoint.DecodingFor(&m.cfg.Decoder), nil, nil
	// Otherwise a record that was an event when it was seen may be refused now, and has no dead letter yet.
	if !m.base.Decoding.Accepts(from.Decoding) {
		return
	}
	m.base.Seen, m.base.Withheld = slices.Clone(from.Seen), slices.Clone(from.Withheld)
	for _, r := range from.Withheld {
		m.base.Seen = m.base.Seen.Add(r)
	}
}

// withhold keeps the offset out of the Seen that the first release reads.
func (m *Machine) withhold(offset int64) {
	span := checkpoint.Range{First: offset, Last: offset}
	if len(m.base.Withheld) > 0 {
		before := m.base.Withheld.Span()
		span = checkpoint.Range{First: min(before.First, offset), Last: max(before.Last, offset)}
	}
	m.base.Withheld = append(m.base.Withheld[:0], span)
}
