package manage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func writeLetters(t *testing.T, c Caller, n int, codeOf func() string) {
	t.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: c.names.DeadLetters, Value: fmt.Appendf(nil, `{"id":"%03d","source":"s","type":"t"}`, i)}
		for _, h := range [][2]string{{"eep-code", codeOf()}, {"eep-partition", "0"}, {"eep-offset", fmt.Sprint(i)}, {"eep-subscription", "gone"}} {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: h[0], Value: []byte(h[1])})
		}
	}
	if err := c.store.Client().ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func TestPagesOfLettersAgreeWithOneReading(t *testing.T) {
	c, _ := onEmptyTopics(t, 1)
	random := rand.New(rand.NewPCG(12, 7))
	writeLetters(t, c, 900, func() string { return []string{"rare", "usual"}[min(random.IntN(40), 1)] })
	for _, q := range []LettersQuery{{}, {Limit: 128}, {Limit: 1000}, {Code: "rare", Limit: 1}, {Code: "rare", Limit: 7}, {Code: "usual", Limit: 333}} {
		var want, got []int64
		err := c.EachLetter(t.Context(), LetterFilter{Code: q.Code}, func(l Letter) error {
			want = append(want, l.Offset)
			return nil
		})
		for more := true; more && err == nil; more = q.Cursor != "" {
			var page LetterPage
			page, err = c.AllDeadLetters(t.Context(), q)
			for _, l := range page.Letters {
				if got = append(got, l.Offset); l.Redrivable || !bytes.Contains(l.Event, fmt.Appendf(nil, `"%03d"`, l.Offset)) {
					t.Fatalf("a letter of a subscription that is gone is shown as %+v", l)
				}
			}
			q.Cursor = page.NextCursor
		}
		if slices.Reverse(got); err != nil || len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%+v gives %v, %v; want %v", q, got, err, want)
		}
	}
	if page, err := c.As(Grants{owner: "acme", sources: []string{"*"}}).AllDeadLetters(t.Context(), LettersQuery{}); err != nil || len(page.Letters) > 0 {
		t.Errorf("a customer gets %+v, %v", page, err)
	}
}

func TestAPageOfLettersEndsWithItsTimeOrItsBytes(t *testing.T) {
	c, _ := onEmptyTopics(t, 1)
	writeLetters(t, c, 200, func() string { return "any" })
	const each = len(`{"id":"000","source":"s","type":"t"}`)
	for _, test := range []struct {
		left        time.Duration
		bytes, want int
	}{{-time.Hour, MostPageBytes, leastLetterWindow}, {time.Hour, 3*each + 1, 3}, {time.Hour, 1, 1}} {
		search := &letterSearch{letterViewer: c.newLetterViewer(true), until: time.Now().Add(test.left)}
		var page LetterPage
		reached, err := search.backwards(t.Context(), letterPart{to: 200}, &letterRoom{letters: 100, bytes: test.bytes}, &page)
		if err != nil || len(page.Letters) != test.want || reached != int64(200-test.want) {
			t.Errorf("%+v gives %d letters, down to %d: %v", test, len(page.Letters), reached, err)
		}
	}
}

func FuzzALetterCursorHasOneSpelling(f *testing.F) {
	f.Add("before-0-41")
	f.Add("from-0-41")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseLetterCursor(text, lettersBefore, letterCursor{})
		if err == nil && text != "" && (c.text(lettersBefore) != text || c.offset < 0 || c.partition < 0) {
			t.Fatalf("%q is read as %+v", text, c)
		}
	})
}

func TestLettersAreListedWithoutTheCheckpointsTopic(t *testing.T) {
	c, _ := onEmptyTopics(t, 1)
	writeLetters(t, c, 2, func() string { return "any" })
	c.names.Checkpoints = "missing"
	listed := 0
	count := func(Letter) error { listed++; return nil }
	if err := c.EachLetter(t.Context(), LetterFilter{}, count); err != nil || listed != 2 {
		t.Errorf("%d letters are listed: %v", listed, err)
	}
	if err := c.EachLetter(t.Context(), LetterFilter{Unresolved: true}, count); err == nil {
		t.Error("the unresolved letters are listed, though it is unknown which they are")
	}
}
