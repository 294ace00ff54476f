package filter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A long list is looked up by hashes of its values, and a short one through the tree.
func TestALongListTakesEverySpellingThatAShortOneDoes(t *testing.T) {
	same := [][]string{
		{`1`, `1.0`, `10e-1`}, {`0`, `-0`, `0e9`}, {`9007199254740993`}, {`9007199254740992`}, {`"1"`, `"\u0031"`}, {`""`},
		{`"é😀"`, `"\u00e9\ud83d\ude00"`}, {`"a\",]\\"`, `"a\u0022,]\u005c"`}, {`null`}, {`true`}, {`false`},
	}
	var padding strings.Builder
	for i := range longList {
		fmt.Fprintf(&padding, `"\tpadding %d", %d.5, `, i, i)
	}
	index := NewIndex()
	want := make([][]int64, len(same))
	for i, spellings := range same {
		for _, spelling := range spellings {
			for _, others := range []string{"", padding.String()} {
				in := Condition{Path: "data.v", Op: "in", Value: []byte("[" + others + spelling + "]")}
				selector, err := Compile(Selection{EventTypes: []string{"*"}, Filter: &Filter{Match: "all", Conditions: []Condition{in}}}, nil)
				if err != nil {
					t.Fatal(err)
				}
				want[i] = append(want[i], int64(index.Len()))
				index.Put(int64(index.Len()), selector)
			}
		}
	}
	matcher := NewMatcher(index)
	for i, spellings := range same {
		for _, spelling := range spellings {
			got, err := matcher.Match([]byte(`{"id":"1","source":"https://example.com/orders","type":"t","data":{"v":` + spelling + `}}`))
			if slices.Sort(got); err != nil || !slices.Equal(got, want[i]) {
				t.Errorf("%s selects %v with the error %v, want %v", spelling, got, err, want[i])
			}
		}
	}
}
