package filter

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/eep-stream/eep-stream/event"
)

// FuzzSelect covers the parsing of patterns, paths and operands, and then the whole way to a match.
func FuzzSelect(f *testing.F) {
	const envelope = `{"id":"1","source":"s","type":"a.b","data":{"n":10,"s":"x\u0079","l":[null,true]}}`
	f.Add("a.*", "data.n", "gt", []byte(`9.5`), []byte(envelope))
	f.Add("a.b", "data.s", "in", []byte(`["xy", 1]`), []byte(envelope))
	f.Add("*", "data.l.0", "ne", []byte(`null`), []byte(envelope))
	f.Add("a.b.*", "data.s", "prefix", []byte(`"x"`), []byte(envelope))
	f.Add("a.*", "data.\x1b", "exists", []byte(nil), []byte(envelope))
	f.Add("a.*.c", "data..n", "regex", []byte(`{`), []byte(`{"id":7}`))
	f.Add("*", "id", "exists", []byte(`true`), []byte(`{"id":7}`))
	f.Add("*", "data.l.*", "nin", []byte(`[true]`), []byte(envelope))
	f.Add("*", "*.s", "contains", []byte(`"y"`), []byte(envelope))
	f.Fuzz(func(t *testing.T, pattern, path, op string, operand, envelope []byte) {
		checkSelection(t, Selection{EventTypes: []string{pattern}, Filter: &Filter{"all", []Condition{when(path, op, string(operand))}}}, envelope)
	})
}

// FuzzFilter covers groups, and conditions whose paths meet.
func FuzzFilter(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(5, 6)), someKeys[:3]}
	for range 20 {
		text, _ := json.Marshal(g.filter())
		f.Add(text, g.event())
	}
	f.Fuzz(func(t *testing.T, text, envelope []byte) {
		if s := types("*"); json.Unmarshal(text, &s.Filter) == nil {
			checkSelection(t, s, envelope)
		}
	})
}

func checkSelection(t *testing.T, s Selection, envelope []byte) {
	selector, err := Compile(s, nil)
	if err != nil {
		checkMessage[*Error](t, err)
		return
	}
	index := NewIndex()
	index.Put(1, selector)
	ids, err := NewMatcher(index).Match(envelope)
	if err == nil {
		checkBulk(t, index, envelope, ids)
	}
	index.Delete(1)
	checkEmpty(t, index)
	if err != nil {
		checkMessage[*event.Error](t, err)
		return
	}
	step := naiveStep(s, nil, decodeAny(envelope).(map[string]any))
	if (len(ids) == 1) != (step == "") {
		t.Fatalf("matched %v, and the failing step is %q", ids, step)
	}
	checkExplain(t, selector, envelope, step)
	if _, why, _ := selector.Explain(envelope); strings.ContainsFunc(why, unicode.IsControl) {
		t.Errorf("a control character in %q", why)
	}
}

func checkMessage[E error](t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[E](err); !ok || strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Fatalf("the error is %T %q", err, err)
	}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

func FuzzNumbers(f *testing.F) {
	seeds := append([]string{
		"1e999", "-1e999", "-1e-999", "0e99999999999999999999", "1844674407370955161.5e1", "18446744073709551619",
		"-9223372036854775809", "100000000000000000000000000e-26", "0.0000000000000000000000001E+25", "0.1",
	}, someNumbers...)
	for _, a := range seeds {
		for _, b := range seeds {
			f.Add(a, b)
		}
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if !jsonNumber.MatchString(a) || !jsonNumber.MatchString(b) {
			return
		}
		x, _ := canonical([]byte(a), nil)
		y, _ := canonical([]byte(b), nil)
		want, _ := naiveCompare(json.Number(a), json.Number(b))
		n := decodeNumber(x.bytes)
		if x.compare(y) != want || n.less(decodeNumber(y.bytes)) != (want < 0) {
			t.Errorf("comparing %s with %s gives %d, want %d", a, b, x.compare(y), want)
		}
		if n.isFinite() && parseNumber([]byte(n.String())) != n {
			t.Errorf("%s is written as %s", a, n)
		}
	})
}
