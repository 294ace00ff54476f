package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

// randomCluster has times that never go back within a partition, unless disordered.
func randomCluster(t *testing.T, r *rand.Rand, disordered bool) *cluster {
	partitions := []int{1, 2, 3, 7}[r.IntN(4)]
	codec := []kgo.CompressionCodec{kgo.NoCompression(), kgo.SnappyCompression(), kgo.ZstdCompression()}[r.IntN(3)]
	c := newCluster(t, int32(partitions), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(int32(8<<10<<r.IntN(6))))
	events, now := make([]written, 200+r.IntN(600)), 0
	for i := range events {
		now += r.IntN(3)
		e := written{topic: "a", partition: int32(r.IntN(partitions)), millis: now, padding: r.IntN(1 << r.IntN(13))}
		e.kind = []string{"", "common", "common", "other", "other", "other"}[r.IntN(6)]
		if r.IntN(40) == 0 {
			e.kind = "rare"
		}
		if r.IntN(8) == 0 {
			e.topic = "b"
		}
		if disordered && r.IntN(4) == 0 {
			e.millis += r.IntN(2000) - 1000
		}
		events[i] = e
	}
	c.write(events...)
	return c
}

func inTimeOrder(events []written) []written {
	slices.SortStableFunc(events, func(a, b written) int { return cmp.Or(cmp.Compare(a.millis, b.millis), byPlace(a, b)) })
	return events
}

func TestPagesMissAndRepeatNothing(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, disordered := rand.New(rand.NewPCG(seed, 1)), seed%3 == 2
			c := randomCluster(t, r, disordered)
			logs, hurried := []*Log{c.log(), c.log()}, c.log()
			hurried.events.readFor = 0
			for i := range 8 {
				kinds := [][]string{{"rare"}, {"common"}, {"rare", "common", "other"}}[r.IntN(3)]
				q := Query{Wanted: ofType(t, kinds...), Transient: i%3 == 0, NewestFirst: i%2 == 1, Limit: 5 << r.IntN(8), MaxBytes: 8 << 10 << r.IntN(8)}
				var got []Event
				if i < 6 {
					got, _ = c.readAll(q, logs...)
				} else {
					got, _ = c.readAll(q, hurried)
				}
				if q.NewestFirst {
					slices.Reverse(got)
				}
				if c.expectPerPartition(got, c.selected(kinds...)); i < 6 && !disordered {
					c.expect(got, idsOf(inTimeOrder(c.selected(kinds...))))
				}
			}
		})
	}
}

func TestIDsAndTimesBoundAReading(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 2))
			c := randomCluster(t, r, false)
			l, all := c.log(), inTimeOrder(c.selected("rare", "common", "other"))
			for i := range 8 {
				first := r.IntN(len(all))
				last := first + r.IntN(len(all)-first)
				q := Query{Wanted: ofType(t, "common"), Since: all[first].id, Until: all[last].id, NewestFirst: i%2 == 1, Limit: 30}
				want := slices.Clone(all[first+1 : last+1])
				from := all[r.IntN(len(all))].millis
				switch i / 2 {
				case 1:
					// A time beside an id is only a hint, and may be wrong.
					q.From.Time = epoch.Add(time.Duration(from) * time.Millisecond)
				case 2:
					q.Since, q.From.Time = "", epoch.Add(time.Duration(from)*time.Millisecond)
					want = slices.DeleteFunc(slices.Clone(all[:last+1]), func(e written) bool { return e.millis < from })
				}
				got, _ := c.readAll(q, l)
				if q.NewestFirst {
					slices.Reverse(got)
				}
				c.expect(got, idsOf(slices.DeleteFunc(want, func(e written) bool { return e.kind != "common" })))
			}
		})
	}
}

func TestAPageKeepsToItsLimitsButHasItsFirstEvent(t *testing.T) {
	c := newCluster(t, 2)
	ids, l := c.writeRun(10, "t", 1000), c.log()
	c.expect(c.page(l, Query{Limit: 3}).Events, ids[:3])
	c.expect(c.page(l, Query{MaxBytes: 4500}).Events, ids[:4])
	c.expect(c.page(l, Query{MaxBytes: 10}).Events, ids[:1])
	if page := c.page(l, Query{Limit: 10}); page.More {
		t.Error("a page that ends with the log says that there is more")
	}
}

