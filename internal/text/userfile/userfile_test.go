package userfile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

var twoObjects = []string{`{"id":"é😀","n":9007199254740993,"tags":["a#b","c//d"]}`, `{"id":"b","n":1.50,"tags":[]}`}

var spellings = map[string]string{
	"lines.jsonl":  twoObjects[0] + "\n\n  " + twoObjects[1] + "\n",
	"joined.jsonl": twoObjects[0] + "\n" + byteOrderMark + twoObjects[1],
	"array.json":   "[\n\t" + twoObjects[0] + ",\n\t" + twoObjects[1] + "\n]\n",
	"json.yaml":    twoObjects[0] + "\n---\n" + twoObjects[1],
	"comments.json": `# two objects
{
  "id": "é😀", // the "first
  "n": 9007199254740993, /* exact,
  as written */
  "tags": ["a#b", "c//d"]
}
` + twoObjects[1],
	"documents.yaml": `# two objects
---
id: é😀   # the first
n: 9007199254740993

tags:
  - a#b
  - c//d
---
---
id: b
n: +1.50
tags: []
`,
	"list":      "  - id: é😀\n    n: 0x20000000000001\n    tags: [a#b, c//d]\n  - {id: b, n: 1.50, tags: []}\n",
	"flow.yaml": "{id: é😀, n: 9_007_199_254_740_993, tags: [a#b, c//d]}\n---\n{id: b, n: 1.50, tags: []}",
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

var savings = map[string]func(string) string{
	"plain":          func(s string) string { return s },
	"BOM":            func(s string) string { return byteOrderMark + s },
	"CRLF":           func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"UTF-16LE":       func(s string) string { return inUTF16(byteOrderMark+s, binary.LittleEndian) },
	"UTF-16BE":       func(s string) string { return inUTF16(byteOrderMark+s, binary.BigEndian) },
	"UTF-16, no BOM": func(s string) string { return inUTF16(s, binary.LittleEndian) },
	"UTF-32LE": func(s string) string {
		var encoded []byte
		for _, r := range byteOrderMark + s {
			encoded = binary.LittleEndian.AppendUint32(encoded, uint32(r))
		}
		return string(encoded)
	},
}

func texts(documents []Document) []string {
	var all []string
	for _, document := range documents {
		all = append(all, string(document.JSON))
	}
	return all
}

func TestEverySpellingAndSavingGivesTheSameDocuments(t *testing.T) {
	for name, text := range spellings {
		for how, save := range savings {
			documents, err := Parse(name, []byte(save(text)))
			if got := texts(documents); err != nil || !slices.Equal(got, twoObjects) {
				t.Errorf("%s saved as %s: got %q, %v", name, how, got, err)
			}
		}
	}
}

func TestValuesSurvive(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": 1, "a": "\u00e9<"}`:                           `{"a": 1, "a": "\u00e9<"}`,
		"at: 2026-01-02T03:04:05Z\nurl: http://x/?a&b":       `{"at":"2026-01-02T03:04:05Z","url":"http://x/?a&b"}`,
		"a: no\nb: TRUE\nc: ~\nd:\n7: '7'":                   `{"a":"no","b":true,"c":null,"d":null,"7":"7"}`,
		"n: [.5, 5., 1e3, -0o17, 1234567890123456789012345]": `{"n":[0.5,5,1e3,-15,1234567890123456789012345]}`,
		"a: &base {x: 1, y: 2}\nb:\n  <<: *base\n  y: 3":     `{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}`,
		"text: |\n  one\n  two\n":                            `{"text":"one\ntwo\n"}`,
	} {
		documents, err := Parse("f", []byte(text))
		if got := texts(documents); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestFaultsNameFileLineAndCause(t *testing.T) {
	const bomb = "a: &a [x,x,x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b,*b]\n" +
		"d: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c,*c]\ne: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d,*d]\nf: [*e,*e,*e,*e,*e,*e,*e,*e,*e,*e]"
	for _, c := range []struct{ text, place, cause string }{
		{"{}\n{\"a\": tru}\n{}", "f:2:", "not valid JSON"},
		{"{}\n{\"a\": 1\n{}", "f:2:", "never closed"},
		{"{}\n\n{\"a\": [1,", "f:3:", "never closed"},
		{"{\n\"a\": 1,\n}", "f:2:", "remove the comma"},
		{"{\n\"a\": 1\n\"b\": 2}", "f:3:", "comma missing"},
		{"{\n“a”: 1}", "f:2:", "straight double quotes"},
		{"{\n\"a\": \"b\n}", "f:2:", "not closed"},
		{"{\n\"a\":\u00a01}", "f:2:", `\u00a0`},
		{"[{},\n 7]", "f:2:", "found a number"},
		{"just words", "f:1:", "found text"},
		{"a: 1\nb: caf\xe9", "f:2:", "UTF-8"},
		{"\xff\xfea\x00b", "f:", "cut short"},
		{"a: 1\nb: 2\na: 3", "f:3:", "repeated from line 1"},
		{"a: 1\nb:\n\t- x", "f:3:", "tab"},
		{"a: 1\nb:\n  c: 1\n  e: 1\n d: 2\nf: 1", "f:5:", "indentation"},
		{"a: 1\nb: [*]", "f:2:", "needs quotes"},
		{"a: 1\nb: *.x", "f:2:", "needs quotes"},
		{"a: 1\n---\nzip: 01234", "f:3:", "leading zeros"},
		{"a: 1\nb:\u00a02\nc: 3", "f:2:", "no-break space"},
		{"a:\u00a01\nb: 2", "f:1:", "no-break space"},
		{"a:\n\u00a0\u00a0b: 2", "f:2:", "no-break space"},
		{"```yaml\na: 1\n```", "f:1:", "Markdown"},
		{"{}\n```", "f:2:", "Markdown"},
		{`{"a": NaN}`, "f:1:", "write null"},
		{"a: .inf", "f:1:", "plain digits"},
		{"a: !secret x", "f:1:", "tags"},
		{"a: &a [*a]", "f:1:", "aliases"},
		{"a: &a {<<: *a}", "f:1:", "aliases"},
		{bomb, "f:", "aliases"},
	} {
		documents, err := Parse("f", []byte(c.text))
		if err == nil || documents != nil || !strings.HasPrefix(err.Error(), c.place) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q: got %v; want %s and %q", c.text, err, c.place, c.cause)
		}
	}
}

func TestLineOf(t *testing.T) {
	for name, text := range map[string]string{
		"f.json": "{}\n{\"id\": 1,\n \"list\":\n  [{\"op\": 1},\n   {\"a/b\": 2,\n    \"op\": 3}]}",
		"f.yaml": "- {}\n- id: 1\n  list:\n  - op: 1\n  - a/b: 2\n    op: 3",
	} {
		documents, err := Parse(name, []byte(strings.ReplaceAll(text, "\n", "\r\n")))
		if err != nil {
			t.Fatal(err)
		}
		for pointer, want := range map[string]int{
			"": 2, "/id": 2, "/list": 3, "/list/0/op": 4, "/list/1/a~1b": 5, "/list/1/op": 6, "/list/1/absent": 5, "/absent": 2,
		} {
			if got := documents[1].LineOf(pointer); got != want {
				t.Errorf("%s: %q is on line %d, want %d", name, pointer, got, want)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	type file struct {
		Keys []struct {
			Owner string `json:"owner"`
			Admin bool   `json:"admin,omitempty"`
		} `json:"keys"`
		Tiers map[string][]string `json:"tiers"`
	}
	decode := func(text string) (file, error) {
		document, err := ReadOne(Stdin, strings.NewReader(text), "set of keys")
		if err != nil {
			return file{}, err
		}
		return Decode[file](document)
	}
	got, err := decode("keys: [{owner: a, admin: true}]\ntiers: {x: [y], z: }")
	if err != nil || got.Keys[0].Owner != "a" || !got.Keys[0].Admin || got.Tiers["x"][0] != "y" {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, want := range map[string]string{
		"keys:\n- owner: a\n  Admin: true": `:3: /keys/0/Admin: unknown field "Admin": did you mean "admin"?`,
		"zzzzzz: 1":                        `:1: /zzzzzz: unknown field "zzzzzz": the fields here are keys, tiers`,
		"tiers:\n  x: y":                   `:2: /tiers/x: expected a list, but found text: put it in [ ]`,
		"keys:\n- owner: 7":                `:2: /keys/0/owner: expected text, but found a number: put it in quotes`,
		"{\"keys\": [],\n\"keys\": []}":    `:2: /keys: field "keys" is repeated: remove one`,
		"# nothing":                        `: the file is empty: it must hold one set of keys`,
		"{}\n{}":                           `:2: a second document starts here: the file must hold just one set of keys`,
	} {
		if _, err := decode(text); err == nil || err.Error() != "standard input"+want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAMissingFileIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.yaml")
	if _, err := Read(path, nil); !errors.Is(err, os.ErrNotExist) || strings.Count(err.Error(), path) != 1 {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for name, text := range spellings {
		f.Add(name, []byte(text), "/tags/1")
		f.Add(name, []byte(savings["UTF-16LE"](text)), "n")
	}
	f.Fuzz(func(t *testing.T, name string, data []byte, pointer string) {
		documents, _ := Parse(name, data)
		for _, document := range documents {
			if !json.Valid(document.JSON) || document.JSON[0] != '{' || countLines(document.JSON) > 0 {
				t.Fatalf("not an object on one line: %q", document.JSON)
			}
			if line := document.LineOf(pointer); document.Line < 1 || line < document.Line {
				t.Fatalf("%q is on line %d of a document on line %d", pointer, line, document.Line)
			}
		}
	})
}
