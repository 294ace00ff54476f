package webhook

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	hangsUp = -1
	silent  = -2
)

// scripted is a server on in-memory connections, so that tests can run on synctest's clock.
type scripted struct {
	mu       sync.Mutex
	requests []*http.Request
	bodies   []string
}

// scriptedClient answers the nth request with the nth status, and any further ones with the last.
func scriptedClient(t *testing.T, answer func(*http.Request) string, statuses ...int) (*Client, *scripted) {
	client, s := testClient(t), &scripted{}
	client.wire.Dial = func(context.Context, string, httpwire.DialMode) (net.Conn, error) {
		near, far := net.Pipe()
		go s.serve(far, answer, statuses)
		return near, nil
	}
	return client, s
}

func (s *scripted) serve(conn net.Conn, answer func(*http.Request) string, statuses []int) {
	defer conn.Close()
	for reader := bufio.NewReader(conn); ; {
		r, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		status := statuses[min(len(s.requests), len(statuses)-1)]
		s.requests, s.bodies = append(s.requests, r), append(s.bodies, string(body))
		s.mu.Unlock()
		switch status {
		case hangsUp:
			return
		case silent:
		default:
			fmt.Fprintf(conn, "HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s", status, len(answer(r)), answer(r))
		}
	}
}

func theChallenge(r *http.Request) string { return " " + r.URL.Query().Get("hub.challenge") + "\r\n" }

func TestClosedConnectionIsStaleOnceAndThenAFailure(t *testing.T) {
	for _, size := range []int{600, 100 << 10} {
		for _, idle := range []time.Duration{0, 5 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				client, server := scriptedClient(t, theChallenge, 200, hangsUp, 200, hangsUp)
				endpoint := &outbound.Endpoint{URL: "http://subscriber.invalid"}
				dropped, other := batchOf(endpoint, envelopeOfSize(size)), batchOf(endpoint, eepEnvelope)
				other.Events[0].ID = []byte("other")
				client.Send(t.Context(), other, nil)
				time.Sleep(idle)
				written := 0
				if result := client.Send(t.Context(), dropped, func() { written++ }); !result.Stale || written != 1 {
					t.Errorf("%d bytes: %+v, written %d times", size, result, written)
				}
				// This leaves another kept connection, which the batch must not take.
				if result := client.Send(t.Context(), other, nil); !result.Delivered() {
					t.Errorf("got %+v", result)
				}
				if result := client.Send(t.Context(), dropped, nil); result.Void() || result.Delivered() || server.bodies[3] != server.bodies[1] {
					t.Errorf("%d bytes: then %+v", size, result)
				}
			})
		}
	}
}

func TestEventsAreLetGoAsSoonAsTheyAreWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scriptedClient(t, theChallenge, 200, silent)
		b := batchOf(&outbound.Endpoint{URL: "http://subscriber.invalid"}, envelopeOfSize(100<<10))
		client.Send(t.Context(), b, nil)
		time.Sleep(5 * time.Second)
		start, took := time.Now(), time.Hour
		if result := client.Send(t.Context(), b, func() { took = time.Since(start) }); took > time.Millisecond || result.Void() {
			t.Errorf("written after %v; %+v", took, result)
		}
	})
}

func TestChallengeOnAClosedConnectionIsRepeatedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scriptedClient(t, theChallenge, 200, hangsUp, 200)
		for range 2 {
			err := client.VerifyIntent(t.Context(), &outbound.Endpoint{URL: "http://subscriber.invalid"}, "events", 0, func(cause string) { t.Error(cause) })
			if err != nil {
				t.Error(err)
			}
		}
	})
}

func TestChallengeKeepsTheQueryAndSendsTheHeaders(t *testing.T) {
	client, server := scriptedClient(t, theChallenge, 200)
	endpoint := &outbound.Endpoint{URL: "http://subscriber.invalid/hook?z=%7e&a#part", Headers: map[string]string{"Authorization": "Bearer x"}}
	for _, lease := range []int{300, 0} {
		if err := client.VerifyIntent(t.Context(), endpoint, "did:web:a&b", lease, func(cause string) { t.Error(cause) }); err != nil {
			t.Fatal(err)
		}
	}
	first, second := server.requests[0], server.requests[1].URL.Query()
	challenge := first.URL.Query().Get("hub.challenge")
	want := "/hook?z=%7e&a&hub.mode=subscribe&hub.topic=did%3Aweb%3Aa%26b&hub.challenge=" + challenge + "&hub.lease_seconds=300"
	if first.Method != http.MethodGet || first.RequestURI != want || len(challenge) != 32 || first.Header.Get("Authorization") != "Bearer x" {
		t.Errorf("got %s %s %v", first.Method, first.RequestURI, first.Header)
	}
	if second.Has("hub.lease_seconds") || second.Get("hub.challenge") == challenge {
		t.Errorf("the second challenge is %v", second)
	}
}

func TestIntentIsTriedAgainOnlyWhileTheFailureMayPass(t *testing.T) {
	for _, c := range []struct {
		statuses          []int
		answer            func(*http.Request) string
		err               string
		shortest, longest time.Duration
	}{
		{[]int{hangsUp, 429, 503, silent, 200}, theChallenge, "", 10 * time.Second, time.Minute},
		{[]int{500}, theChallenge, "for 10 minutes: HTTP 500", 10 * time.Minute, 10*time.Minute + time.Second},
		{[]int{silent}, theChallenge, "no reply within 10s", 10 * time.Minute, 11 * time.Minute},
		{[]int{404}, theChallenge, "HTTP 404", 0, 0},
		{[]int{302}, theChallenge, "HTTP 302", 0, 0},
		{[]int{202}, theChallenge, "HTTP 202", 0, 0},
		{[]int{200}, func(r *http.Request) string { return r.RequestURI }, "not the challenge", 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, _ := scriptedClient(t, c.answer, c.statuses...)
			start := time.Now()
			err := verify(t.Context(), client, "http://subscriber.invalid/private")
			took := time.Since(start)
			if (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) || strings.Contains(fmt.Sprint(err), "private") ||
				took < c.shortest || took > c.longest {
				t.Errorf("%v: %v after %v", c.statuses, err, took)
			}
		})
	}
}

func TestIntentEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scriptedClient(t, theChallenge, 503)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := verify(ctx, client, "http://subscriber.invalid"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestRefusedAddressRejectsIntentAtOnce(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") })
	err := verify(t.Context(), NewClient(guard.Policy{}, time.Minute, 1), url)
	if err == nil || !strings.Contains(err.Error(), "--allow-network") {
		t.Errorf("got %v", err)
	}
}
