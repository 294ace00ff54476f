package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/shape"
)

func (c *cluster) open(l *Log, q Query) *Stream {
	c.Helper()
	s, err := l.Open(c.Context(), q)
	must(c, err)
	c.Cleanup(s.Close)
	return s
}

// take reads until it has at least n events, and returns them with their cursors.
func (c *cluster) take(s *Stream, n int) (events []Event, cursors []string) {
	c.Helper()
	for len(events) < n {
		had := len(events)
		must(c, s.Next(c.Context(), time.Minute, func(e Event, cursor string) error {
			e.Body = bytes.Clone(e.Body)
			events, cursors = append(events, e), append(cursors, cursor)
			return nil
		}))
		if len(events) == had {
			c.Fatalf("the stream is quiet after %d of %d events", had, n)
		}
	}
	return events, cursors
}

func (l *Log) withTail(look func(*tail) bool) bool {
	l.events.mu.Lock()
	defer l.events.mu.Unlock()
	t := l.events.tail
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return look(t)
}

// awaitTail waits until the tail has read all that was written.
func (c *cluster) awaitTail(l *Log) {
	eventually(c.T, "the tail is at the end", func() bool {
		return l.withTail(func(t *tail) bool {
			var read int64
			for _, offset := range t.next {
				read += offset
			}
			return read == int64(len(c.written))
		})
	})
}

func (c *cluster) countOwnFetches() *atomic.Int32 {
	var fetches atomic.Int32
	c.broker.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		// A reader of its own asks for one partition, with no session.
		if req := r.(*kmsg.FetchRequest); req.MaxWaitMillis == 0 && len(req.Topics) == 1 {
			fetches.Add(1)
		}
		return nil, nil, false
	})
	return &fetches
}

func TestAStreamGoesOnFromAnyCursorAtAnyProcessor(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 3))
			c := randomCluster(t, r, true)
			logs, q := []*Log{c.log(), c.log()}, Query{Wanted: ofType(t, "common", "rare")}
			var got []Event
			for round := range 8 {
				s := c.open(logs[round%2], q)
				c.writeRun(1+r.IntN(40), "common", r.IntN(4000))
				c.writeRun(r.IntN(5), "other", 0)
				events, cursors := c.take(s, 1+r.IntN(len(c.selected("common", "rare"))-len(got)))
				// The connection breaks in the middle of what was sent.
				n := 1 + r.IntN(len(events))
				got, q.Cursor = append(got, events[:n]...), cursors[n-1]
				s.Close()
			}
			rest, _ := c.readAll(q, logs...)
			c.expectPerPartition(append(got, rest...), c.selected("common", "rare"))
		})
	}
}

func TestStreamsShareOneReadingThatEndsWithThem(t *testing.T) {
	c := newCluster(t, 2)
	c.writeRun(5, "t0", 0)
	l, streams := c.log(), make([]*Stream, 50)
	for i := range streams {
		streams[i] = c.open(l, Query{Wanted: ofType(t, fmt.Sprint("t", i)), From: Start{Now: true}})
	}
	fetches := c.countOwnFetches()
	for i, s := range streams {
		want := c.writeRun(1, fmt.Sprint("t", i), 0)
		got, _ := c.take(s, 1)
		c.expect(got, want)
	}
	if n := fetches.Load(); n > 0 {
		t.Errorf("the streams made %d fetches of their own", n)
	}
	if c.page(l, Query{}); fetches.Load() == 0 {
		t.Error("a page's fetches are not counted")
	}
	for _, s := range streams {
		s.Close()
	}
	eventually(t, "the tail has ended", func() bool { return !l.withTail(func(*tail) bool { return true }) })
}

func TestAReaderThatTakesNothingFallsBehindAlone(t *testing.T) {
	c := newCluster(t, 2)
	l, now := c.log(), Query{From: Start{Now: true}}
	slow, quick := c.open(l, now), c.open(l, now)
	for range 4 {
		want := c.writeRun(2, "t", 100<<10)
		got, _ := c.take(quick, 2)
		slices.SortFunc(got, func(a, b Event) int { return a.Time.Compare(b.Time) })
		c.expect(got, want)
	}
	eventually(t, "the tail holds nothing for the slow one", func() bool {
		return l.withTail(func(t *tail) bool { return t.queuedBytes == 0 && slow.follower.overflowed })
	})
	c.writeRun(3, "t", 0)
	got, _ := c.take(slow, 11)
	c.writeRun(3, "t", 0)
	more, _ := c.take(slow, 3)
	c.expectPerPartition(append(got, more...), c.written)
}

func TestWhatWaitsAtTheTailIsBounded(t *testing.T) {
	at := &tail{}
	followers := make([]*follower, 8)
	for i := range followers {
		followers[i] = &follower{tail: at, wake: make(chan struct{}, 1)}
	}
	body := make([]byte, 1<<20)
	shared := &live{candidate: candidate{Event: Event{Body: body}}}
	for _, w := range followers {
		w.offer(shared)
	}
	if at.queuedBytes != shared.size() {
		t.Fatalf("one shared event counts as %d bytes", at.queuedBytes)
	}
	for i := range 400 {
		if w := followers[i%len(followers)]; !w.overflowed {
			w.offer(&live{candidate: candidate{Event: Event{Body: body}}})
			if at.queuedBytes > queuePoolBytes || w.bytes > longestQueueBytes {
				t.Fatalf("%d bytes wait, %d of them for one follower", at.queuedBytes, w.bytes)
			}
		}
	}
	if at.queuedBytes != 0 {
		t.Errorf("%d bytes are left after all have overflowed", at.queuedBytes)
	}
}

