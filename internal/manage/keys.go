package manage

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

// A shorter key is accepted with a warning: nothing limits the rate of guesses.
const advisedKeyLength = 16

// Keys lists who may call.
type Keys []Key

// Key is one entry of the keys file.
type Key struct {
	// digest has the same length for every key, so that a comparison tells nothing of a key's length.
	digest [sha256.Size]byte
	short  bool
	Grants
}

type keysFile struct {
	Keys []keyEntry `json:"keys"`
}

type keyEntry struct {
	Key string `json:"key"`
	KeyFields
}

// LoadKeys reads a keys file, in YAML or JSON. An error names the line, and never a key.
func LoadKeys(path string) (Keys, error) {
	document, err := userfile.ReadOne(path, nil, `object with a list of "keys"`)
	if err != nil {
		return nil, err
	}
	return keysIn(document)
}

func keysIn(document userfile.Document) (Keys, error) {
	file, err := userfile.Decode[keysFile](document)
	if err != nil {
		return nil, err
	}
	if len(file.Keys) == 0 {
		return nil, document.Errorf("/keys", `there is no key: list at least one, as in {key: "...", owner: ops, admin: true}`)
	}
	keys := make(Keys, len(file.Keys))
	lines := make(map[string]string, len(file.Keys))
	for i, entry := range file.Keys {
		at := fmt.Sprintf("/keys/%d", i)
		if field, fault := entry.fault(); fault != "" {
			return nil, document.Errorf(at+field, "%s", fault)
		}
		if first, repeated := lines[entry.Key]; repeated {
			return nil, document.Errorf(at+"/key", "the same key is on line %d: give each entry its own", document.LineOf(first))
		}
		lines[entry.Key] = at + "/key"
		keys[i] = Key{
			digest: sha256.Sum256([]byte(entry.Key)), short: len(entry.Key) < advisedKeyLength,
			Grants: entry.grants(Limits{}),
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
	return e.KeyFields.fault()
}

// WarnOfMistakes logs what is valid in the keys but cannot have been meant.
func (keys Keys) WarnOfMistakes(gates *filter.Gates, log *slog.Logger) {
	for _, k := range keys {
		if k.short {
			log.Warn("an API key is short enough to guess: use 16 or more random characters", "owner", k.owner)
		}
		if !k.admin && len(k.sources) == 0 {
			log.Warn(`an API key has no sources, and cannot subscribe: list some, or "*" for all`, "owner", k.owner)
		}
		for _, tier := range k.tiers {
			if _, err := filter.Compile(filter.Selection{EventTypes: []string{"*"}, Tier: tier}, gates); err != nil {
				log.Warn("an API key has a tier that --gates does not define", "owner", k.owner, "tier", tier)
			}
		}
	}
}

// Find returns nil for an unknown token. It compares with every key, each in constant time.
func (keys Keys) Find(token string) *Key {
	digest, found := sha256.Sum256([]byte(token)), -1
	for i := range keys {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], keys[i].digest[:]), i, found)
	}
	if found < 0 {
		return nil
	}
	return &keys[found]
}
