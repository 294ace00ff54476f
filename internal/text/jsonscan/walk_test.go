package jsonscan

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

func FuzzWalkAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` [ ] `, `[1,"]",[[]],{"a":[]} , null]`, `{"a":1,"a":{"b":"}"}}`,
		"{ \"k\\\\\" :\r\n \"\\\"\\\\\" ,\t\"\\u0041\\ud83d\":-1.5e3 }", `{"":true}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !Valid(text) {
			return
		}
		var wantObject map[string]json.RawMessage
		var wantArray []json.RawMessage
		switch {
		case json.Unmarshal(text, &wantObject) == nil && wantObject != nil:
			got := map[string]json.RawMessage{}
			for m := range Members(text) {
				got[string(m.Name)] = m.Value
				if !bytes.Equal(Text(text[m.Start:m.NameEnd]), m.Name) || !bytes.HasSuffix(text[:m.End], m.Value) {
					t.Fatalf("the bounds of %+v are wrong", m)
				}
			}
			if !reflect.DeepEqual(got, wantObject) {
				t.Fatalf("got %q, want %q", got, wantObject)
			}
		case json.Unmarshal(text, &wantArray) == nil && wantArray != nil:
			got := []json.RawMessage{}
			for _, element := range Elements(text) {
				got = append(got, element)
			}
			if !reflect.DeepEqual(got, wantArray) {
				t.Fatalf("got %q, want %q", got, wantArray)
			}
		}
	})
}
