package filter

import (
	"bytes"
	"fmt"
	"math"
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
	// converted is parallel to scanner.Found, once a value has been asked for that is not its own canonical form.
	converted []value
	scratch   []byte

	// allowance is how much more work costly checks may do. Once it is negative, their answers mean nothing.
	allowance int
	// element holds the value last yielded at a plural path, where that differs from its JSON.
	element []byte
}

// read validates an envelope and finds the paths in it. An error is an *event.Error.
func (s *scan) read(envelope []byte, paths *jsonscan.Paths) error {
	s.envelope, s.allowance = envelope, math.MaxInt
	if fault := s.scanner.Scan(envelope, paths); fault != nil {
		return &event.Error{Code: fault.Cause.Code(), Reason: "the event has " + fault.Error()}
	}
	for path := idPath; path <= typePath; path++ {
		if found := s.scanner.At(path); found == nil || found.End-found.Start <= len(`""`) || envelope[found.Start] != '"' {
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
	if cap(s.element) > keptElementBytes {
		s.element = nil
	}
	if len(s.converted) > 0 {
		clear(s.converted)
		s.converted, s.scratch = s.converted[:0], s.scratch[:0]
	}
}

// text returns the JSON at a path, or nil.
func (s *scan) text(path jsonscan.PathID) []byte {
	found := s.scanner.At(path)
	if found == nil {
		return nil
	}
	return s.envelope[found.Start:found.End]
}

func (s *scan) value(path jsonscan.PathID) value {
	found := s.scanner.At(path)
	switch {
	case found == nil:
		return value{}
	case s.envelope[found.Start] == '"' && !s.scanner.MayHaveEscapes():
		return value{kindString, s.envelope[found.Start+1 : found.End-1]}
	default:
		return s.convert(path)
	}
}

func (s *scan) convert(path jsonscan.PathID) value {
	if n := len(s.scanner.Found()); len(s.converted) == 0 {
		s.converted = slices.Grow(s.converted, n)[:n]
	}
	v := &s.converted[s.scanner.Find(path)]
	if v.kind == kindAbsent {
		*v, s.scratch = canonical(s.text(path), s.scratch)
	}
	return *v
}

func (s *scan) passes(r *boundRule) bool {
	if r.extended {
		return s.passesBy(r, s.holds)
	}
	for rest := r.required(); len(rest) > 0; rest = rest[check(rest).size():] {
		if c := check(rest); !c.holds(s.value(r.path(c))) {
			return false
		}
	}
	if r.gate != nil && !r.gate.admits(s.value(typePath).bytes) {
		return false
	}
	if !r.matchAny {
		return true
	}
	for c := range r.alternatives().checks {
		if c.holds(s.value(r.path(c))) {
			return true
		}
	}
	return false
}
