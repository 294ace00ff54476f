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
func indentJSON(value []byte) string {
	// Indenting multiplies the size of a deeply nested value.
	const mostIndented = 128 << 10
	var out bytes.Buffer
	if len(value) > mostIndented || json.Indent(&out, value, "", "  ") != nil || out.Len() > 4*mostIndented {
		return string(value)
	}
	return out.String()
}
