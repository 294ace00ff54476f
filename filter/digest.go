package filter

import (
	"crypto/sha256"
	"encoding/binary"
)

// Digest identifies what the selector selects: two with the same digest select the same events. It is
// for comparing selectors within one process, and may differ between releases.
func (s *Selector) Digest() [16]byte {
	r := &s.rule
	// The rule is all that matching reads, so a new operator or selecting field is covered once it is compiled into it.
	text := binary.AppendVarint(make([]byte, 0, 512), int64(len(r.required())))
	text = append(binary.AppendVarint(text, int64(len(r.code))), r.code...)
	if r.gate != nil {
		text = append(text, r.gate.types...)
	}
	sum := sha256.Sum256(text)
	return [16]byte(sum[:16])
}
