package testbed

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"time"
)

// Request is one request that a Receiver got.
type Request struct {
	Time   time.Time
	URL    *url.URL
	Header http.Header
	Body   []byte
	// EventIDs are the ids of the events carried, in order, in any delivery format.
	EventIDs []string
	// TLS is nil over plain HTTP.
	TLS *tls.ConnectionState
	// Status is the answer, or 0 while there is none or if the caller left before it.
	Status int
}

// Subscription is the id of the subscription that the request was sent for.
func (r Request) Subscription() string { return r.Header.Get("EEP-Subscription-Id") }

// WebhookID is the id under which the request was signed.
func (r Request) WebhookID() string { return r.Header.Get("webhook-id") }

// Acknowledged reports whether the answer was a 2xx.
func (r Request) Acknowledged() bool { return r.Status/100 == 2 }

// Reply is how a Receiver answers. The zero Reply is a prompt 200.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// Delay and then Hold keep the answer back: for a time, and until the channel is closed.
	Delay time.Duration
	Hold  <-chan struct{}
}

// Script chooses the reply to a request. A Receiver calls its scripts one at a time, so they must not block.
type Script func(Request) Reply

// Always answers every request with that status.
func Always(status int) Script { return func(Request) Reply { return Reply{Status: status} } }

// Hang answers nothing, until the caller gives up.
func Hang(Request) Reply { return Reply{Hold: make(chan struct{})} }

// Confirm answers an intent challenge as a willing subscriber does.
func Confirm(r Request) Reply { return Reply{Body: r.URL.Query().Get("hub.challenge")} }

// Receiver is a webhook endpoint that keeps what it gets. It serves any path, for any number of subscriptions.
// Until told otherwise it confirms every challenge and acknowledges every delivery.
type Receiver struct {
	URL string

	server  *httptest.Server
	closing chan struct{}

	mu                     sync.Mutex
	deliveries, challenges exchanges
	open, mostOpen         int
}

type exchanges struct {
	script   Script
	requests []Request
}

// NewReceiver starts a Receiver on a loopback port.
func NewReceiver() *Receiver { return NewTLSReceiver(nil) }

// NewTLSReceiver is NewReceiver for HTTPS, unless config is nil.
func NewTLSReceiver(config *tls.Config) *Receiver {
	r := &Receiver{
		closing:    make(chan struct{}),
		deliveries: exchanges{script: Always(http.StatusOK)},
		challenges: exchanges{script: Confirm},
	}
	r.server = startServer(r, config)
	r.URL = r.server.URL
	return r
}

func startServer(handler http.Handler, config *tls.Config) *httptest.Server {
	if config == nil {
		return httptest.NewServer(handler)
	}
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0) // handshakes fail on purpose
	server.StartTLS()
	return server
}

// Close drops the open requests and stops listening.
func (r *Receiver) Close() {
	close(r.closing)
	r.server.CloseClientConnections()
	r.server.Close()
}

// DropConnections breaks the open connections, as a restart of the endpoint would.
func (r *Receiver) DropConnections() { r.server.CloseClientConnections() }

// Answer sets the script for deliveries from now on.
func (r *Receiver) Answer(script Script) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deliveries.script = script
}

// AnswerChallenges sets the script for intent challenges from now on.
func (r *Receiver) AnswerChallenges(script Script) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.challenges.script = script
}

// Requests returns every delivery attempt so far, in order of arrival.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.deliveries.requests)
}

// Challenges returns every GET so far, in order of arrival.
func (r *Receiver) Challenges() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.challenges.requests)
}

// Acknowledged returns the ids of the events answered with a 2xx, in order of arrival, repeats included.
func (r *Receiver) Acknowledged() []string {
	var ids []string
	for _, request := range r.Requests() {
		if request.Acknowledged() {
			ids = append(ids, request.EventIDs...)
		}
	}
	return ids
}

// Open returns how many requests wait for their answer now, and the most that ever did at once.
func (r *Receiver) Open() (now, most int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open, r.mostOpen
}

// ServeHTTP lets a Receiver also stand behind a server of the caller's, such as a proxy.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	body, err := io.ReadAll(incoming.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := Request{Time: time.Now(), URL: incoming.URL, Header: incoming.Header, Body: body, TLS: incoming.TLS}
	request.EventIDs = EventIDs(incoming.Header, body)
	kind := &r.deliveries
	if incoming.Method == http.MethodGet {
		kind = &r.challenges
	}

	r.mu.Lock()
	index := len(kind.requests)
	kind.requests = append(kind.requests, request)
	r.open++
	r.mostOpen = max(r.mostOpen, r.open)
	reply := kind.script(request)
	r.mu.Unlock()

	if reply.Status == 0 {
		reply.Status = http.StatusOK
	}
	due := r.keepBack(reply, incoming.Context().Done())

	r.mu.Lock()
	r.open--
	if due {
		kind.requests[index].Status = reply.Status
	}
	r.mu.Unlock()

	if !due {
		panic(http.ErrAbortHandler) // returning would answer 200
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, reply.Body)
}

// keepBack reports whether the caller is still there when the reply is due.
func (r *Receiver) keepBack(reply Reply, callerLeft <-chan struct{}) bool {
	if reply.Delay > 0 {
		select {
		case <-time.After(reply.Delay):
		case <-callerLeft:
			return false
		case <-r.closing:
			return false
		}
	}
	if reply.Hold != nil {
		select {
		case <-reply.Hold:
		case <-callerLeft:
		case <-r.closing:
			return false
		}
	}
	// A prompt reply can come too late as well: a processor may cut a large request while it is being parsed here.
	select {
	case <-callerLeft:
		return false
	default:
		return true
	}
}

// EventIDs returns the ids of the events that a delivery carries; none if its body is not what its headers say.
func EventIDs(header http.Header, body []byte) []string {
	if id := header.Get("ce-id"); id != "" {
		return []string{id}
	}
	envelopes := make([]struct {
		ID string `json:"id"`
	}, 1)
	var err error
	if header.Get("Content-Type") == "application/cloudevents-batch+json" {
		err = json.Unmarshal(body, &envelopes)
	} else {
		err = json.Unmarshal(body, &envelopes[0])
	}
	if err != nil {
		return nil
	}
	ids := make([]string, len(envelopes))
	for i, envelope := range envelopes {
		ids[i] = envelope.ID
	}
	return ids
}
