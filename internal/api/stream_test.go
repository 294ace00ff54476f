package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

func FuzzNoTextBreaksAFrame(f *testing.F) {
	f.Add("a.b", []byte(`{"a":1}`))
	f.Add("a\n\nid: forged\r\ndata: x", []byte("{\r\n  \"a\": [\n1,\r2 ],\n\n\"b\": \"\\n\\ndata: x\"\n}\n"))
	f.Add(" \x00\u2028\u0085", []byte("\"\u2028\\\\\u2029\u0085…\""))
	f.Fuzz(func(t *testing.T, eventType string, body []byte) {
		if !jsonscan.Valid(body) {
			t.Skip()
		}
		var frame bytes.Buffer
		w := bufio.NewWriter(&frame)
		if err := errors.Join(writeEventFrame(w, "cursor", eventType, body), w.Flush()); err != nil {
			t.Fatal(err)
		}
		if text := frame.String(); strings.Count(text, "\n") != 4 || strings.ContainsAny(text, "\r"+otherLineEnds) {
			t.Fatalf("the frame is %q", text)
		}
		var got []sse.Event
		for e, err := range sse.Read(&frame, &sse.ReadConfig{MaxEventSize: 4*frame.Len() + 1<<16}) {
			if got = append(got, e); err != nil {
				t.Fatal(err)
			}
		}
		if len(got) != 1 || got[0].LastEventID != "cursor" || got[0].Type != oneLine(eventType) {
			t.Fatalf("a client reads %q", got)
		}
		value := func(text []byte) (v any) {
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			if err := decoder.Decode(&v); err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			return v
		}
		if !reflect.DeepEqual(value([]byte(got[0].Data)), value(body)) || !bytes.ContainsAny(body, "\r\n"+otherLineEnds) && got[0].Data != string(body) {
			t.Fatalf("%q arrives as %q", body, got[0].Data)
		}
	})
}

func FuzzParametersOfAReading(f *testing.F) {
	for _, query := range []string{"wait=1.5&limit=7&order=asc&events=a,+b", "wait=NaN", "wait=1e999", "wait=inf", "limit=-1", "wait=30s&fields=,"} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		q, err := call{Request: &http.Request{URL: &url.URL{RawQuery: query}}}.eventsQuery()
		if err == nil && (q.Wait < 0 || q.Wait > manage.LongestWait || q.Limit < 1 || q.Limit > manage.MostPageEvents) {
			t.Errorf("%q gives %+v", query, q)
		}
		if p, is := errors.AsType[*state.Problem](err); err != nil && (!is || p.Pointer == "") {
			t.Errorf("%q gives %v, which names no parameter", query, err)
		}
	})
}

// fedSource gives out the events that a test sends it. Each one's id is its cursor.
type fedSource struct {
	events chan manage.Event
	cursor string
}

func (s *fedSource) Cursor() string { return s.cursor }

func (s *fedSource) Next(ctx context.Context, quiet time.Duration, visit func(manage.Event, string) error) error {
	select {
	case e, open := <-s.events:
		if !open {
			s.cursor = "end"
			return io.EOF
		}
		s.cursor = e.ID
		return visit(e, e.ID)
	case <-time.After(quiet):
		s.cursor += "+"
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// openFedStream serves one stream in memory, with the API's own timeouts. ended gets why it has ended.
func openFedStream(t *testing.T, lastID string) (client net.Conn, source *fedSource, revoke func(), ended chan error) {
	source, ended = &fedSource{events: make(chan manage.Event, 1), cursor: "start"}, make(chan error, 1)
	allowed, revoke := context.WithCancel(t.Context())
	config := Config{Service: new(manage.Service), Logger: slog.New(slog.DiscardHandler)}
	web, listener := NewServer(config), make(pipes)
	web.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := &streamReply{call: call{Request: r, server: &server{Config: config}, w: w}, lastID: lastID}
		ended <- out.send(allowed, source, false)
		_ = out.finish(refuse(http.StatusUnauthorized, "the key\nhas ended"))
	})
	go func() { _ = web.Serve(listener) }()
	client, served := net.Pipe()
	t.Cleanup(func() { _, _ = client.Close(), web.Close() })
	listener <- served
	if err := httptest.NewRequest(http.MethodGet, "/eep/stream", nil).Write(client); err != nil {
		t.Fatal(err)
	}
	return client, source, revoke, ended
}

func TestAStreamOutlastsTheTimeoutsAndBeatsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, source, revoke, _ := openFedStream(t, "")
		time.AfterFunc(20*time.Second, func() { source.events <- manage.Event{ID: "one", Type: "t", Body: []byte("{}")} })
		time.AfterFunc(50*time.Second, revoke)

		reply, err := http.ReadResponse(bufio.NewReader(client), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		got, err := io.ReadAll(reply.Body)

		const want = "retry: 1000\nid: start\n\n" +
			": heartbeat 2000-01-01T00:00:15Z\nid: start+\n\n" +
			"id: one\nevent: t\ndata: {}\n\n" +
			": heartbeat 2000-01-01T00:00:30Z\nid: one+\n\n" +
			": heartbeat 2000-01-01T00:00:45Z\nid: one++\n\n" +
			": closed: the key\ufffdhas ended\n"
		if string(got) != want || err != nil {
			t.Errorf("the stream is %q and %v, want %q", got, err, want)
		}
		if h := reply.Header; h.Get("Content-Type") != "text/event-stream" || h.Get("X-Accel-Buffering") != "no" {
			t.Errorf("the headers are %v", h)
		}
	})
}

func TestAReaderThatNeverReadsIsDropped(t *testing.T) {
	for revokeAfter, want := range map[time.Duration]time.Duration{time.Hour: streamWriteTimeout, time.Second: time.Second + lastWriteTimeout} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, _, revoke, ended := openFedStream(t, "")
			time.AfterFunc(revokeAfter, revoke)

			if err := <-ended; !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != want {
				t.Errorf("the stream ends after %s with %v, want %s", time.Since(began), err, want)
			}
		})
	}
}

func TestAStreamThatIsOverLeavesItsLastCursor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, source, _, _ := openFedStream(t, "")
		close(source.events)
		if got, err := io.ReadAll(client); !bytes.Contains(got, []byte("\nid: end\n\n: closed")) {
			t.Errorf("the stream is %q and %v", got, err)
		}
	})
}

func TestAResumedStreamNeitherRepeatsNorResetsTheClientsID(t *testing.T) {
	const closed = ": closed: the key\ufffdhas ended\n"
	for endAfter, want := range map[time.Duration]string{
		time.Second:     "retry: 1000\n" + closed,
		3 * time.Second: "retry: 1000\nid: one\nevent: t\ndata: {}\n\n" + closed,
	} {
		synctest.Test(t, func(t *testing.T) {
			client, source, revoke, _ := openFedStream(t, "start")
			time.AfterFunc(2*time.Second, func() { source.events <- manage.Event{ID: "one", Type: "t", Body: []byte("{}")} })
			time.AfterFunc(endAfter, revoke)
			got, err := io.ReadAll(client)
			if _, body, _ := strings.Cut(string(got), "\r\n\r\n"); body != want {
				t.Errorf("the stream is %q and %v, want %q", body, err, want)
			}
		})
	}
}
