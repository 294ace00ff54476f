package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// mostFormRows bounds a list of conditions, headers or metadata. It is above what any of them may have.
const mostFormRows = 32

// The types of a condition's value. The user states it, since a filter never takes 42 for "42".
const (
	valueText    = "text"
	valueNumber  = "number"
	valueBoolean = "boolean"
	valueJSON    = "json"
)

var (
	valueTypes = []formOption{{valueText, "text"}, {valueNumber, "number"}, {valueBoolean, "true or false"}, {valueJSON, "JSON"}}
	operators  = []formOption{
		{"eq", "is"}, {"ne", "is not"}, {"in", "is one of"}, {"nin", "is none of"}, {"prefix", "starts with"}, {"suffix", "ends with"},
		{"contains", "contains"}, {"exists", "exists"}, {"gt", "is above"}, {"gte", "is at least"}, {"lt", "is below"}, {"lte", "is at most"},
	}
)

// filterRow is a condition of the filter builder as it was typed or, with Match, a group. A whole filter is a group.
// Its controls are Name + ".path" and so on, and the names of its rows add their place: filter.1.0.path.
type filterRow struct {
	Name                  string
	Path, Op, Type, Value string
	Match                 string
	Rows                  []filterRow
}

func readFilter(form url.Values, name string) filterRow {
	return readGroup(form, name, true)
}

func readGroup(form url.Values, name string, top bool) filterRow {
	group := filterRow{Name: name, Match: cmp.Or(form.Get(name+".match"), "all")}
	for i := range mostFormRows {
		switch row := name + "." + strconv.Itoa(i); {
		case top && form.Has(row+".match"):
			group.Rows = append(group.Rows, readGroup(form, row, false))
		case form.Has(row + ".path"):
			group.Rows = append(group.Rows, filterRow{
				Name: row, Path: form.Get(row + ".path"), Op: cmp.Or(form.Get(row+".op"), "eq"),
				Type: cmp.Or(form.Get(row+".type"), valueText), Value: form.Get(row + ".value"),
			})
		}
	}
	return group
}

// writeFilter is the reverse of readFilter and build.
func writeFilter(form url.Values, name, match string, conditions []filter.Condition) {
	form.Set(name+".match", match)
	for i, c := range conditions {
		row := name + "." + strconv.Itoa(i)
		if c.Match != "" {
			writeFilter(form, row, c.Match, c.Conditions)
			continue
		}
		kind, text := spellOperand(c.Op, c.Value)
		form.Set(row+".path", c.Path)
		form.Set(row+".op", c.Op)
		form.Set(row+".type", kind)
		form.Set(row+".value", text)
	}
}

// addRow adds an empty row to a list, at its first free place after all others, and returns the row's name.
func addRow(form url.Values, list, control string) string {
	next := 0
	for i := range mostFormRows - 1 {
		if row := list + "." + strconv.Itoa(i); form.Has(row+".path") || form.Has(row+".match") || form.Has(row+".name") {
			next = i + 1
		}
	}
	row := list + "." + strconv.Itoa(next)
	if !form.Has(row + "." + control) {
		form.Set(row+"."+control, "")
	}
	return row
}

// changeRows does what one of the buttons "add", "group" and "remove" asks, and returns the control that is to have the focus.
func changeRows(form url.Values, action string) (focus string) {
	switch verb, name, _ := strings.Cut(action, ":"); verb {
	case "add":
		return addRow(form, name, "path") + ".path"
	case "pair":
		return addRow(form, name, "name") + ".name"
	case "group":
		group := addRow(form, name, "match")
		form.Set(group+".match", map[bool]string{true: "all", false: "any"}[form.Get(name+".match") == "any"])
		first := addRow(form, group, "path")
		addRow(form, group, "path")
		return first + ".path"
	case "remove":
		for control := range form {
			if strings.HasPrefix(control, name+".") {
				delete(form, control)
			}
		}
		list, _, _ := strings.Cut(name, ".")
		return list + ".add"
	}
	return ""
}

