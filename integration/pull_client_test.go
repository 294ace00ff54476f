package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tmaxmax/go-sse"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/state"
)

// pullQuery makes a query of names and values.
func pullQuery(pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return query.Encode()
}

type pulledPage struct {
	Events     []json.RawMessage
	Cursor     string
	NextCursor *string `json:"next_cursor"`
	Warnings   []state.Warning
}

func (p pulledPage) bodies() (bodies []string) {
	for _, e := range p.Events {
		bodies = append(bodies, string(e))
	}
	return bodies
}

func (c apiCaller) pull(pairs ...string) (page pulledPage) {
	c.t.Helper()
	raw := c.get(http.StatusOK, "/eep/events?"+pullQuery(pairs...)).raw
	must(c.t, json.Unmarshal([]byte(raw), &page))
	if page.Events == nil || page.Cursor == "" {
		c.t.Fatalf("a page lacks its events or its cursor: %.300s", raw)
	}
	return page
}

// pullAll follows next_cursor, as EEP's clients do, and returns the bodies and the last cursor.
func (c apiCaller) pullAll(pairs ...string) (bodies []string, cursor string) {
	c.t.Helper()
	for page := c.pull(pairs...); ; page = c.pull(append(slices.Clone(pairs), "cursor", *page.NextCursor)...) {
		if bodies = append(bodies, page.bodies()...); page.NextCursor == nil {
			return bodies, page.Cursor
		}
	}
}

func (c apiCaller) requirePulled(want []string, pairs ...string) {
	c.t.Helper()
	bodies, _ := c.pullAll(pairs...)
	if got := pulledIDs(c.t, bodies); !slices.Equal(got, want) {
		c.t.Errorf("%q gives %q, want %q", pairs, got, want)
	}
}

func pulledIDs(t *testing.T, bodies []string) (ids []string) {
	t.Helper()
	for _, body := range bodies {
		var e struct{ ID string }
		must(t, json.Unmarshal([]byte(body), &e))
		ids = append(ids, e.ID)
	}
	return ids
}

// requireEachOnce demands just these events, with those of each partition in order.
func requireEachOnce(t *testing.T, want []*kgo.Record, bodies []string) {
	t.Helper()
	got := pulledIDs(t, bodies)
	must(t, allAmong(want, got))
	must(t, inPartitionOrder(want, got))
	if len(got) != len(want) {
		t.Fatalf("%d events came, want %d: %q", len(got), len(want), got)
	}
}

// pulledStream keeps what a stream brings.
type pulledStream struct {
	t     *testing.T
	close func()

	mu     sync.Mutex
	raw    strings.Builder
	events []sse.Event
	cursor string
	ended  bool
}

// openStream returns once the stream's first id has come.
func (c apiCaller) openStream(lastEventID string, pairs ...string) *pulledStream {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.base+"/eep/stream?"+pullQuery(pairs...), nil)
	must(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.key)
	if lastEventID != "" {
		request.Header.Set("Last-Event-ID", lastEventID)
	}
	reply, err := http.DefaultClient.Do(request) //nolint:bodyclose // the stream closes it
	must(c.t, err)
	s := &pulledStream{t: c.t, close: func() { _ = reply.Body.Close() }}
	c.t.Cleanup(s.close)
	if reply.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(reply.Body)
		c.t.Fatalf("the stream %q answers %d: %s", pairs, reply.StatusCode, body)
	}
	go func() {
		for e, err := range sse.Read(io.TeeReader(reply.Body, s), &sse.ReadConfig{MaxEventSize: 4 << 20}) {
			if err == nil {
				s.keep(e)
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ended = true
	}()
	s.await("its first id", func() bool { return s.cursor != "" })
	return s
}

func (s *pulledStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.raw.Write(p)
}

// keep passes over an id without data, as a browser does and this client does not.
func (s *pulledStream) keep(e sse.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cursor = e.LastEventID; e.Data != "" {
		s.events = append(s.events, e)
	}
}

// await calls holds under the lock.
func (s *pulledStream) await(what string, holds func() bool) {
	s.t.Helper()
	await(s.t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if holds() {
			return nil
		}
		raw := s.raw.String()
		err := fmt.Errorf("the stream lacks %s after %d events, and ends with %q", what, len(s.events), raw[max(0, len(raw)-500):])
		if s.ended {
			s.t.Fatal(err)
		}
		return err
	})
}

func (s *pulledStream) awaitEvents(n int) (events []sse.Event) {
	s.t.Helper()
	s.await(fmt.Sprint(n, " events"), func() bool { events = slices.Clone(s.events); return len(events) >= n })
	return events
}

func (s *pulledStream) awaitBodies(n int) (bodies []string) {
	s.t.Helper()
	for _, e := range s.awaitEvents(n) {
		bodies = append(bodies, e.Data)
	}
	return bodies
}

func (s *pulledStream) requireIDs(want ...string) {
	s.t.Helper()
	if got := pulledIDs(s.t, s.awaitBodies(len(want))); !slices.Equal(got, want) {
		s.t.Errorf("the stream brings %q, want %q", got, want)
	}
}

func (s *pulledStream) awaitClosed(words ...string) {
	s.t.Helper()
	s.await("its end", func() bool { return s.ended })
	_, why, _ := strings.Cut(s.raw.String(), "\n: closed: ")
	must(s.t, says(why, words...))
}

// startPoll asks for a page in the background.
func (c apiCaller) startPoll(pairs ...string) <-chan apiAnswer {
	answered := make(chan apiAnswer, 1)
	go func() {
		answer, err := c.try(http.MethodGet, "/eep/events?"+pullQuery(pairs...), nil)
		if err != nil {
			answer.raw = err.Error()
		}
		answered <- answer
	}()
	return answered
}

// saveSelection makes a subscription that has no endpoint.
func (c apiCaller) saveSelection(more fields) apiAnswer {
	c.t.Helper()
	request := fields{"delivery_method": "sse", "source_did": "did:web:example.com", "event_types": []string{"*"}}
	created := c.subscribe(http.StatusCreated, request.with(more))
	c.awaitStatus(created.path(), "active")
	return created
}
