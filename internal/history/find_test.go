package history

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (c *cluster) find(l *Log, q Query) Finding {
	c.Helper()
	found, err := l.Find(c.Context(), q, time.Minute, nil)
	must(c, err)
	return found
}

func TestEveryIDIsFoundFromEitherEnd(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 5))
			c := randomCluster(t, r, seed%2 == 0)
			l := c.log()
			for i := range 12 {
				want := c.written[r.IntN(len(c.written))]
				q := Query{Wanted: Selection{ID: want.id, Invalid: true}}
				if i%2 == 0 {
					q.From.Time = epoch.Add(-time.Minute)
				}
				found := c.find(l, q)
				got := found.Invalid
				if len(found.Events) > 0 {
					got = &found.Events[0]
				}
				if got == nil || got.Offset != want.offset || got.Partition != want.partition || (got.Fault != nil) != (want.kind == "") {
					t.Fatalf("for %+v, found %+v", want, got)
				}
			}
			if found := c.find(l, Query{Wanted: Selection{ID: "absent"}}); !found.Complete || found.Searched != int64(len(c.written)) {
				t.Errorf("for an absent id, got %+v", found)
			}
		})
	}
}

func TestAnIDIsFoundHoweverItIsSpelt(t *testing.T) {
	const envelope = `{"specversion":"1.0","id":"%s","source":"s","type":"t"}`
	headers := []kgo.RecordHeader{{Key: "ce_id", Value: []byte("a/b")}, {Key: "ce_source", Value: []byte("s")}, {Key: "ce_type", Value: []byte("t")}}
	for name, r := range map[string]*kgo.Record{
		"with an escape":                  {Value: fmt.Appendf(nil, envelope, `\u0061/b`)},
		"with an escaped slash":           {Value: fmt.Appendf(nil, envelope, `a\/b`)},
		"with an escape, within a string": {Value: []byte(strconv.Quote(fmt.Sprintf(envelope, `\u0061/b`)))},
		"in a header":                     {Headers: headers},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing())
			r.Topic = "a"
			// The first record of a batch is decoded in any case.
			for _, record := range []*kgo.Record{{Topic: "a", Value: fmt.Appendf(nil, envelope, "first")}, r} {
				c.client.Produce(t.Context(), record, nil)
			}
			must(t, c.client.Flush(t.Context()))
			c.expect(c.find(c.log(), Query{Wanted: Selection{ID: "a/b"}}).Events, []string{"a/b"})
		})
	}
}

func TestAnInvalidRecordDoesNotHideAnEventOfItsID(t *testing.T) {
	c := newCluster(t, 1)
	c.writeRun(1, "t", 0)
	for _, value := range []string{`{"id" : "e0", "broken`, `{"parent":"e0"}`} {
		must(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: "a", Value: []byte(value)}).FirstErr())
	}
	l := c.log()
	found := c.find(l, Query{Wanted: Selection{ID: "e0", Invalid: true}})
	if c.expect(found.Events, []string{"e0"}); found.Invalid == nil || found.Invalid.Offset != 1 {
		t.Errorf("the invalid record is %+v", found.Invalid)
	}
	if found := c.find(l, Query{Wanted: Selection{ID: "e0"}}); found.Invalid != nil {
		t.Errorf("without being asked, found %+v", found.Invalid)
	}
}

func TestASearchThatStopsSaysHowFarItGot(t *testing.T) {
	c := newCluster(t, 2)
	c.writeRun(3000, "t", 0)
	found, err := c.log().Find(t.Context(), Query{Wanted: Selection{Subject: "on-e0"}}, 0, nil)
	must(t, err)
	reached := found.From.Sub(epoch).Milliseconds()
	if len(found.Events) > 0 || found.Complete || found.Total != 3000 || found.Searched == 0 || 3000-reached > found.Searched {
		t.Errorf("got %+v, which is back to %d ms", found, reached)
	}
}