func TestAQuietStreamsCursorKeepsAheadOfRetention(t *testing.T) {
	c := newCluster(t, 2)
	l := c.log()
	s := c.open(l, Query{Wanted: ofType(t, "wanted"), From: Start{Now: true}})
	first := s.Cursor()
	c.writeRun(4, "other", 0)
	c.awaitTail(l)
	must(t, s.Next(t.Context(), 0, func(e Event, _ string) error { return errors.New("got " + e.ID) }))
	c.removeBefore(0, 2)
	want := c.writeRun(1, "wanted", 0)
	c.expect(c.page(l, Query{Cursor: s.Cursor()}).Events, want)
	c.expectGone(l, Query{Cursor: first}, "", 1)
}

func TestAStreamThatRetentionOvertakesSaysSo(t *testing.T) {
	c := newCluster(t, 2)
	l := c.log()
	cursor := c.page(l, Query{}).Cursor
	c.writeRun(4, "t", 0)
	s := c.open(l, Query{Cursor: cursor})
	c.removeBefore(0, 1)
	err := s.Next(t.Context(), time.Minute, func(Event, string) error { return nil })
	if _, gone := errors.AsType[GoneError](err); !gone {
		t.Errorf("got %v", err)
	}
}

func TestAStreamTakesInNewPartitions(t *testing.T) {
	c := newCluster(t, 2)
	s := c.open(c.log(), Query{From: Start{Now: true}})
	_, err := c.admin.UpdatePartitions(t.Context(), 3, "a")
	must(t, err)
	c.write(written{topic: "a", partition: 2, kind: "t"}, written{topic: "b", partition: 1, kind: "t"})
	got, _ := c.take(s, 2)
	c.expectPerPartition(got, c.written)
}

func TestAStreamEndsAtItsLastID(t *testing.T) {
	c := newCluster(t, 2)
	ids := c.writeRun(9, "t", 0)
	s := c.open(c.log(), Query{Since: ids[1], Until: ids[6]})
	got, _ := c.take(s, 5)
	c.expect(got, ids[2:7])
	if err := s.Next(t.Context(), time.Minute, nil); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestAStreamFailsIfTheLogMayNotBeRead(t *testing.T) {
	c := newCluster(t, 1)
	c.broker.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		c.broker.KeepControl()
		resp := r.ResponseKind().(*kmsg.FetchResponse)
		for _, asked := range r.(*kmsg.FetchRequest).Topics {
			p := kmsg.NewFetchResponseTopicPartition()
			p.ErrorCode = kerr.TopicAuthorizationFailed.Code
			resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}})
		}
		return resp, nil, true
	})
	s := c.open(c.log(), Query{From: Start{Now: true}})
	if err := s.Next(t.Context(), time.Minute, nil); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("got %v", err)
	}
}

func TestAPollWaitsForItsFirstEvent(t *testing.T) {
	c := newCluster(t, 2)
	l := c.log()
	template, err := shape.Compile(nil, []byte(`"{{id}} {{data.pad}}"`))
	must(t, err)
	q := Query{Wanted: ofType(t, "wanted"), From: Start{Now: true}, Shape: template, Wait: time.Millisecond}
	if page := c.page(l, q); len(page.Events) > 0 || page.More {
		t.Fatalf("with nothing to read, got %+v", page)
	}

	for _, bound := range []Query{{Limit: 2}, {MaxBytes: 250}} {
		q.Wait, q.Limit, q.MaxBytes = time.Minute, bound.Limit, bound.MaxBytes
		var page Page
		done := make(chan error)
		go func() {
			var err error
			page, err = readPage(t.Context(), l, q)
			done <- err
		}()
		eventually(t, "the poll waits", func() bool { return l.withTail(func(t *tail) bool { return len(t.followers) == 1 }) })
		c.writeRun(3, "other", 0)
		before := len(c.written)
		c.writeRun(9, "wanted", 100)
		must(t, <-done)
		if n := len(page.Events); n < 1 || n > 2 {
			t.Fatalf("the poll has %d events", n)
		}
		rest, _ := c.readAll(Query{Wanted: q.Wanted, Cursor: page.Cursor}, l)
		c.expectPerPartition(append(page.Events, rest...), c.written[before:])
		for _, e := range page.Events {
			if want := fmt.Sprintf(`"%s %s"`, e.ID, bytes.Repeat([]byte("x"), 100)); string(e.Body) != want {
				t.Errorf("the body is %s", e.Body)
			}
		}
	}
}

func TestAStreamWithNothingLeftBeforeItsLastIDIsOverAtOnce(t *testing.T) {
	c := newCluster(t, 2)
	c.writeRun(2, "wanted", 0)
	l, q := c.log(), Query{Wanted: ofType(t, "wanted"), Until: c.writeRun(4, "other", 0)[3]}
	_, cursors := c.take(c.open(l, q), 2)
	q.Cursor = cursors[1]
	if err := c.open(l, q).Next(t.Context(), 0, nil); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestAStreamFailsWithItsStore(t *testing.T) {
	c := newCluster(t, 1)
	l := c.log()
	s := c.open(l, Query{From: Start{Now: true}})
	l.events.store.Close()
	want := l.events.store.Wait(t.Context())
	if err := s.Next(t.Context(), 10*time.Second, nil); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}
