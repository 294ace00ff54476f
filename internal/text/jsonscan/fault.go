package jsonscan

import (
	"fmt"
	"unicode/utf8"
)

// Cause is the kind of a [Fault].
type Cause int

// The causes.
const (
	InvalidJSON Cause = iota
	InvalidUTF8
	TooDeep
	causes
)

// Code returns the cause's code, as the event package declares it.
func (c Cause) Code() string {
	return [causes]string{"invalid_json", "invalid_utf8", "too_deep"}[c]
}

// Fault says why and where a document is not valid.
type Fault struct {
	Cause  Cause
	Offset int
	// found is the byte at Offset, if the document has not ended.
	found byte
	ended bool
}

// Error describes the fault as a noun phrase.
func (f *Fault) Error() string {
	switch {
	case f.Cause == TooDeep:
		return fmt.Sprintf("nesting deeper than %d levels at byte %d", MaxDepth, f.Offset)
	case f.Cause == InvalidUTF8:
		return fmt.Sprintf("text that is not UTF-8 at byte %d", f.Offset)
	case f.ended:
		return fmt.Sprintf("an unexpected end at byte %d", f.Offset)
	case f.found == '\\':
		return fmt.Sprintf("an invalid escape at byte %d", f.Offset)
	case f.found >= utf8.RuneSelf:
		return fmt.Sprintf("an unexpected %#x at byte %d", f.found, f.Offset)
	default:
		return fmt.Sprintf("an unexpected %q at byte %d", f.found, f.Offset)
	}
}

// failure packs a fault into a negative position. The grammar then returns one word, and a failure falls
// through the same bounds checks that guard the end of the document.
func failure(cause Cause, offset int) int { return ^(offset*int(causes) + int(cause)) }

// finish turns the position after a document's value into its fault, or nil.
func finish(doc []byte, end int) *Fault {
	if end = skipSpace(doc, end); end == len(doc) {
		return nil
	}
	f := &Fault{Cause: InvalidJSON, Offset: end}
	if end < 0 {
		f.Cause, f.Offset = Cause(^end)%causes, ^end/int(causes)
	}
	if f.ended = f.Offset >= len(doc); !f.ended {
		f.found = doc[f.Offset]
	}
	return f
}
