package shape

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	maxTemplateBytes = 16 << 10
	maxPlaceholders  = 32
)

// piece is a stretch of a template's JSON, and the placeholder after it.
type piece struct {
	literal []byte
	// path is an index in Shape.paths. The last piece has no placeholder.
	path int
	// inText means that the placeholder is only a part of its string.
	inText bool
}

// templateCompiler writes a template without white space and needless escapes, and cuts it at the placeholders. So neither
// the result nor the limit on its size depends on how a client or a stored record spells the JSON.
type templateCompiler struct {
	shape   *Shape
	literal []byte
	// size counts the bytes before literal.
	size int
	// names leads to the value that is being read.
	names []string
}

func (s *Shape) compileTemplate(template []byte) *Error {
	if fault := jsonscan.Check(template); fault != nil {
		return &Error{"/template", "the template is not valid JSON: it has " + fault.Error()}
	}
	c := templateCompiler{shape: s, names: []string{"template"}}
	if err := c.addValue(template); err != nil {
		return err
	}
	s.pieces = append(s.pieces, piece{literal: c.literal})
	return c.checkSize()
}

func (c *templateCompiler) checkSize() *Error {
	if c.size+len(c.literal) > maxTemplateBytes {
		return &Error{"/template", fmt.Sprintf("the template is over %d KiB: shorten it", maxTemplateBytes>>10)}
	}
	return nil
}

func (c *templateCompiler) refuse(detail string) *Error {
	return &Error{jsonscan.Pointer(c.names...), detail}
}

func (c *templateCompiler) addValue(value []byte) *Error {
	switch value[0] {
	case '"':
		return c.addString(string(jsonscan.Text(value)))
	case '{':
		c.literal = append(c.literal, '{')
		comma := ""
		for m := range jsonscan.Members(value) {
			if bytes.Contains(m.Name, []byte("{{")) {
				return c.refuse(fmt.Sprintf("the key %s has a placeholder, but an event cannot choose keys: move it into a value",
					jsonscan.Excerpt(m.Name)))
			}
			c.literal = append(jsonscan.AppendQuoted(append(c.literal, comma...), m.Name), ':')
			if err := c.addChild(string(m.Name), m.Value); err != nil {
				return err
			}
			comma = ","
		}
		c.literal = append(c.literal, '}')
	case '[':
		c.literal = append(c.literal, '[')
		for i, element := range jsonscan.Elements(value) {
			if i > 0 {
				c.literal = append(c.literal, ',')
			}
			if err := c.addChild(strconv.Itoa(i), element); err != nil {
				return err
			}
		}
		c.literal = append(c.literal, ']')
	default:
		c.literal = append(c.literal, value...)
	}
	return nil
}

func (c *templateCompiler) addChild(name string, value []byte) *Error {
	c.names = append(c.names, name)
	if err := c.addValue(value); err != nil {
		return err
	}
	c.names = c.names[:len(c.names)-1]
	return c.checkSize()
}

func (c *templateCompiler) addString(text string) *Error {
	if inside, ok := strings.CutPrefix(text, "{{"); ok {
		if path, rest, closed := strings.Cut(inside, "}}"); closed && rest == "" {
			c.size += len(`""`)
			return c.addPlaceholder(path, false)
		}
	}
	c.literal = append(c.literal, '"')
	for {
		before, inside, opened := strings.Cut(text, "{{")
		if c.literal = appendEscaped(c.literal, []byte(before)); !opened {
			c.literal = append(c.literal, '"')
			return nil
		}
		path, rest, closed := strings.Cut(inside, "}}")
		if !closed {
			return c.unclosed(inside)
		}
		if err := c.addPlaceholder(path, true); err != nil {
			return err
		}
		text = rest
	}
}

func (c *templateCompiler) unclosed(inside string) *Error {
	return c.refuse(fmt.Sprintf("the placeholder at %s is not closed: end it with }}, as in {{data.id}}", quote("{{"+inside)))
}

func (c *templateCompiler) addPlaceholder(inside string, inText bool) *Error {
	if strings.Contains(inside, "{{") {
		return c.unclosed(inside)
	}
	path := strings.Trim(inside, " ")
	if fault := placeholderFault(path); fault != "" {
		return c.refuse(fmt.Sprintf("the placeholder %s %s", quote("{{"+inside+"}}"), fault))
	}
	if len(c.shape.pieces) == maxPlaceholders {
		return c.refuse(fmt.Sprintf("the template has over %d placeholders: take a whole object with one, or use fields", maxPlaceholders))
	}
	c.shape.pieces = append(c.shape.pieces, piece{c.literal, c.shape.need(path), inText})
	c.size += len(c.literal) + len("{{}}") + len(inside)
	c.literal = nil
	return nil
}

// appendEscaped appends text as the inside of a JSON string.
func appendEscaped(dst, text []byte) []byte {
	start := len(dst)
	dst = jsonscan.AppendQuoted(dst, text)
	return append(dst[:start], dst[start+1:len(dst)-1]...)
}

// fill appends the template with the envelope's values. It copies none if they would not fit even without escapes.
func (f *finder) fill(dst []byte, envelope scanned, pieces []piece) []byte {
	last := len(pieces) - 1
	size := len(dst) + len(pieces[last].literal)
	for _, p := range pieces[:last] {
		value, _ := f.valueOf(envelope, p)
		size += len(p.literal) + len(value)
	}
	for _, p := range pieces[:last] {
		if !f.fits(size) {
			return dst
		}
		dst = append(dst, p.literal...)
		if value, escape := f.valueOf(envelope, p); escape {
			plain := len(dst) + len(value)
			dst = appendEscaped(dst, value)
			size += len(dst) - plain
		} else {
			dst = append(dst, value...)
		}
	}
	return append(dst, pieces[last].literal...)
}

// valueOf returns what stands for a piece's placeholder, and whether that has yet to be escaped.
func (f *finder) valueOf(envelope scanned, p piece) (value []byte, escape bool) {
	value = null
	if at := f.find(envelope, p.path); at != nil {
		value = envelope.text[at.Start:at.End]
	}
	switch {
	case !p.inText:
		return value, false
	case jsonscan.IsNull(value):
		return nil, false
	case jsonscan.IsString(value):
		return value[1 : len(value)-1], false // escaped already
	}
	return value, true
}

var null = []byte("null")
