package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// placed is one valid JSON value and where it stands in its file.
type placed struct {
	text []byte
	line int
	// name is a member's key or index, and nameLine the line of that.
	name     string
	nameLine int
}

// members returns the members of an object or the elements of an array, in order.
func (p placed) members() []placed {
	if len(p.text) == 0 || p.text[0] != '{' && p.text[0] != '[' {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(p.text))
	line, counted := p.line, 0
	lineAt := func(offset int) int {
		line += countLines(p.text[counted:offset])
		counted = offset
		return line
	}
	var members []placed
	for _, err := decoder.Token(); err == nil && decoder.More(); {
		member := placed{name: strconv.Itoa(len(members))}
		if p.text[0] == '{' {
			key, _ := decoder.Token() // the text is valid, and Decode below would fail too
			member.name, _ = key.(string)
			member.nameLine = lineAt(int(decoder.InputOffset()))
		}
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		end := int(decoder.InputOffset())
		member.text, member.line = p.text[end-len(value):end:end], lineAt(end-len(value))
		if member.nameLine == 0 {
			member.nameLine = member.line
		}
		members = append(members, member)
	}
	return members
}

func kindOf(value []byte) string {
	switch value[0] {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		return "text"
	case 't', 'f':
		return "true or false"
	case 'n':
		return "null"
	}
	return "a number"
}

// betweenValues may stand between top-level values: white space, the separator of JSON text sequences,
// and the BOM of each file that was joined into this one.
const betweenValues = " \t\n\x1e" + byteOrderMark

func startsLikeJSON(text []byte) bool {
	for line := range bytes.Lines(text) {
		line = bytes.TrimLeft(line, betweenValues)
		if len(line) > 0 && line[0] != '#' {
			return line[0] == '{' || line[0] == '[' || line[0] == '/'
		}
	}
	return false
}

// parseJSON splits text into its top-level values.
func parseJSON(name string, text []byte) ([]placed, error) {
	var values []placed
	line := 1
	for rest := withoutComments(text); ; {
		start := bytes.TrimLeft(rest, betweenValues)
		line += countLines(rest[:len(rest)-len(start)])
		if len(start) == 0 {
			return values, nil
		}
		if after, separator := bytes.CutPrefix(start, []byte("---")); separator {
			rest = after
			continue
		}
		var value json.RawMessage
		if err := json.NewDecoder(bytes.NewReader(start)).Decode(&value); err != nil {
			return nil, syntaxError(name, line, start, err)
		}
		values = append(values, placed{text: start[:len(value):len(value)], line: line})
		line += countLines(value)
		rest = start[len(value):]
	}
}

// withoutComments blanks "#", "//" and "/* */" comments, keeping every other byte in its place.
func withoutComments(text []byte) []byte {
	copied, inString := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case c == '\n':
			inString = false
		case !inString && (c == '#' || c == '/'):
			end := i + commentLength(text[i:])
			if end == i {
				return text // a syntax error, which the decoder will place
			}
			if !copied {
				text, copied = bytes.Clone(text), true
			}
			for ; i < end; i++ {
				if text[i] != '\n' {
					text[i] = ' '
				}
			}
			i--
		}
	}
	return text
}

func commentLength(text []byte) int {
	if text[0] == '#' || bytes.HasPrefix(text, []byte("//")) {
		comment, _, _ := bytes.Cut(text, []byte("\n"))
		return len(comment)
	}
	if body, opened := bytes.CutPrefix(text, []byte("/*")); opened {
		if inside, _, closed := bytes.Cut(body, []byte("*/")); closed {
			return len(inside) + len("/**/")
		}
	}
	return 0
}

// syntaxError places err, which decoding text from the given line gave.
func syntaxError(name string, line int, text []byte, err error) error {
	const unclosed = "not valid JSON: the value that starts here is never closed: is a \", } or ] missing?"
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return &Error{File: name, Line: line, Cause: unclosed}
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text)-1)
	before := bytes.TrimRight(text[:at], " \t\n")
	if countLines(before) == 0 && countLines(text[:at]) > 0 && text[at] == '{' && text[0] == '{' {
		// In JSON Lines the decoder only stumbles over the line after the broken one.
		return &Error{File: name, Line: line, Cause: unclosed}
	}
	found, _ := utf8.DecodeRune(text[at:])
	cause := syntax.Error()
	switch {
	case (found == '}' || found == ']') && bytes.HasSuffix(before, []byte(",")):
		at, cause = len(before)-1, fmt.Sprintf("remove the comma before %q", found)
	case strings.ContainsRune("'‘’“”", found):
		cause = fmt.Sprintf("found %q: text goes in straight double quotes", found)
	case found == '`' && bytes.HasPrefix(text[at:], []byte("```")):
		cause = markdownFence
	case (found == 'N' || found == 'I') && strings.Contains(cause, "beginning of value"):
		cause += ": JSON has no NaN, Infinity or None: write null"
	case found == '\n' && strings.Contains(cause, "in string"):
		cause = "the text is not closed by \" before the end of the line"
	case found >= utf8.RuneSelf:
		cause = fmt.Sprintf("unexpected character %+q", found)
	case strings.Contains(cause, "after object key:value pair"), strings.Contains(cause, "after array element"):
		cause += ": is a comma missing before it?"
	}
	return &Error{File: name, Line: line + countLines(text[:at]), Cause: "not valid JSON: " + cause}
}