// build returns the group's conditions without the rows that are empty, and notes the control of each pointer.
func (g filterRow) build(pointer string, faults *formFaults) (conditions []filter.Condition) {
	for _, row := range g.Rows {
		at := pointer + "/conditions/" + strconv.Itoa(len(conditions))
		if row.Match != "" {
			if inner := row.build(at, faults); len(inner) > 0 {
				conditions = append(conditions, filter.Condition{Match: row.Match, Conditions: inner})
			}
			continue
		}
		if strings.TrimSpace(row.Path) == "" && row.Value == "" {
			continue
		}
		faults.place(at, row.Name+".path")
		faults.place(at+"/value", row.Name+".value")
		value, err := parseOperand(row.Op, row.Type, row.Value)
		if err != nil {
			faults.add(row.Name+".value", err.Error())
		}
		conditions = append(conditions, filter.Condition{Path: row.Path, Op: row.Op, Value: value})
	}
	return conditions
}

// encode returns nil for a filter without conditions.
func (g filterRow) encode(pointer string, faults *formFaults) json.RawMessage {
	conditions := g.build(pointer, faults)
	if len(conditions) == 0 {
		return nil
	}
	return encodeJSON(filter.Filter{Match: g.Match, Conditions: conditions})
}

// parseOperand never converts a number, so that it keeps its digits.
func parseOperand(op, kind, text string) (json.RawMessage, error) {
	if op == "exists" {
		return nil, nil
	}
	if op != "in" && op != "nin" || kind == valueJSON {
		return parseScalar(kind, text)
	}
	list := []json.RawMessage{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		value, err := parseScalar(kind, item)
		if err != nil {
			return nil, err
		}
		list = append(list, value)
	}
	return encodeJSON(list), nil
}

func parseScalar(kind, text string) (json.RawMessage, error) {
	switch trimmed := strings.TrimSpace(text); kind {
	case valueNumber:
		return parseNumber(trimmed)
	case valueBoolean:
		if trimmed != "true" && trimmed != "false" {
			return nil, errors.New("must be true or false")
		}
		return json.RawMessage(trimmed), nil
	case valueJSON:
		return parseJSONText(trimmed)
	default:
		return quoteJSON(text), nil
	}
}

func parseNumber(text string) (json.RawMessage, error) {
	if text == "" || !strings.ContainsRune("-0123456789", rune(text[0])) || !jsonscan.Valid([]byte(text)) {
		return nil, errors.New("must be a number, such as 42 or 0.5, with no unit, separator or leading zero")
	}
	return json.RawMessage(text), nil
}

func parseJSONText(text string) (json.RawMessage, error) {
	if fault := jsonscan.Check([]byte(text)); fault != nil {
		return nil, fmt.Errorf("is not valid JSON: it has %w", fault)
	}
	return encodeJSON(json.RawMessage(text)), nil
}

// spellOperand returns the plainest type and text that parseOperand turns back into the value.
func spellOperand(op string, value json.RawMessage) (kind, text string) {
	if op == "exists" || len(value) == 0 {
		return valueText, ""
	}
	value = encodeJSON(value)
	items := [][]byte{value}
	if value[0] == '[' {
		items = nil
		for _, item := range jsonscan.Elements(value) {
			items = append(items, item)
		}
	}
	var texts []string
	for _, item := range items {
		if jsonscan.IsString(item) {
			item = jsonscan.Text(item)
		}
		texts = append(texts, string(item))
	}
	// A browser takes line breaks out of a one-line control.
	if text = strings.Join(texts, ", "); !strings.ContainsFunc(text, unicode.IsControl) {
		kinds := []string{valueText, valueNumber, valueBoolean}
		if i := slices.IndexFunc(kinds, func(kind string) bool {
			again, _ := parseOperand(op, kind, text) // nil differs
			return bytes.Equal(again, value)
		}); i >= 0 {
			return kinds[i], text
		}
	}
	return valueJSON, string(value)
}