func TestIDSubjectAndSourceNarrowASelection(t *testing.T) {
	c := newCluster(t, 2)
	c.writeRun(12, "t", 0)
	escaped := &kgo.Record{Topic: "b", Value: []byte(`{"id":"\u00651","source":"other","type":"t","subject":"on-\u00652"}`)}
	must(t, c.client.ProduceSync(t.Context(), escaped).FirstErr())
	l := c.log()
	c.expect(c.page(l, Query{Wanted: Selection{ID: "e1"}}).Events, []string{"e1", "e1"})
	c.expect(c.page(l, Query{Wanted: Selection{Subject: "on-e2"}}).Events, []string{"e2", "e1"})
	c.expect(c.page(l, Query{Wanted: Selection{Source: func(s string) bool { return s == "other" }}}).Events, []string{"e1"})
}

func (c *cluster) expectGone(l *Log, q Query, id string, oldestMillis int) {
	c.Helper()
	_, err := readPage(c.Context(), l, q)
	want := GoneError{ID: id, Oldest: epoch.Add(time.Duration(oldestMillis) * time.Millisecond)}
	if got, _ := errors.AsType[GoneError](err); got != want {
		c.Fatalf("got %v (%+v), want %+v", err, got.Oldest, want)
	}
}

func TestRetentionPastACursorOrAnIDIsGone(t *testing.T) {
	c := newCluster(t, 2)
	var ids []string
	for range 5 {
		ids = append(ids, c.writeRun(2, "t", 0)...)
	}
	l := c.log()
	early, late := c.page(l, Query{Limit: 2}).Cursor, c.page(l, Query{Limit: 4}).Cursor
	c.removeBefore(0, 2)
	c.removeBefore(1, 2)

	c.expectGone(l, Query{Cursor: early}, "", 4)
	c.expectGone(l, Query{Since: ids[1]}, ids[1], 4)
	c.expect(c.page(l, Query{Cursor: late}).Events, ids[4:])
	c.expect(c.page(l, Query{}).Events, ids[4:])
	c.expect(c.page(l, Query{Cursor: early, NewestFirst: true}).Events, nil)
}

func TestAnIDOutsideTheGrantsIsNotInTheLog(t *testing.T) {
	c := newCluster(t, 2)
	own, hidden, l := c.writeRun(4, "own", 0), c.writeRun(1, "hidden", 0)[0], c.log()
	granted := Query{Wanted: ofType(t, "own"), Granted: ofType(t, "own"), Since: hidden}
	c.expectGone(l, granted, hidden, 0)

	// Another caller's cursor says where that event lies.
	page := c.page(l, Query{Until: hidden, Limit: 1})
	granted.Since, granted.Until, granted.Cursor = "", hidden, page.Cursor
	c.expectGone(l, granted, hidden, 0)
	granted.Until = own[2]
	c.expect(c.page(l, granted).Events, own[1:3])
}

func TestASearchThatRunsOutOfTimeIsNeverGone(t *testing.T) {
	c := newCluster(t, 2)
	ids, l := c.writeRun(100, "t", 0), c.log()
	for range 19 { // a search reads whole batches
		c.writeRun(100, "t", 0)
	}
	marked := c.page(l, Query{Until: ids[5], Limit: 1}).Cursor
	l.events.readFor = 0
	for _, id := range []string{ids[0], "absent"} {
		if _, err := readPage(t.Context(), l, Query{Since: id}); !errors.Is(err, ErrSearchTimeout) {
			t.Errorf("since %s: got %v", id, err)
		}
	}
	// A time near the event, or a cursor of the same reading, spares the search.
	c.expect(c.page(l, Query{Since: ids[3], From: Start{Time: epoch}, Limit: 1}).Events, ids[4:5])
	c.expect(c.page(l, Query{Until: ids[5], Cursor: marked}).Events, ids[1:6])
}

func TestACursorTakesInNewPartitionsAndNotAReplacedTopic(t *testing.T) {
	c := newCluster(t, 2)
	c.writeRun(4, "t", 0)
	l := c.log()
	cursor := c.page(l, Query{}).Cursor
	_, err := c.admin.UpdatePartitions(t.Context(), 3, "a")
	must(t, err)
	c.client.PurgeTopicsFromClient("a")
	c.expect(c.page(l, Query{Cursor: cursor}).Events, nil)
	added := c.write(written{topic: "a", partition: 2, millis: 9, kind: "t"}, written{topic: "b", millis: 10, kind: "t"})
	c.expect(c.page(l, Query{Cursor: cursor}).Events, idsOf(added))

	_, err = c.admin.DeleteTopic(t.Context(), "b")
	must(t, err)
	_, err = c.admin.CreateTopic(t.Context(), 2, 1, nil, "b")
	must(t, err)
	c.expectGone(l, Query{Cursor: cursor}, "", 0)
}

