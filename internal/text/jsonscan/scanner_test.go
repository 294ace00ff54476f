package jsonscan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// slowValid is the obvious twin of Valid.
func slowValid(doc []byte) bool {
	if !json.Valid(doc) || !utf8.Valid(doc) {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.UseNumber()
	for depth := 0; depth <= MaxDepth; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return true
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return false
}

// slowFind is the obvious twin of Scan and Find.
func slowFind(doc []byte, path string) string {
	text := json.RawMessage(bytes.TrimSpace(doc))
	for segment := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if json.Unmarshal(text, &array) == nil {
			object = map[string]json.RawMessage{}
			for i, element := range array {
				object[strconv.Itoa(i)] = element
			}
		} else if json.Unmarshal(text, &object) != nil {
			return ""
		}
		text = object[segment]
	}
	return string(text)
}

func textAt(s *Scanner, doc []byte, id PathID) string {
	i := s.Find(id)
	if i < 0 {
		return ""
	}
	return string(doc[s.Found()[i].Start:s.Found()[i].End])
}

func nested(open, shut string, depth int) string {
	return strings.Repeat(open, depth) + "1" + strings.Repeat(shut, depth)
}

var faults = []struct{ doc, want string }{
	{``, "an unexpected end at byte 0"},
	{`{"a":1`, "an unexpected end at byte 6"},
	{`{"a":"b`, "an unexpected end at byte 7"},
	{`{"a":1,}`, "an unexpected '}' at byte 7"},
	{`[1,]`, "an unexpected ']' at byte 3"},
	{`[1}`, "an unexpected '}' at byte 2"},
	{`{"a" 1}`, "an unexpected '1' at byte 5"},
	{`{a:1}`, "an unexpected 'a' at byte 1"},
	{`{} {}`, "an unexpected '{' at byte 3"},
	{`01`, "an unexpected '1' at byte 1"},
	{`-`, "an unexpected end at byte 1"},
	{`1.e3`, "an unexpected 'e' at byte 2"},
	{`1e+`, "an unexpected end at byte 3"},
	{`+1`, "an unexpected '+' at byte 0"},
	{`NaN`, "an unexpected 'N' at byte 0"},
	{`tru`, "an unexpected 't' at byte 0"},
	{"\v1", `an unexpected '\v' at byte 0`},
	{"\xef\xbb\xbf1", "an unexpected 0xef at byte 0"},
	{"\"a\nb\"", `an unexpected '\n' at byte 2`},
	{`"\x41"`, "an invalid escape at byte 1"},
	{`"\u12g4"`, "an invalid escape at byte 1"},
	{"\"\xff\"", "text that is not UTF-8 at byte 1"},
	{"{\"\xc0\x80\":1}", "text that is not UTF-8 at byte 2"},
	{"\"\xed\xa0\x80\"", "text that is not UTF-8 at byte 1"},
	{nested("[", "]", MaxDepth+1), "nesting deeper than 256 levels at byte 256"},
	{nested(`{"a":`, "}", MaxDepth+1), "nesting deeper than 256 levels at byte 1280"},
}

func TestFaultsSayWhatAndWhere(t *testing.T) {
	for _, c := range faults {
		if fault := Check([]byte(c.doc)); fault == nil || fault.Error() != c.want {
			t.Errorf("Check(%.40q) = %v, want %s", c.doc, fault, c.want)
		}
	}
}

func TestTheDepthLimitItselfPasses(t *testing.T) {
	for _, doc := range []string{nested("[", "]", MaxDepth), nested(`{"a":`, "}", MaxDepth)} {
		if fault := Check([]byte(doc)); fault != nil {
			t.Errorf("Check(%.20q) = %v", doc, fault)
		}
	}
}

// The word-at-a-time loop must classify every byte correctly, in every position and beside every neighbour.
func TestEveryPairOfBytesInAString(t *testing.T) {
	for pair := range 1 << 16 {
		doc := []byte(`"....................."`)
		at := 1 + (pair+pair>>8)%19
		doc[at], doc[at+1] = byte(pair>>8), byte(pair)
		if got, want := Valid(doc), json.Valid(doc) && utf8.Valid(doc); got != want {
			t.Fatalf("Valid(%q) = %v", doc, got)
		}
	}
}

const everyKindOfValue = `{"s":"plain text","n":120,"z":0,"t":true, "f": false,"u":null,"r":-1.5e+3,"e":"\u00e9\né",` +
	`"o":{"a":1,"b":"x"},"l":[{"k":0},2],"last":false}`

// Each byte of a document that takes every fast path is replaced, dropped, and made the last.
func TestEverySmallDamage(t *testing.T) {
	const intact = everyKindOfValue
	paths := NewPaths()
	id := paths.Add("o.b")
	var s Scanner
	for at := range len(intact) {
		damaged := []string{intact[:at], intact[:at] + intact[at+1:]}
		for c := range 256 {
			damaged = append(damaged, intact[:at]+string([]byte{byte(c)})+intact[at+1:])
		}
		for _, text := range damaged {
			doc := slices.Clip([]byte(text))
			checkScansAgree(t, &s, doc, paths)
			want := json.Valid(doc) && utf8.Valid(doc)
			if fault := s.Scan(doc, paths); (fault == nil) != want || Valid(doc) != want {
				t.Fatalf("%q: Scan says %v and Valid %v", doc, fault, Valid(doc))
			}
			if got := textAt(&s, doc, id); want && got != slowFind(doc, "o.b") {
				t.Fatalf("%q: found %q", doc, got)
			}
		}
	}
}

