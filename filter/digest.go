package filter

import (
	"crypto/sha256"
	"encoding/binary"
)

// Digest identifies what the selector selects: two with the same digest select the same events. It is
// for comparing selectors within one process, and may differ between releases.
func (s *Selector) Digest() [16]byte {
	text := make([]byte, 0, 512)
	if s.scope != nil {
		// No rule begins with a negative length, and a scope has no gate, so it is clear where it ends.
		text = s.scope.appendIdentity(binary.AppendVarint(text, -1))
	}
	sum := sha256.Sum256(s.rule.appendIdentity(text))
	return [16]byte(sum[:16])
}

// appendIdentity appends all that matching reads of a rule. So a new operator or selecting field is covered once it
// is compiled into one.
func (r *rule) appendIdentity(text []byte) []byte {
	text = binary.AppendVarint(text, int64(len(r.required())))
	text = append(binary.AppendVarint(text, int64(len(r.code))), r.code...)
	if r.gate != nil {
		text = append(text, r.gate.types...)
	}
	return text
}
