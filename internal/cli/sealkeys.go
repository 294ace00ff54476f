package cli

import (
	"encoding/base64"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

// sealKeysFile is the flag --seal-keys.
type sealKeysFile struct{ path string }

func (f *sealKeysFile) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "seal-keys", "", "`file` of keys that encrypt subscriptions' secrets, one a line: the first seals and all open")
}

// load returns nil without the flag. An error never repeats a line.
func (f *sealKeysFile) load() ([][]byte, error) {
	if f.path == "" {
		return nil, nil
	}
	text, err := userfile.ReadText(f.path)
	if err != nil {
		return nil, err
	}
	const fix = "make one with `openssl rand -base64 32`"
	var keys [][]byte
	for i, line := range strings.Split(string(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		key, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(line, "=")))
		if err != nil || len(key) != seal.KeyBytes {
			return nil, &userfile.Error{File: userfile.Name(f.path), Line: i + 1, Cause: "a key is 32 bytes in base64, alone on its line: " + fix}
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, &userfile.Error{File: userfile.Name(f.path), Cause: "the file holds no key: " + fix}
	}
	return keys, nil
}

func (f *sealKeysFile) keys() (seal.Keys, error) {
	secrets, err := f.load()
	if err != nil {
		return nil, err
	}
	return seal.NewKeys(secrets)
}
