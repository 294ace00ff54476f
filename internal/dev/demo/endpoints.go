package demo

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/delivery"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const customersPath = "/shops/"

// endpoints plays the sample customers' servers. It prints nothing, as their traffic never ends, and checks
// no signature, so that a secret can be rotated in the console. Any other name under customersPath answers 200.
type endpoints struct {
	mu sync.Mutex
	// refused holds the webhook-ids that picky has refused. It takes them the next time, so a redrive succeeds.
	refused map[string]bool
}

func (e *endpoints) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if delivery.AnswerChallenge(w, request) {
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	name := request.PathValue("id")
	work := 20 * time.Millisecond
	if name == slow {
		work = time.Second
	}
	if kafkaconn.Sleep(request.Context(), work+rand.N(work)) != nil {
		return
	}
	switch {
	case name == down:
		http.Error(w, "the accounts database is down for maintenance", http.StatusServiceUnavailable)
	case name == picky && bytes.Contains(body, []byte(`"postcode":""`)) && e.refuseOnce(request.Header.Get("webhook-id")):
		http.Error(w, "the order has no postcode", http.StatusUnprocessableEntity)
	}
}

func (e *endpoints) refuseOnce(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	first := !e.refused[id]
	e.refused[id] = true
	return first
}
