package manage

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
	fieldID             = "subscription_id"
	fieldOwner          = "owner"
	fieldSecret         = "delivery_secret"
	fieldPreviousSecret = "previous_delivery_secret"
	fieldLease          = "lease_seconds"
	fieldPaused         = "paused"
	fieldSeek           = "seek"
	fieldScope          = "scope"
	fieldWebhookID      = "webhook_id"
	fieldOAuth2         = "oauth2"
	fieldTLS            = "tls"
	fieldMethod         = "delivery_method"
	fieldTemplate       = "template"
	fieldURL            = "delivery_url"
	fieldHeaders        = "headers"
	fieldProofs         = "gate_proofs"
	fieldStartFrom      = "start_from"
	// fieldExpiresAt is in files only.
	fieldExpiresAt = "expires_at"
)

// fields is a JSON object as its writer left it, so that a change keeps the rest, and adds no defaults.
type fields map[string]json.RawMessage

// parseFields reads a JSON object. An error is a *state.Problem.
func parseFields(value []byte) (fields, error) {
	value = bytes.TrimPrefix(value, []byte("\uFEFF"))
	if fault := jsonscan.Check(value); fault != nil {
		return nil, table.Invalid("", "not valid JSON: it has "+fault.Error())
	}
	if value = bytes.TrimSpace(value); value[0] != '{' {
		return nil, table.Invalid("", "must be a JSON object")
	}
	return members(value, "")
}

func members(object []byte, pointer string) (fields, error) {
	f := fields{}
	for member := range jsonscan.Members(object) {
		name := string(member.Name)
		if _, repeated := f[name]; repeated {
			return nil, table.Invalid(pointer+jsonscan.Pointer(name), "is repeated: keep one")
		}
		f[name] = member.Value
	}
	return f, nil
}

// has reports whether the field is there and not null.
func (f fields) has(name string) bool { return !jsonscan.IsNull(f[name]) }

// text returns the field if it is a string, and otherwise "".
func (f fields) text(name string) string {
	if !jsonscan.IsString(f[name]) {
		return ""
	}
	return string(jsonscan.Text(f[name]))
}

// names reports whether the field is there, even as null.
func (f fields) names(name string) bool { return f[name] != nil }

// object returns the field's members, or none if it is no object.
func (f fields) object(name string) fields {
	members, _ := parseFields(f[name]) // nil reads as empty
	return members
}

// setText sets the field to a string.
func (f fields) setText(name, text string) { f[name] = jsonscan.AppendQuoted(nil, []byte(text)) }

// setNumber sets the field to a number.
func (f fields) setNumber(name string, n int) { f[name] = json.RawMessage(strconv.Itoa(n)) }

// keep takes from old each named field that f lacks, unless it is what made old malformed.
func (f fields) keep(old fields, names ...string) {
	for _, name := range names {
		if !f.has(name) && old.has(name) && old.alone(name).check() == nil {
			f[name] = old[name]
		}
	}
}

// alone returns the least that check accepts, with that field.
func (f fields) alone(name string) fields {
	least := fields{"event_types": json.RawMessage(`["*"]`)}
	if f.has(name) {
		least[name] = f[name]
	}
	return least
}

// check validates the fields that are there, and demands only event_types. An error is a *state.Problem.
func (f fields) check() error {
	_, err := state.ParseSelection(f.encode())
	return err
}

// merge applies a JSON merge patch (RFC 7396), except that a template is replaced whole: merged, it would lose
// its nulls and the order of its keys, and keep keys of the old one. An error is a *state.Problem.
func (f fields) merge(patch fields) error {
	unknown := fields{}
	for name, value := range patch {
		if _, present := f[name]; !present && jsonscan.IsNull(value) {
			unknown[name] = value
		}
	}
	err := f.mergeAt(patch, "")
	// These nulls stay for draft to see: {"filters": null} must not pass for the removal of a filter.
	maps.Copy(f, unknown)
	return err
}

func (f fields) mergeAt(patch fields, pointer string) error {
	for name, value := range patch {
		switch {
		case jsonscan.IsNull(value):
			delete(f, name)
		case value[0] != '{' || pointer == "" && name == fieldTemplate:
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
	merged := fields{}
	if bytes.HasPrefix(target, []byte("{")) {
		for member := range jsonscan.Members(target) {
			merged[string(member.Name)] = member.Value
		}
	}
	err = merged.mergeAt(changes, pointer)
	return merged.encode(), err
}

func (f fields) encode() []byte { return f.encodeIn(slices.Sorted(maps.Keys(f))) }

func (f fields) encodeIn(order []string) []byte {
	object := []byte{'{'}
	for i, name := range order {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(jsonscan.AppendQuoted(object, []byte(name)), ':')
		object = append(object, f[name]...)
	}
	return append(object, '}')
}

// draft is a well-formed record that is not written yet.
type draft struct {
	id string
	// subscription and value are nil for a deletion.
	subscription *state.Subscription
	value        []byte
	// inClear keeps the record from being sealed.
	inClear bool
}

func deletion(id string) draft { return draft{id: id} }

// draft checks the fields as a processor would, except for the target and the tier.
// An error is a *state.Problem.
func (f fields) draft(id string) (draft, error) {
	var value bytes.Buffer
	if err := json.Compact(&value, f.encode()); err != nil {
		return draft{}, fmt.Errorf("encoding subscription %q: %w", id, err)
	}
	s, err := state.ParseSubscription(id, value.Bytes())
	return draft{id: id, subscription: s, value: value.Bytes()}, err
}
