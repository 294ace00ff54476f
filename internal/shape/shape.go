// Package shape turns an envelope into what a subscription's fields or template ask for. The result depends
// on nothing but the two, so a retry that reads the event again has the same bytes.
package shape

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Shape is compiled fields or a compiled template. It never changes, and may be shared. Nil leaves an envelope whole.
type Shape struct {
	// paths lists what a scan must find. Fields and pieces name a path by its index here.
	paths []string
	// segments counts those of all the paths.
	segments int
	// One of these two is set.
	data   *field
	pieces []piece
}

// Error says what is wrong with fields or a template.
type Error struct {
	// Pointer is the JSON pointer of the part at fault, such as /fields/2.
	Pointer string
	Detail  string
}

func (e *Error) Error() string { return e.Pointer + ": " + e.Detail }

// ErrTooLarge means that a result is over the limit.
var ErrTooLarge = errors.New("the shaped event is too large")

// Compile returns nil if there are neither fields nor a template. A template of null is none. An error is an *Error.
func Compile(fields []string, template []byte) (*Shape, error) {
	if trimmed := jsonscan.Trim(template); len(trimmed) == 0 || string(trimmed) == "null" {
		template = nil
	}
	s := new(Shape)
	var err *Error
	switch {
	case fields == nil && template == nil:
		return nil, nil
	case template == nil:
		err = s.compileFields(fields)
	case fields == nil:
		err = s.compileTemplate(jsonscan.Trim(template))
	default:
		err = &Error{"/template", "a template cannot go with fields: remove fields, as a template names its own paths"}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// need returns the index of a path in s.paths, and adds it if it is new.
func (s *Shape) need(path string) int {
	if i := slices.Index(s.paths, path); i >= 0 {
		return i
	}
	s.paths = append(s.paths, path)
	s.segments += strings.Count(path, ".") + 1
	return len(s.paths) - 1
}

// IsTemplate reports whether the results are something else than envelopes.
func (s *Shape) IsTemplate() bool { return s != nil && s.pieces != nil }

// Shaper applies shapes. Its zero value is ready to use, by one goroutine at a time. It holds only its last result.
type Shaper struct{ result []byte }

// Apply returns the shaped form of a valid envelope. That is the envelope itself for a nil shape, and otherwise valid until
// the next call. The only error is ErrTooLarge, for a template's result of over maxBytes.
func (sh *Shaper) Apply(s *Shape, envelope []byte, maxBytes int) ([]byte, error) {
	if s == nil {
		return envelope, nil
	}
	if !s.IsTemplate() {
		maxBytes = math.MaxInt
	}
	scan := NewScan(envelope, s)
	defer scan.Close()
	return scan.Apply(sh, 0, maxBytes)
}
