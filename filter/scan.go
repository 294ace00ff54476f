package filter

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// newPaths registers the required attributes first, which gives them these ids in every set of paths.
const (
	idPath jsonscan.PathID = iota + 1
	sourcePath
	typePath
)

var requiredAttributes = [...]string{"id", "source", "type"}

func newPaths() *jsonscan.Paths {
	paths := jsonscan.NewPaths()
	for _, name := range requiredAttributes {
		paths.Add(name)
	}
	return paths
}

// scan is one event, read for a set of paths.
type scan struct {
	scanner  jsonscan.Scanner
	envelope []byte
	// values is parallel to scanner.Found. A value is made canonical when first asked for.
	values  []value
	scratch []byte
}

// read validates an envelope and finds the paths in it. An error is an *event.Error.
func (s *scan) read(envelope []byte, paths *jsonscan.Paths) error {
	s.envelope, s.scratch = envelope, s.scratch[:0]
	if fault := s.scanner.Scan(envelope, paths); fault != nil {
		return &event.Error{Code: fault.Cause.Code(), Reason: "the event has " + fault.Error()}
	}
	found := len(s.scanner.Found())
	s.values = slices.Grow(s.values[:0], found)[:found]
	clear(s.values)
	for path := idPath; path <= typePath; path++ {
		if text := s.text(path); len(text) <= len(`""`) || text[0] != '"' {
			return s.missing(path)
		}
	}
	return nil
}

func (s *scan) missing(path jsonscan.PathID) error {
	if bytes.TrimSpace(s.envelope)[0] != '{' {
		return &event.Error{Code: event.CodeNotAnObject, Reason: "the event is not a JSON object"}
	}
	return &event.Error{Code: event.CodeMissingAttribute, Reason: fmt.Sprintf(
		"the event's %s is %s: id, source and type must be non-empty strings",
		requiredAttributes[path-idPath], describe(s.text(path)))}
}

// release lets go of the envelope, which may be part of a large fetch buffer.
func (s *scan) release() {
	s.envelope = nil
	clear(s.values)
}

// text returns the JSON at a path, or nil.
func (s *scan) text(path jsonscan.PathID) []byte {
	i := s.scanner.Find(path)
	if i < 0 {
		return nil
	}
	found := &s.scanner.Found()[i]
	return s.envelope[found.Start:found.End]
}

func (s *scan) value(path jsonscan.PathID) value {
	i := s.scanner.Find(path)
	if i < 0 {
		return value{}
	}
	v := &s.values[i]
	if v.kind == kindAbsent {
		found := &s.scanner.Found()[i]
		*v, s.scratch = canonical(s.envelope[found.Start:found.End], s.scratch)
	}
	return *v
}

func (s *scan) holds(r *boundRule, c check) bool { return c.holds(s.value(r.path(c))) }

func (s *scan) passes(r *boundRule) bool {
	for c := range r.required().checks {
		if !s.holds(r, c) {
			return false
		}
	}
	if r.gate != nil && !r.gate.admits(s.value(typePath).bytes) {
		return false
	}
	for c := range r.alternatives().checks {
		if s.holds(r, c) {
			return true
		}
	}
	return !r.matchAny
}
