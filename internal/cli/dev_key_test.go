package cli

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDevKeepsOneKeyForItsAPI(t *testing.T) {
	dataDir := t.TempDir()
	var first string
	for range 2 {
		in := launchDev(t, dataDir, "--api", "--api-listen", "127.0.0.1:0")
		path := in.says(`key for it is in (\S+)\n`)
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		key := strings.TrimSpace(string(text))
		if first == "" {
			first = key
		}
		url := "http://" + in.says(`listener=api address=(\S+)`) + "/eep/subscriptions"
		if status, body := fetched(t, http.MethodGet, url, "", http.Header{"Authorization": {"Bearer " + first}}); status != http.StatusOK {
			t.Errorf("the key gets %d: %s", status, body)
		}
		in.stopsCleanly()
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("others may read the key: %v, %v", info, err)
		}
		if strings.Contains(in.stdout.String()+in.stderr.String(), key) {
			t.Error("the key was printed")
		}
	}
	if err := os.WriteFile(filepath.Join(dataDir, "api-key"), []byte("two words"), 0o600); err != nil {
		t.Fatal(err)
	}
	launchDev(t, dataDir, "--api", "--api-listen", "127.0.0.1:0").exits(exitFailure, "without spaces", "remove the file")
}

func TestDevMakesNoKeyBesideAKeysFile(t *testing.T) {
	dataDir := t.TempDir()
	in := launchDev(t, dataDir, "--api-listen", "127.0.0.1:0", "--api-keys", saved(t, "keys.yaml", "keys: [{key: a-long-random-string, owner: o, admin: true}]"))
	in.says(`Ready: `)
	in.stopsCleanly()
	if _, err := os.Stat(filepath.Join(dataDir, "api-key")); !os.IsNotExist(err) {
		t.Errorf("there is a key: %v", err)
	}
}

func TestABadIdentityIsWrongUsage(t *testing.T) {
	launchDev(t, t.TempDir(), "--did", "example.com").exits(exitUsage, "--did must be", "did:web:example.com")
	launch(t, "", "run", "--brokers", vacatedAddress(t), "--public-url", "example.com").exits(exitUsage, "--public-url must be")
}

func TestDevWritesItsKeyOnlyToAFileOfItsOwn(t *testing.T) {
	elsewhere := filepath.Join(t.TempDir(), "shared")
	for name, leave := range map[string]func(path string) error{
		"an empty file that all may read": func(path string) error { return errors.Join(os.WriteFile(path, nil, 0o600), os.Chmod(path, 0o644)) },
		"a link to nothing":               func(path string) error { return os.Symlink(elsewhere, path) },
	} {
		key := devKeyIn(t.TempDir())
		if err := leave(string(key)); err != nil {
			t.Fatal(err)
		}
		if _, err := key.load(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if info, err := os.Lstat(string(key)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: others may read the key: %v", name, err)
		}
	}
}

func TestDevSaysWhenOthersMayReadItsKey(t *testing.T) {
	key := devKeyIn(t.TempDir())
	if _, err := key.load(); err != nil {
		t.Fatal(err)
	}
	for mode, warned := range map[os.FileMode]bool{0o600: false, 0o640: true, 0o602: true} {
		if err := os.Chmod(string(key), mode); err != nil {
			t.Fatal(err)
		}
		if advice := key.advice(":8081"); strings.Contains(advice, "other users") != warned {
			t.Errorf("with the mode %s it says %q", mode, advice)
		}
	}
}