func TestPagesThatAreNotTakenShortenOnlyTheirOwnersOthers(t *testing.T) {
	c := newCluster(t, 2)
	ids, l := c.writeRun(8, "t", 90<<10), c.log()
	held := l.events.shares.memoryFor("slow")
	if !held.grow(pageBytesPerOwner + leastPageBytes) {
		t.Fatal("an owner cannot have its share")
	}
	c.expect(c.page(l, Query{Owner: "slow"}).Events, ids[:2])
	c.expect(c.page(l, Query{Owner: "other"}).Events, ids)
	held.release()
	c.expect(c.page(l, Query{Owner: "slow"}).Events, ids)
	if s := l.events.shares; s.pageBytes != 0 || len(s.owners) != 0 {
		t.Errorf("%d bytes and %d owners are left", s.pageBytes, len(s.owners))
	}
}

// Newest first, small events make for a long window, which may then hold large ones.
func TestALatePageGivesUpAWindowOfLargeEvents(t *testing.T) {
	c := newCluster(t, 1, kgo.ProducerBatchCompression(kgo.NoCompression()))
	large := len(c.writeRun(100, "t", 100<<10))
	c.writeRun(firstWindow, "t", 0)
	l := c.log()
	l.events.readFor = 300 * time.Millisecond
	seen := 0
	page := c.page(l, Query{NewestFirst: true, Limit: 1000, Wanted: Selection{Source: func(string) bool {
		if seen++; seen == firstWindow+1 {
			time.Sleep(l.events.readFor) // uses up the page's time
		}
		return true
	}}})
	if seen > firstWindow+large/2 {
		t.Errorf("the page went through %d events after its time was up", seen-firstWindow)
	}
	rest, _ := c.readAll(Query{NewestFirst: true, Cursor: page.Cursor}, l)
	got := append(page.Events, rest...)
	slices.Reverse(got)
	c.expect(got, idsOf(c.written))
}

func TestTransactionsShowOnlyWhatIsCommitted(t *testing.T) {
	c := newCluster(t, 2, kgo.TransactionalID("writer"))
	l := c.log()
	live := c.open(l, Query{From: Start{Now: true}})
	for i := range 6 {
		must(t, c.client.BeginTransaction())
		c.writeRun(50, []string{"committed", "aborted"}[i%2], 0)
		must(t, c.client.EndTransaction(t.Context(), i%2 == 0))
	}
	must(t, c.client.BeginTransaction())
	c.writeRun(2, "open", 0)
	want := c.selected("committed")
	got, _ := c.take(live, len(want))
	c.expectPerPartition(got, want)
	got, _ = c.readAll(Query{Limit: 7, NewestFirst: true}, l)
	slices.Reverse(got)
	c.expect(got, idsOf(want))
	got, cursor := c.readAll(Query{Limit: 7}, l)
	c.expect(got, idsOf(want))
	must(t, c.client.EndTransaction(t.Context(), kgo.TryCommit))
	c.expect(c.page(l, Query{Cursor: cursor}).Events, idsOf(c.selected("open")))
}

func TestAPacedReadingRestsBetweenItsTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShares()
		s.resting = semaphore.NewWeighted(1)
		for paced, want := range map[bool]time.Duration{true: 5 * time.Second, false: 3 * time.Second} {
			began := time.Now()
			for i := range 3 {
				must(t, s.inTurn(t.Context(), s.join(fmt.Sprint(i)), paced, func() error { time.Sleep(time.Second); return nil }))
			}
			if took := time.Since(began); took != want {
				t.Errorf("paced %t: three turns of a second took %s", paced, took)
			}
		}
	})
}

func TestOnlyATransientPagesBodiesAreUsedAgain(t *testing.T) {
	c := newCluster(t, 2)
	c.writeRun(300, "t", 50)
	l := c.log()
	whole := func(p Page) error {
		for _, e := range p.Events {
			if !bytes.HasPrefix(e.Body, fmt.Appendf(nil, `{"id":%q`, e.ID)) || !json.Valid(e.Body) {
				return fmt.Errorf("event %s has the body %s", e.ID, e.Body)
			}
		}
		return nil
	}
	kept := c.page(l, Query{})
	for i := range 10 {
		must(t, l.Read(t.Context(), Query{Transient: true, NewestFirst: i%2 == 0}, whole))
	}
	must(t, whole(kept))
}
