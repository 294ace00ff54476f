package checkpoint

import (
	"fmt"

	"github.com/eep-stream/eep-stream/event"
)

// DecodingHeader names the header of a checkpoint's record that holds its Decoding. A header is written
// and compacted together with the value, and the first release neither minds nor copies it.
const DecodingHeader = "eep-decoding"

const decodingFormat = "v1 max-bytes=%d wrap=%t"

// Decoding is the settings that decide which records are valid events.
type Decoding struct {
	MaxBytes int
	Wrap     bool
}

// Encode returns the value of DecodingHeader.
func (d Decoding) Encode() []byte { return fmt.Appendf(nil, decodingFormat, d.MaxBytes, d.Wrap) }

// DecodingOf returns the zero Decoding unless a header says it in a form that this release knows.
func DecodingOf(headers []event.Header) Decoding {
	for _, h := range headers {
		if h.Key != DecodingHeader {
			continue
		}
		var d Decoding
		if _, err := fmt.Sscanf(string(h.Value), decodingFormat, &d.MaxBytes, &d.Wrap); err == nil && string(d.Encode()) == string(h.Value) {
			return d
		}
	}
	return Decoding{}
}

// Accepts reports whether d is sure to take every record that was valid by earlier.
func (d Decoding) Accepts(earlier Decoding) bool {
	return earlier.MaxBytes > 0 && d.MaxBytes >= earlier.MaxBytes && d.Wrap == earlier.Wrap
}
