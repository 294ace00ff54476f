package event

import (
	"strconv"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// The functions of this file take valid JSON without white space around it, or nil.

func isObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }
func isArray(value []byte) bool  { return len(value) > 0 && value[0] == '[' }

func isContainer(value []byte) bool { return isObject(value) || isArray(value) }

// opened returns the object or array that a string holds, and any other value as it is.
func opened(value []byte) []byte {
	if jsonscan.IsString(value) {
		if held := trimSpace(jsonscan.Text(value)); isContainer(held) && jsonscan.Valid(held) {
			return held
		}
	}
	return value
}

// child returns a member or an element, or nil. Of a repeated key the last counts, as in filters.
func child(value []byte, segment string) (found []byte) {
	if isObject(value) {
		for m := range jsonscan.Members(value) {
			if string(m.Name) == segment {
				found = m.Value
			}
		}
	} else if index, err := strconv.Atoi(segment); err == nil && isArray(value) {
		for i, element := range jsonscan.Elements(value) {
			if i == index {
				return element
			}
		}
	}
	return found
}

// isWhole reports whether the value has all that the matcher demands of an envelope.
func isWhole(value []byte) bool {
	if !isObject(value) {
		return false
	}
	var id, source, kind bool
	for m := range jsonscan.Members(value) {
		switch filled := jsonscan.IsString(m.Value) && len(m.Value) > len(`""`); string(m.Name) {
		case "id":
			id = filled
		case "source":
			source = filled
		case "type":
			kind = filled
		}
	}
	return id && source && kind
}
