package api

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const twoKeys = `keys:
  - {key: first-private-key, owner: acme, sources: ["did:a", "did:b:*"], tiers: [premium]}
  - key: second-private-key
    owner: ops
    admin: true
`

func mustParseKeys(t *testing.T, text string) manage.Keys {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	keys, err := manage.LoadKeys(path)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestOnlyAWholeBearerKeyIsKnown(t *testing.T) {
	keys := mustParseKeys(t, "\uFEFF# who may call\r\n"+strings.ReplaceAll(twoKeys, "\n", "\r\n"))
	for header, want := range map[string]*manage.Key{
		"Bearer first-private-key": &keys[0], "bearer  second-private-key": &keys[1],
		"": nil, "Bearer": nil, "Bearer ": nil, "first-private-key": nil, "Basic first-private-key": nil,
		"Bearer first-private-ke": nil, "Bearer first-private-key2": nil, "Bearer FIRST-PRIVATE-KEY": nil,
	} {
		if got, _ := (&server{Config{Keys: manage.NewKeyring(nil, keys)}}).authenticate(&http.Request{Header: http.Header{"Authorization": {header}}}); got != want {
			t.Errorf("%q is taken for %+v", header, got)
		}
	}
}
