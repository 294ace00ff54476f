package shape

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	maxFields = 32
	unscanned = -1
)

// field is a node in the tree of the fields' segments.
type field struct {
	name string
	// path is the index in Shape.paths of the way here from the nearest * above, or else from the top of the envelope.
	// For a * it is unscanned: its values are walked, and each is scanned as a document of its own.
	path int
	// whole means that a path ends here, so that nothing below matters.
	whole bool
	named []*field
	each  *field
}

func (s *Shape) compileFields(paths []string) *Error {
	if n := len(paths); n == 0 || n > maxFields {
		return &Error{"/fields", fmt.Sprintf(`fields has %d paths: give 1 to %d, such as ["data.id"], or leave it out`, n, maxFields)}
	}
	var top field
	for i, path := range paths {
		if fault := fieldFault(path); fault != "" {
			return &Error{fmt.Sprintf("/fields/%d", i), fmt.Sprintf("path %s %s", quote(path), fault)}
		}
		s.addField(&top, strings.Split(path, "."))
	}
	s.data = top.named[0]
	return nil
}

func (s *Shape) addField(at *field, segments []string) {
	from := 0
	for i, name := range segments {
		if name == "*" {
			if at.each == nil {
				at.each = &field{path: unscanned}
			}
			at, from = at.each, i+1
			continue
		}
		n := slices.IndexFunc(at.named, func(f *field) bool { return f.name == name })
		if n < 0 {
			n = len(at.named)
			at.named = append(at.named, &field{name: name, path: s.need(strings.Join(segments[from:i+1], "."))})
		}
		at = at.named[n]
	}
	at.whole = true
}

// appendEnvelope appends the envelope with only the fields of its data.
func (f *finder) appendEnvelope(dst []byte, doc scanned, valid bool, data *field) []byte {
	dst = append(dst, '{')
	envelope := doc.text
	switch at := f.find(doc, data.path); {
	case !valid:
	case at == nil:
		dst = appendAttributes(dst, envelope)
	default:
		// The two parts around data are walked, so that data is read only by the scan, which is much faster.
		// In the second, data's last byte stands for the opening brace.
		dst = appendAttributes(dst, envelope[:at.Start])
		dst = f.appendMember(dst, doc, member{data, at.Start, at.End}, envelope[at.Start] == '{')
		dst = appendAttributes(dst, envelope[at.End-1:])
	}
	return append(dst, '}')
}

func appendAttributes(dst, object []byte) []byte {
	for m := range jsonscan.Members(object) {
		if string(m.Name) != "data" && string(m.Name) != "data_base64" {
			dst = append(appendComma(dst), object[m.Start:m.NameEnd]...)
			dst = append(append(dst, ':'), m.Value...)
		}
	}
	return dst
}

// appendComma appends one unless dst ends with the start of an object or array.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// member is where a document has the value of a field.
type member struct {
	field      *field
	start, end int
}

// appendMember appends a key and what is kept of its value. If nothing is kept, it does so only with evenEmpty.
func (f *finder) appendMember(dst []byte, doc scanned, m member, evenEmpty bool) []byte {
	before := len(dst)
	dst = append(appendComma(dst), lastString(doc.text[:m.start])...)
	dst, found := f.appendValue(append(dst, ':'), doc, m)
	if !found && !evenEmpty {
		return dst[:before]
	}
	return dst
}

// lastString returns the string, with its quotes, that is the key of the value that follows text.
func lastString(text []byte) []byte {
	end := bytes.LastIndexByte(text, '"')
	start := bytes.LastIndexByte(text[:end], '"')
	// A quote inside a string follows a backslash, and the opening one never does.
	for text[start-1] == '\\' {
		start = bytes.LastIndexByte(text[:start], '"')
	}
	return text[start : end+1]
}

// appendValue appends what is kept of a value. If that is nothing, it appends {} for an object and otherwise null.
func (f *finder) appendValue(dst []byte, doc scanned, m member) (_ []byte, found bool) {
	value := doc.text[m.start:m.end]
	switch {
	case m.field.whole:
		if !f.fits(len(dst) + len(value)) {
			return dst, true
		}
		return append(dst, value...), true
	case value[0] == '{':
		if m.field.path == unscanned {
			doc = f.scanObject(value, doc.level+1)
			m.start, m.end = 0, len(value)
		}
		return f.appendObject(dst, doc, m)
	case value[0] == '[' && m.field.each != nil:
		return f.appendArray(dst, value, doc.level, m.field.each), true
	}
	return append(dst, "null"...), false
}

func (f *finder) appendArray(dst, array []byte, level int, each *field) []byte {
	add := func(element []byte) bool {
		dst, _ = f.appendValue(appendComma(dst), scanned{text: element, level: level}, member{each, 0, len(element)})
		return f.fits(len(dst))
	}
	dst = append(dst, '[')
	if elements := f.memo.elementsOf(array); len(elements) > 0 {
		for _, element := range elements {
			if !add(element) {
				break
			}
		}
	} else {
		for _, element := range jsonscan.Elements(array) {
			if !add(element) {
				break
			}
		}
	}
	return append(dst, ']')
}

func (f *finder) appendObject(dst []byte, doc scanned, object member) (_ []byte, found bool) {
	first := len(f.members)
	for _, child := range object.field.named {
		if at := f.find(doc, child.path); at != nil {
			f.members = append(f.members, member{child, at.Start, at.End})
		}
	}
	if each := object.field.each; each != nil {
		// On an object, * is only a key.
		if star := f.memo.starOf(doc.text[object.start:object.end]); star.end > 0 {
			f.members = append(f.members, member{each, object.start + star.start, object.start + star.end})
		}
	}
	kept := f.members[first:]
	slices.SortFunc(kept, func(a, b member) int { return a.start - b.start })
	dst = append(dst, '{')
	empty := len(dst)
	for _, m := range kept {
		dst = f.appendMember(dst, doc, m, false)
	}
	f.members = f.members[:first]
	return append(dst, '}'), len(dst) > empty
}
