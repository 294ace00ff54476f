package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/eep-stream/eep-stream/delivery"
)

const maxBodyBytes = 32 << 20

// receiver plays every sample subscriber, and prints each request.
type receiver struct {
	// mu also keeps lines of output whole.
	mu  sync.Mutex
	out io.Writer

	// awaited counts, for each subscriber, the events yet to be acknowledged. complete closes when none are left.
	awaited  map[string]int
	complete chan struct{}
	// refusedID is the webhook-id that flaky answered with a 503.
	refusedID string
}

func (r *receiver) printf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.out, format, args...)
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if delivery.AnswerChallenge(w, request) {
		return
	}
	name := plain(request.Header.Get("EEP-Subscription-Id"))
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	if err == nil {
		err = delivery.Verifier{Secrets: []string{secret}}.Verify(request.Header, body)
	}
	var envelopes []json.RawMessage
	if err == nil {
		envelopes, err = delivery.Envelopes(request.Header, body)
	}
	if err != nil {
		r.printf("  %-14s 401  %s\n", name, plain(err.Error()))
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.WriteHeader(r.receive(name, request.Header, envelopes))
}

// receive returns the status to answer with.
func (r *receiver) receive(name string, header http.Header, envelopes []json.RawMessage) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	status, note := http.StatusOK, ""
	switch id := header.Get("webhook-id"); {
	case name == flaky && r.refusedID == "":
		status, note, r.refusedID = http.StatusServiceUnavailable, "  (down: it will be retried shortly)", id
	case name == flaky && r.refusedID == id:
		note = "  (recovered: same event, same webhook-id)"
	case strings.Contains(header.Get("Content-Type"), "batch"):
		note = fmt.Sprintf("  (a batch of %d)", len(envelopes))
	}
	fmt.Fprintf(r.out, "  %-14s %d  %s%s\n", name, status, strings.Join(eventIDs(envelopes), ", "), note)

	if left, ok := r.awaited[name]; ok && status == http.StatusOK {
		if r.awaited[name] = left - len(envelopes); r.awaited[name] <= 0 {
			delete(r.awaited, name)
		}
		if len(r.awaited) == 0 {
			close(r.complete)
		}
	}
	return status
}

func eventIDs(envelopes []json.RawMessage) []string {
	ids := make([]string, len(envelopes))
	for i, envelope := range envelopes {
		var event struct {
			ID string `json:"id"`
		}
		_ = json.Unmarshal(envelope, &event) // at worst the id shows as empty
		ids[i] = plain(event.ID)
	}
	return ids
}

// plain escapes what a terminal would obey.
func plain(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
