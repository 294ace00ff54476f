package manage

import (
	"bytes"

	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

// NewToken returns the text of a new key.
func NewToken() string { return apikey.NewToken() }

// LoadAdminKey reads a file that holds nothing but the token of an admin's key.
func LoadAdminKey(path, owner string) (Keys, error) {
	text, err := userfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	entry := keyEntry{Key: string(bytes.TrimSpace(text)), Fields: apikey.Fields{Owner: owner, Admin: true}}
	if _, fault := entry.fault(); fault != "" {
		return nil, &userfile.Error{File: path, Cause: "the key " + fault}
	}
	return Keys{{
		hash: apikey.HashOf(entry.Key), inFile: true, short: len(entry.Key) < advisedKeyLength,
		Grants: grantsOf(entry.Fields, "", Limits{}),
	}}, nil
}
