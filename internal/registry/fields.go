package registry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// The fields that are read or set on a user's behalf.
const (
	FieldID             = "subscription_id"
	FieldOwner          = "owner"
	FieldSecret         = "delivery_secret"
	FieldPreviousSecret = "previous_delivery_secret"
	FieldLease          = "lease_seconds"
	FieldPaused         = "paused"
	FieldSeek           = "seek"
)

// Fields is a JSON object as its writer left it, so that a change keeps the rest, and adds no defaults.
type Fields map[string]json.RawMessage

// ParseFields reads a JSON object. An error is a *state.Problem.
func ParseFields(value []byte) (Fields, error) {
	value = bytes.TrimPrefix(value, []byte("\uFEFF"))
	if fault := jsonscan.Check(value); fault != nil {
		return nil, table.Invalid("", "not valid JSON: it has "+fault.Error())
	}
	if value = bytes.TrimSpace(value); value[0] != '{' {
		return nil, table.Invalid("", "must be a JSON object")
	}
	return members(value, "")
}

func members(object []byte, pointer string) (Fields, error) {
	f := Fields{}
	for member := range jsonscan.Members(object) {
		name := string(member.Name)
		if _, repeated := f[name]; repeated {
			return nil, table.Invalid(pointer+jsonscan.Pointer(name), "is repeated: keep one")
		}
		f[name] = member.Value
	}
	return f, nil
}

// Has reports whether the field is there and not null.
func (f Fields) Has(name string) bool { return !jsonscan.IsNull(f[name]) }

// Text returns the field if it is a string, and otherwise "".
func (f Fields) Text(name string) string {
	if !jsonscan.IsString(f[name]) {
		return ""
	}
	return string(jsonscan.Text(f[name]))
}

// SetText sets the field to a string.
func (f Fields) SetText(name, text string) { f[name] = jsonscan.AppendQuoted(nil, []byte(text)) }

// SetNumber sets the field to a number.
func (f Fields) SetNumber(name string, n int) { f[name] = json.RawMessage(strconv.Itoa(n)) }

// Keep takes from stored each named field that f lacks, unless it is what made stored malformed.
func (f Fields) Keep(stored Fields, names ...string) {
	for _, name := range names {
		if f.Has(name) || !stored.Has(name) {
			continue
		}
		alone := Fields{"event_types": json.RawMessage(`["*"]`), name: stored[name]}
		if alone.Check() == nil {
			f[name] = stored[name]
		}
	}
}

// Check judges the fields that are there, and demands only event_types. An error is a *state.Problem.
func (f Fields) Check() error {
	_, err := state.ParseSelection(f.encode())
	return err
}

// Merge applies a JSON merge patch (RFC 7396). An error is a *state.Problem.
func (f Fields) Merge(patch Fields) error {
	unknown := Fields{}
	for name, value := range patch {
		if _, present := f[name]; !present && jsonscan.IsNull(value) {
			unknown[name] = value
		}
	}
	err := f.merge(patch, "")
	// These nulls stay for Draft to see: {"filters": null} must not pass for the removal of a filter.
	maps.Copy(f, unknown)
	return err
}

func (f Fields) merge(patch Fields, pointer string) error {
	for name, value := range patch {
		switch {
		case jsonscan.IsNull(value):
			delete(f, name)
		case value[0] != '{':
			f[name] = value
		default:
			merged, err := mergeObject(f[name], value, pointer+jsonscan.Pointer(name))
			if err != nil {
				return err
			}
			f[name] = merged
		}
	}
	return nil
}

func mergeObject(target, patch []byte, pointer string) (json.RawMessage, error) {
	changes, err := members(patch, pointer)
	if err != nil {
		return nil, err
	}
	merged := Fields{}
	if bytes.HasPrefix(target, []byte("{")) {
		for member := range jsonscan.Members(target) {
			merged[string(member.Name)] = member.Value
		}
	}
	err = merged.merge(changes, pointer)
	return merged.encode(), err
}

func (f Fields) encode() []byte {
	object := []byte{'{'}
	for i, name := range slices.Sorted(maps.Keys(f)) {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(jsonscan.AppendQuoted(object, []byte(name)), ':')
		object = append(object, f[name]...)
	}
	return append(object, '}')
}

// Draft is a well-formed record that is not written yet.
type Draft struct {
	Subscription *state.Subscription
	value        []byte
}

// Draft checks the fields as a processor would, but for the target and the tier.
// An error is a *state.Problem.
func (f Fields) Draft(id string) (Draft, error) {
	var value bytes.Buffer
	if err := json.Compact(&value, f.encode()); err != nil {
		return Draft{}, fmt.Errorf("encoding subscription %q: %w", id, err)
	}
	s, err := state.ParseSubscription(id, value.Bytes())
	return Draft{Subscription: s, value: value.Bytes()}, err
}
