package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// condition is the state of a subscriber's endpoint.
type condition int32

const (
	healthy  condition = iota
	refusing           // answers 503
	hanging            // never answers
)

const (
	subscriberPath = "/to/"
	hangingPath    = "/hang/"
	// signatureSample keeps the receiver cheap: checking a signature costs as much as making it.
	signatureSample = 64
)

const (
	// generatedSecret has the form that the CLI and the API make. eep-stream signs twice with it, the relay once.
	generatedSecret = "whsec_YmVuY2htYXJrLW9ubHktYmVuY2htYXJrLW9ubHktMTI="
	plainSecret     = "benchmark-only-benchmark-only-12"
)

// receiver is every subscriber's endpoint.
type receiver struct {
	urls           []string
	server         *http.Server
	counts         counts
	secret         string // empty for a sender that does not sign
	delay, hangFor time.Duration

	ledger    atomic.Pointer[ledger]
	condition atomic.Int32
	healed    chan struct{}
	// Subscribers with a number below down answer 503.
	down atomic.Int64
	// resumed counts the requests that came over a resumed TLS session.
	resumed atomic.Int64
	// requests counts those entered in the ledger, and turnedAway those refused or left hanging.
	requests, turnedAway atomic.Int64
	bodies               sync.Pool
}

// startReceiver serves HTTP/1.1, and needs the certificates if the trial uses TLS.
func startReceiver(t trial, certificates *testbed.Certificates) (*receiver, error) {
	r := &receiver{secret: t.secret(), delay: t.endpointDelay, hangFor: t.hangFor, healed: make(chan struct{})}
	// Killing a contender cuts its handshakes, and the server would log each one.
	r.server = &http.Server{Handler: r, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	for range max(t.ports, 1) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			r.close()
			return nil, fmt.Errorf("starting the receiver: %w", err)
		}
		scheme, listener := "http://", net.Listener(countingListener{listener, &r.counts})
		if t.tls {
			scheme, listener = "https://", tls.NewListener(listener, certificates.ServerTLS(tls.NoClientCert))
		}
		r.urls = append(r.urls, scheme+listener.Addr().String())
		go func() { _ = r.server.Serve(listener) }() // until close
	}
	return r, nil
}

// url spreads the subscribers over the ports.
func (r *receiver) url(subscriber int) string { return r.urls[subscriber%len(r.urls)] }

func (r *receiver) close() { r.server.Close() }

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodGet {
		fmt.Fprint(w, request.URL.Query().Get("hub.challenge"))
		return
	}
	body, ok := r.bodies.Get().(*bytes.Buffer)
	if !ok {
		body = &bytes.Buffer{}
	}
	defer r.bodies.Put(body)
	body.Reset()
	// An incomplete request delivers nothing, and must be sent again.
	if _, err := body.ReadFrom(request.Body); err != nil || !r.admits(request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if strings.HasPrefix(request.URL.Path, hangingPath) { // it has answered after hangFor
		return
	}
	if request.TLS != nil && request.TLS.DidResume {
		r.resumed.Add(1)
	}
	r.book(request, body.Bytes())
	time.Sleep(r.delay)
	w.WriteHeader(http.StatusNoContent)
}

// admits reports whether the endpoint accepts the request. It blocks while the endpoint hangs.
func (r *receiver) admits(request *http.Request) bool {
	state := condition(r.condition.Load())
	if strings.HasPrefix(request.URL.Path, hangingPath) {
		state = hanging
	} else if subscriber, _ := subscriberOf(request); int64(subscriber) < r.down.Load() {
		state = refusing
	}
	if state == healthy {
		return true
	}
	r.turnedAway.Add(1)
	if state == refusing {
		return false
	}
	var late <-chan time.Time
	if r.hangFor > 0 {
		late = time.After(r.hangFor)
	}
	select {
	case <-r.healed:
		return true
	case <-late:
		return true
	case <-request.Context().Done():
		return false
	}
}

// heal ends an outage. It may be called only once.
func (r *receiver) heal() {
	r.condition.Store(int32(healthy))
	close(r.healed)
}

func (r *receiver) book(request *http.Request, body []byte) {
	now, l := time.Now(), r.ledger.Load()
	subscriber, err := subscriberOf(request)
	switch {
	case err != nil:
		l.reject(fmt.Errorf("a request went to %q, which is no subscriber's path", request.URL.Path))
	case r.requests.Add(1)%signatureSample == 1 && r.secret != "" && !wellSigned(r.secret, request.Header, body):
		l.reject(fmt.Errorf("subscriber %d got a request without a valid signature", subscriber))
	default:
		l.enter(subscriber, body, now)
	}
}

func subscriberOf(request *http.Request) (int, error) {
	return strconv.Atoi(strings.TrimPrefix(request.URL.Path, subscriberPath))
}

func wellSigned(secret string, header http.Header, body []byte) bool {
	return slices.Contains(strings.Fields(header.Get("Webhook-Signature")), signature(secret, header, body))
}

func signature(secret string, header http.Header, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(header.Get("Webhook-Id") + "." + header.Get("Webhook-Timestamp") + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
