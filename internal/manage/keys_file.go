package manage

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

// A shorter key is accepted with a warning: nothing limits the rate of guesses.
const advisedKeyLength = 16

// Keys lists the entries of a keys file.
type Keys []Key

type keysFile struct {
	Keys []keyEntry `json:"keys"`
}

type keyEntry struct {
	Key string `json:"key"`
	apikey.Fields
}

// LoadKeys reads a keys file, in YAML or JSON. It may list no key. An error names the line, and never a key.
func LoadKeys(path string) (Keys, error) {
	text, err := userfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	return keysFrom(path, text)
}

func keysFrom(path string, text []byte) (Keys, error) {
	const wanted = `object with a list of "keys"`
	switch documents, err := userfile.Parse(path, text); {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, &userfile.Error{File: path, Cause: "the file is empty: it must hold one " + wanted}
	case len(documents) > 1:
		return nil, documents[1].Errorf("", "a second document starts here: the file must hold just one %s", wanted)
	default:
		return keysIn(documents[0])
	}
}

func keysIn(document userfile.Document) (Keys, error) {
	file, err := userfile.Decode[keysFile](document)
	if err != nil {
		return nil, withoutKeys(err)
	}
	// Unlike an empty list, a missing one may be a file that was cut short.
	if file.Keys == nil {
		return nil, document.Errorf("/keys", `there is no key: list at least one, as in {key: "...", owner: ops, admin: true}`)
	}
	var written struct{ Keys []writtenScope }
	_ = json.Unmarshal(document.JSON, &written) // it has just been decoded

	keys := make(Keys, len(file.Keys))
	lines := make(map[string]string, len(file.Keys))
	for i, entry := range file.Keys {
		at := fmt.Sprintf("/keys/%d", i)
		if field, fault := entry.fault(); fault != "" {
			return nil, document.Errorf(at+field, "%s", fault)
		}
		if written.Keys[i].blank() && !entry.Admin {
			return nil, document.Errorf(at+"/scope", blankScope)
		}
		if first, repeated := lines[entry.Key]; repeated {
			return nil, document.Errorf(at+"/key", "the same key is on line %d: give each entry its own", document.LineOf(first))
		}
		lines[entry.Key] = at + "/key"
		keys[i] = Key{
			hash: apikey.HashOf(entry.Key), inFile: true, short: len(entry.Key) < advisedKeyLength,
			Grants: grantsOf(entry.Fields, scope.Text(entry.Scope), Limits{}),
		}
	}
	return keys, nil
}

func (e keyEntry) fault() (field, fault string) {
	switch {
	case e.Key == "":
		return "/key", "is required: give a long random string, such as `openssl rand -hex 32` prints"
	case strings.ContainsFunc(e.Key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "/key", "must be ASCII without spaces, to fit an Authorization header"
	}
	return e.Fault()
}

// writtenScope tells a scope that came out null, as from a template with a missing value, from none at all.
type writtenScope struct{ Scope json.RawMessage }

func (w writtenScope) blank() bool { return string(w.Scope) == "null" }

const blankScope = "is empty: give a filter, or leave the field out for a key that may see every event of its sources"

// A name that is as long as a sound key, or has a digit or a colon, may be a key: YAML reads {key:abc} as one name.
var (
	unknownField  = regexp.MustCompile(`^unknown field "(.*?)": (did you mean|the fields here)`)
	harmlessField = regexp.MustCompile(`^[A-Za-z_ -]{1,15}$`)
)

// withoutKeys takes out of an error the name of an unknown field, if that may be a key.
func withoutKeys(err error) error {
	fault, is := errors.AsType[*userfile.Error](err)
	if !is {
		return err
	}
	found := unknownField.FindStringSubmatch(fault.Cause)
	if found == nil || harmlessField.MatchString(found[1]) || strings.Contains(fault.Pointer, "/limits/") {
		return err
	}
	return &userfile.Error{File: fault.File, Line: fault.Line, Cause: "unknown field, which is not shown as it may be a key: " +
		`write an entry as {key: "...", owner: acme}, with a space after each colon`}
}
