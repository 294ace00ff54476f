package manage

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// followedFile is a keys file as Kubernetes mounts a Secret: keys.yaml -> ..data/keys.yaml, and ..data -> a folder.
type followedFile struct {
	keysProcessor
	dir, path string
	hangups   chan os.Signal
}

func followFile(t *testing.T) followedFile {
	f := followedFile{keysProcessor: keysProcessor{t: t, said: new(keysLog)}, dir: t.TempDir(), hangups: make(chan os.Signal)}
	f.path = filepath.Join(f.dir, "keys.yaml")
	f.mount(twoKeys)
	f.must(os.Symlink("..data/keys.yaml", f.path))
	keys, err := LoadKeys(f.path)
	f.must(err)
	f.ring = NewKeyring(&Service{log: slog.New(slog.NewTextHandler(f.said, nil))}, keys)
	go f.ring.FollowFile(t.Context(), f.path, f.hangups)
	return f
}

func (f followedFile) mount(text string) {
	folder, err := os.MkdirTemp(f.dir, "..version")
	f.must(err)
	f.must(os.WriteFile(filepath.Join(folder, "keys.yaml"), []byte(text), 0o600))
	f.must(os.Symlink(folder, filepath.Join(f.dir, "..new")))
	f.must(os.Rename(filepath.Join(f.dir, "..new"), filepath.Join(f.dir, "..data")))
}

func (f followedFile) save(text string) { f.must(os.WriteFile(f.path, []byte(text), 0o600)) }

// after lets that much time pass, and wants just those of the three keys to be known.
func (f followedFile) after(d time.Duration, want string) {
	f.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var known []string
	for _, name := range []string{"first", "second", "third"} {
		if _, err := f.ring.Find(f.t.Context(), name+"-private-key"); err == nil {
			known = append(known, name)
		}
	}
	if got := strings.Join(known, " "); got != want {
		f.t.Fatalf("the known keys are %q, want %q:\n%s", got, want, f.said)
	}
}

func TestTheFileIsReadAgainWhenItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := followFile(t)
		f.after(time.Minute, "first second")
		if f.said.String() != "" {
			t.Errorf("with no change the log says %s", f.said)
		}
		first, second := f.key("first-private-key"), f.key("second-private-key")

		f.mount(strings.Replace(twoKeys, "first", "third", 1))
		f.after(time.Second, "second third")
		if gone, kept := f.ring.Check(first), f.ring.Check(second); !answers(gone, 401, "") || kept != nil {
			t.Errorf("the removed key gets %v, and the other %v", gone, kept)
		}

		f.save(strings.Replace(twoKeys, "premium", "public", 1))
		f.after(time.Second, "first second")
		if err := f.ring.Check(first); !answers(err, 401, "has changed") {
			t.Errorf("a session with the old grants gets %v", err)
		}

		f.save("keys: []")
		f.after(time.Second, "")

		f.save(twoKeys)
		f.hangups <- syscall.SIGHUP
		f.after(0, "first second")
	})
}

func TestABrokenFileKeepsTheLastGoodOneAndSaysSoOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := followFile(t)
		for i, spoil := range []func(){
			func() { f.save("keys: [{key: third-private-key") },
			func() { f.save("") },
			func() { f.save("keys:\n") },
			func() { f.hangups <- syscall.SIGHUP },
			func() { f.must(os.Remove(f.path)) },
		} {
			spoil()
			f.after(time.Minute, "first second")
			if said := f.said.String(); strings.Count(said, "the last good one stays") != i+1 || strings.Contains(said, "private-key") {
				t.Fatalf("after fault %d the log says:\n%s", i+1, said)
			}
		}
		f.save("keys: [{key: third-private-key, owner: a}]")
		f.after(time.Second, "third")
	})
}

func TestAFileThatIsStillBeingWrittenIsNotTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := followFile(t)
		f.after(time.Second+keysPoll/2, "first second")
		const half = "keys:\n  - key: third-private-key\n    owner: acme\n    sources: ['*']\n"
		f.save(half)
		f.after(keysPoll, "first second")
		f.save(half + "    skip_intent: true\n    scope: " + acmeScope)
		f.after(time.Second, "third")
		if key := f.key("third-private-key"); key.scope != acmeScope || !key.skipIntent {
			t.Errorf("the key grants %+v", key.Grants)
		}
	})
}