var finds = []struct{ doc, path, want string }{
	{`{"a":{"b":"x"}}`, "a.b", `"x"`},
	{" { \"a\" :\r\n{ \"b\"\t: [ 1 ] , \"c\" : 2 } } ", "a.b", `[ 1 ]`},
	{`{"b":1,"c":{"a":{"b":2}}}`, "a.b", ``},
	{`{"a.b":1}`, "a.b", ``},
	{`{"a":1,"a":2}`, "a", `2`},
	{`{"a":{"b":1},"a":{"c":2}}`, "a.b", ``},
	{`{"a":{"b":{"c":1}},"a":null}`, "a.b.c", ``},
	{`{"a":{"b":{"c":1}},"a":{"b":{}}}`, "a.b.c", ``},
	{`{"a":{"b":1},"a":0,"a":{"b":3}}`, "a.b", `3`},
	{`{"a":1,"\u0061":2}`, "a", `2`},
	{`{"\ud83d\ude00":1}`, "😀", `1`},
	{`{"größe":1}`, "größe", `1`},
	{`{"":1,"a":[5,{"b":6}]}`, "a.1.b", `6`},
	{`{"a":{"1":7}}`, "a.1", `7`},
	{`{"a":[5,6]}`, "a.01", ``},
	{`{"a":[5,6],"a":[7]}`, "a.1", ``},
}

func TestScanFinds(t *testing.T) {
	var s Scanner // shared, so that what one scan leaves behind must not mislead the next
	for _, c := range finds {
		paths := NewPaths()
		id := paths.Add(c.path)
		if fault := s.Scan([]byte(c.doc), paths); fault != nil {
			t.Fatalf("Scan(%s): %v", c.doc, fault)
		}
		if got := textAt(&s, []byte(c.doc), id); got != c.want {
			t.Errorf("%s in %s = %q, want %q", c.path, c.doc, got, c.want)
		}
	}
}

func TestRemovingPathsKeepsTheRestAndLeavesNothing(t *testing.T) {
	paths := NewPaths()
	var ids []PathID
	var members []string
	for i := range 3 * fewChildren {
		ids = append(ids, paths.Add(fmt.Sprintf("data.%d.x", i)))
		members = append(members, fmt.Sprintf(`"%d":{"x":%d}`, i, i))
	}
	doc := []byte(`{"data":{` + strings.Join(members, ",") + `}}`)
	var s Scanner
	for removed, gone := range ids {
		if fault := s.Scan(doc, paths); fault != nil {
			t.Fatal(fault)
		}
		for i := removed; i < len(ids); i++ {
			if got := textAt(&s, doc, ids[i]); got != strconv.Itoa(i) {
				t.Fatalf("after %d removals, path %d holds %q", removed, i, got)
			}
		}
		paths.Remove(gone)
	}
	if root := paths.nodes.At(0); paths.Len() != 0 || root.keys != 0 || paths.sieve != (sieve{}) || len(root.few) != 0 {
		t.Errorf("%d paths remain, and the root is %+v", paths.Len(), root)
	}
}

func FuzzScan(f *testing.F) {
	for _, c := range faults {
		f.Add([]byte(c.doc), "a.a 0")
	}
	for _, c := range finds {
		f.Add([]byte(c.doc), c.path+" a.c")
	}
	f.Add([]byte(everyKindOfValue), "o.b l.0.k e")
	f.Add([]byte(everyKindOfValue), "l.*.k l.0.k l.* *.*")
	f.Fuzz(func(t *testing.T, doc []byte, pathList string) {
		paths, ids := NewPaths(), map[string]PathID{}
		for _, path := range strings.Fields(pathList) {
			if !strings.Contains("."+path+".", "..") {
				ids[path] = paths.Add(path)
			}
		}
		var s Scanner
		// Few of the fuzzer's documents would be long enough for the assembly.
		checkScansAgree(t, &s, append(bytes.Repeat([]byte(" "), shortestVector-len(pathList)%8), doc...), paths)
		checkScansAgree(t, &s, doc, paths)
		want := slowValid(doc)
		if fault := s.Scan(doc, paths); (fault == nil) != want || Valid(doc) != want {
			t.Fatalf("Scan says %v and Valid %v, but validity is %v", fault, Valid(doc), want)
		}
		if !want {
			return
		}
		checkPlural(t, &s, doc, ids)
		for path, id := range ids {
			if IsPlural(path) {
				continue
			}
			if got, want := textAt(&s, doc, id), slowFind(doc, path); got != want {
				t.Errorf("%s = %q, want %q", path, got, want)
			}
		}
	})
}

func FuzzStrings(f *testing.F) {
	for _, seed := range []string{
		``, `plain text, longer than a word`, `\"\\\/\b\f\n\r\t\u00E9`, `\ud83d\ude00`, `\ud83d`, `\ud83d\u0041`,
		`\ude00\ud83d\ude00`, "\x00\x1b[2J\n\"", strings.Repeat("é", 50),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if excerpt := Excerpt([]byte(text)); strings.ContainsFunc(excerpt, unicode.IsControl) || !utf8.ValidString(excerpt) {
			t.Errorf("Excerpt = %q", excerpt)
		}
		if !utf8.ValidString(text) {
			return
		}
		var decoded string
		if quoted := AppendQuoted(nil, []byte(text)); json.Unmarshal(quoted, &decoded) != nil || decoded != text {
			t.Errorf("AppendQuoted = %s", quoted)
		}
		if json.Unmarshal([]byte(`"`+text+`"`), &decoded) == nil {
			if got := AppendUnescaped(nil, []byte(text)); string(got) != decoded {
				t.Errorf("AppendUnescaped = %q, want %q", got, decoded)
			}
		}
	})
}
