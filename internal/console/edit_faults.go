package console

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// formFaults holds what is wrong with a form, by the name of the control, and finds the control of a JSON pointer.
type formFaults struct {
	List     []formFault
	controls map[string]string
}

type formFault struct{ Control, Detail string }

func (f *formFaults) add(control, detail string) {
	f.List = append(f.List, formFault{control, detail})
}

// At returns what is wrong with a control, or "".
func (f *formFaults) At(control string) string {
	for _, fault := range f.List {
		if fault.Control == control {
			return fault.Detail
		}
	}
	return ""
}

// place notes that a pointer, and all under it that has no place of its own, comes from a control. The first one holds.
func (f *formFaults) place(pointer, control string) {
	if f.controls == nil {
		f.controls = map[string]string{}
	}
	if f.controls[pointer] == "" {
		f.controls[pointer] = control
	}
}

// controlOf returns "" for a pointer that no control stands for.
func (f *formFaults) controlOf(pointer string) string {
	for ; pointer != ""; pointer = pointer[:max(strings.LastIndexByte(pointer, '/'), 0)] {
		if control := f.controls[pointer]; control != "" {
			return control
		}
	}
	return ""
}

// jsonObject is an object whose members stay as they were written.
type jsonObject map[string]json.RawMessage

var jsonNull = json.RawMessage("null")

// encodeJSON is for values that always encode. It leaves < and & alone, which a template would otherwise send escaped.
func encodeJSON[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}

func quoteJSON(text string) json.RawMessage {
	return jsonscan.AppendQuoted(nil, []byte(strings.ToValidUTF8(text, "\uFFFD")))
}

// indentJSON keeps the order of keys and the digits of numbers. What is not JSON stays as it is.
func indentJSON(value []byte) string { return indentWithin(256<<10, value) }

// indentWithin also leaves a value as it is if its layout could add more than that many bytes.
func indentWithin(most int, value []byte) string {
	var out bytes.Buffer
	if layoutBytes(value) > most || json.Indent(&out, value, "", "  ") != nil {
		return string(value)
	}
	return out.String()
}

// layoutBytes is the most that indenting adds. For a deeply nested value that is hundreds of times its size.
func layoutBytes(value []byte) (added int) {
	depth, quoted := 0, false
	for i := 0; i < len(value); i++ {
		switch b := value[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '{' || b == '[':
			depth++
			added += 2 * (1 + 2*depth) // with the line that closes it
		case b == '}' || b == ']':
			depth = max(depth-1, 0)
		case b == ',':
			added += 1 + 2*depth
		case b == ':':
			added++
		}
	}
	return added
}
