package checkpoint

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/eep-stream/eep-stream/event"
)

// DecodingHeader names the header of a checkpoint's record that holds its Decoding. A header is written
// and compacted together with the value, and the first release neither minds nor copies it.
const DecodingHeader = "eep-decoding"

// The version is the decoder's. That of v2 takes every record that the one of v1 did.
const (
	decodingV1 = "v1 max-bytes=%d wrap=%t"
	decodingV2 = "v2 max-bytes=%d wrap=%t wrap-from=%s"
	noRules    = "none"
)

// Decoding is the settings that decide which records are valid events.
type Decoding struct {
	MaxBytes int
	Wrap     bool
	// WrapFrom is a digest of the rules, or empty. They decide how large an envelope is.
	WrapFrom string
}

// DecodingFor returns a decoder's settings.
func DecodingFor(d *event.Decoder) Decoding {
	decoding := Decoding{MaxBytes: d.MaxBytes, Wrap: d.Wrap}
	if rules := d.WrapFrom.String(); rules != "" {
		sum := sha256.Sum256([]byte(rules))
		decoding.WrapFrom = hex.EncodeToString(sum[:8])
	}
	return decoding
}

// Encode returns the value of DecodingHeader.
func (d Decoding) Encode() []byte {
	if d.WrapFrom == "" {
		d.WrapFrom = noRules
	}
	return fmt.Appendf(nil, decodingV2, d.MaxBytes, d.Wrap, d.WrapFrom)
}

// DecodingOf returns the zero Decoding unless a header says it in a form that this release knows.
func DecodingOf(headers []event.Header) Decoding {
	for _, h := range headers {
		if h.Key != DecodingHeader {
			continue
		}
		var d Decoding
		text := string(h.Value)
		if _, err := fmt.Sscanf(text, decodingV2, &d.MaxBytes, &d.Wrap, &d.WrapFrom); err == nil && string(d.Encode()) == text {
			if d.WrapFrom == noRules {
				d.WrapFrom = ""
			}
			return d
		}
		if _, err := fmt.Sscanf(text, decodingV1, &d.MaxBytes, &d.Wrap); err == nil && fmt.Sprintf(decodingV1, d.MaxBytes, d.Wrap) == text {
			return d
		}
	}
	return Decoding{}
}

// Accepts reports whether d is sure to take every record that was valid by earlier.
func (d Decoding) Accepts(earlier Decoding) bool {
	return earlier.MaxBytes > 0 && d.MaxBytes >= earlier.MaxBytes && d.Wrap == earlier.Wrap && d.WrapFrom == earlier.WrapFrom
}
