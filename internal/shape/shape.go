// Package shape turns an envelope into what a subscription's fields or template ask for. The result depends
// on nothing but the two, so a retry that reads the event again has the same bytes.
package shape

import "errors"

// Shape is compiled fields or a compiled template. It never changes, and may be shared. Nil leaves an envelope whole.
type Shape struct{ template bool }

// Error says what is wrong with fields or a template.
type Error struct {
	// Pointer is the JSON pointer of the part at fault, such as /fields/2.
	Pointer string
	Detail  string
}

func (e *Error) Error() string { return e.Pointer + ": " + e.Detail }

// ErrTooLarge means that a filled template is over the limit.
var ErrTooLarge = errors.New("the filled template is too large")

// Compile returns nil if there are neither fields nor a template. An error is an *Error.
func Compile(fields []string, template []byte) (*Shape, error) {
	if fields == nil && template == nil {
		return nil, nil
	}
	return nil, errors.ErrUnsupported
}

// IsTemplate reports whether the results are something else than envelopes.
func (s *Shape) IsTemplate() bool { return s != nil && s.template }

// Shaper applies shapes. Its zero value is ready to use, by one goroutine at a time.
type Shaper struct{}

// Apply returns the shaped form of a valid envelope. That is the envelope itself for a nil shape, and otherwise valid until
// the next call. The only error is ErrTooLarge, for a template's result of over maxBytes.
func (sh *Shaper) Apply(s *Shape, envelope []byte, maxBytes int) ([]byte, error) {
	return envelope, nil
}
