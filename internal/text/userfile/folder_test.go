package userfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

func TestAFolderGivesItsFilesAtAnyDepthAndBehindLinks(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	for _, name := range []string{"in/b.YML", "in/a/c.json", "in/README.md", "in/b.yaml~", "in/.github/ci.yaml", "in/._b.yaml", "beside/d.jsonl", "none/notes.txt"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.Symlink("../beside", "in/linked"), os.Symlink("..", "in/a/loop")); err != nil {
		t.Fatal(err)
	}
	if got, err := Files("in"); err != nil || !slices.Equal(got, []string{"in/a/c.json", "in/b.YML", "in/linked/d.jsonl"}) {
		t.Errorf("the files are %q, %v", got, err)
	}
	if _, err := Files("none"); err == nil || !strings.Contains(err.Error(), "none: the folder has no file") {
		t.Errorf("a folder without files gives %v", err)
	}
	if err := os.Symlink("gone", "in/broken"); err != nil {
		t.Fatal(err)
	}
	if _, err := Files("in"); err == nil || !strings.Contains(err.Error(), "cannot read in/broken") {
		t.Errorf("a broken link gives %v", err)
	}
}

func TestYAMLKeepsOrderDigitsAndText(t *testing.T) {
	object := `{"z":[1.0,1e999,-0,12345678901234567890123,1E+5,null,true,{},[]],"<<":"<<","":"010","t":["true","null","~","*","2026-01-31","1_0","a, b",
		" a\n  b \n\n","\u2028\u0085\u001b\ufeff\r","${A}","é\ud83d\ude00"],"pem":"-----BEGIN X-----\nAAAA\n-----END X-----\n"}`
	text, err := YAML([]byte(object))
	if err != nil || !strings.Contains(string(text), "pem: |\n  -----BEGIN X-----\n") {
		t.Errorf("it gives %v and\n%s", err, text)
	}
	if _, err := YAML([]byte(`{"a":1,"a":2}`)); !errors.Is(err, ErrNotYAML) {
		t.Errorf("a repeated key gives %v", err)
	}
}

func FuzzYAMLHoldsAnyText(f *testing.F) {
	f.Add("a: b")
	f.Add("-----BEGIN \n a \n")
	f.Fuzz(func(t *testing.T, text string) {
		quoted := string(jsonscan.AppendQuoted(nil, []byte(strings.ToValidUTF8(text, "?"))))
		if _, err := YAML([]byte(`{"in":{` + quoted + `:` + quoted + `},"list":[` + quoted + `]}`)); err != nil {
			t.Fatalf("%s: %v", quoted, err)
		}
	})
}
