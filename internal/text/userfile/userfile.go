// Package userfile reads the JSON and YAML files that people write, however their editor saved them,
// and places every fault by file and line.
package userfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Document is one object of a file: a JSON value, a line of JSON Lines, a YAML document, or an element of a
// top-level list of either.
type Document struct {
	File string
	// Line is where the object starts, counted from 1.
	Line int
	// JSON is the object on one line. Numbers keep their digits. One that was on one line of JSON keeps its bytes.
	// A repeated key is kept in JSON and refused in YAML.
	JSON []byte

	// laidOut is the same JSON with each member on the line that it has in the file.
	laidOut []byte
}

// Error is a fault in a user's file.
type Error struct {
	File string
	// Line is 0 for a fault of the whole file.
	Line int
	// Pointer is the JSON pointer of the field at fault, if there is one.
	Pointer string
	Cause   string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Pointer != "" {
		place += ": " + e.Pointer
	}
	return place + ": " + e.Cause
}

// Read returns every object in the file at path, or in stdin if path is Stdin. A fault anywhere gives no documents,
// so that nothing is half applied. An empty file gives none and no error.
func Read(path string, stdin io.Reader) ([]Document, error) {
	if path == Stdin && stdin != nil {
		data, err := io.ReadAll(stdin)
		if err != nil {
			return nil, fmt.Errorf("reading standard input: %w", err)
		}
		return Parse(Name(path), data)
	}
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// ReadOne is Read for a file that must hold exactly one object; what names it, as in "subscription".
func ReadOne(path string, stdin io.Reader, what string) (Document, error) {
	documents, err := Read(path, stdin)
	switch {
	case err != nil:
		return Document{}, err
	case len(documents) == 0:
		return Document{}, &Error{File: Name(path), Cause: "the file is empty: it must hold one " + what}
	case len(documents) > 1:
		return Document{}, documents[1].Errorf("", "a second document starts here: the file must hold just one %s", what)
	}
	return documents[0], nil
}

// Name returns what messages call the file at path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// Parse is Read for the bytes of a file called name.
func Parse(name string, data []byte) ([]Document, error) {
	text, err := decodeText(name, data)
	if err != nil {
		return nil, err
	}
	values, err := parseValues(name, text)
	if err != nil {
		return nil, err
	}
	var documents []Document
	for _, value := range values {
		objects := []placed{value}
		if value.text[0] == '[' {
			objects = value.members()
		}
		for _, object := range objects {
			if object.text[0] != '{' {
				return nil, &Error{File: name, Line: object.line,
					Cause: "expected an object with named fields, but found " + kindOf(object.text)}
			}
			documents = append(documents, Document{File: name, Line: object.line, JSON: oneLine(object.text), laidOut: object.text})
		}
	}
	return documents, nil
}

// parseValues does not hand broken JSON to the YAML parser unless the name asks for it:
// YAML would read the mistake in {"paused": tru} as a string.
func parseValues(name string, text []byte) ([]placed, error) {
	extension := strings.ToLower(filepath.Ext(name))
	if !startsLikeJSON(text) {
		values, err := parseYAML(name, text)
		if err == nil || extension != ".json" && extension != ".jsonl" && extension != ".ndjson" {
			return values, err
		}
	}
	values, err := parseJSON(name, text)
	if err != nil && (extension == ".yaml" || extension == ".yml") {
		return parseYAML(name, text)
	}
	return values, err
}

func oneLine(text []byte) []byte {
	var compact bytes.Buffer
	if countLines(text) == 0 || json.Compact(&compact, text) != nil {
		return text
	}
	return compact.Bytes()
}

// LineOf returns the line of the field that the JSON pointer names or, if it is absent, of the nearest one around it.
func (d Document) LineOf(pointer string) int {
	at := placed{line: d.Line, nameLine: d.Line, text: d.laidOut}
	for _, segment := range strings.Split(pointer, "/")[1:] {
		found := false
		for _, member := range at.members() { // of a repeated key, the last is the one at fault
			if jsonscan.Pointer(member.name) == "/"+segment {
				at, found = member, true
			}
		}
		if !found {
			break
		}
	}
	return at.nameLine
}

// Errorf returns an *Error about the field at pointer, or about the whole document if pointer is empty.
func (d Document) Errorf(pointer, format string, args ...any) error {
	return &Error{File: d.File, Line: d.LineOf(pointer), Pointer: pointer, Cause: fmt.Sprintf(format, args...)}
}
