package userfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/internal/text/suggest"
)

// Decode reads a document into a T made of structs with json tags, maps, slices, strings, booleans and numbers.
// Unlike encoding/json it refuses a field that is unknown, repeated or in another letter case, and says on which line.
func Decode[T any](d Document) (T, error) {
	var decoded T
	if err := d.checkShape(placed{text: d.laidOut, line: d.Line}, reflect.TypeFor[T](), ""); err != nil {
		return decoded, err
	}
	if err := json.Unmarshal(d.JSON, &decoded); err != nil {
		return decoded, d.Errorf("", "%v", err)
	}
	return decoded, nil
}

func (d Document) checkShape(value placed, shape reflect.Type, pointer string) error {
	for shape.Kind() == reflect.Pointer {
		shape = shape.Elem()
	}
	found := kindOf(value.text)
	if found == "null" {
		return nil
	}
	if own, has := reflect.TypeAssert[json.Unmarshaler](reflect.New(shape)); has {
		if err := own.UnmarshalJSON(value.text); err != nil {
			return d.Errorf(pointer, "%v", err)
		}
		return nil
	}
	if wanted := kindFor(shape); found != wanted {
		return d.Errorf(pointer, "expected %s, but found %s%s", wanted, found, kindHint(wanted, found))
	}
	seen := map[string]bool{}
	for _, member := range value.members() {
		at := pointer + jsonscan.Pointer(member.name)
		if seen[member.name] {
			return d.Errorf(at, "field %q is repeated: remove one", member.name)
		}
		seen[member.name] = true
		inner, err := memberShape(shape, member.name)
		if err != nil {
			return d.Errorf(at, "%v", err)
		}
		if err := d.checkShape(member, inner, at); err != nil {
			return err
		}
	}
	return nil
}

func memberShape(shape reflect.Type, name string) (reflect.Type, error) {
	if shape.Kind() != reflect.Struct {
		return shape.Elem(), nil
	}
	var known []string
	for _, field := range reflect.VisibleFields(shape) {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if tag == "" || tag == "-" {
			continue
		}
		if tag == name {
			return field.Type, nil
		}
		known = append(known, tag)
	}
	if nearest := suggest.Nearest(name, known); nearest != "" {
		return nil, fmt.Errorf("unknown field %q: did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("unknown field %q: the fields here are %s", name, strings.Join(known, ", "))
}

// kindFor returns the words that kindOf has for the JSON of a Go type.
func kindFor(shape reflect.Type) string {
	switch shape.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	default:
		return "a number"
	}
}

func kindHint(wanted, found string) string {
	switch {
	case wanted == "a list" && found == "text":
		return ": put it in [ ]"
	case wanted == "text" && slices.Contains([]string{"a number", "true or false"}, found):
		return ": put it in quotes"
	}
	return ""
}
