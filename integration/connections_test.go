package integration

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// requireOnlyDeliveries waits for that many records in the delivery log, and demands that none is a failure.
func (d *deployment) requireOnlyDeliveries(count int) {
	d.t.Helper()
	d.awaitRecords(d.topic("deliveries"), count)
	for _, attempt := range d.attempts() {
		if attempt.Outcome != "delivered" {
			d.t.Fatalf("the delivery log has %+v", attempt)
		}
	}
}

// answerOnce serves one request, and closes the connection only when the next has been sent on it.
func answerOnce(conn net.Conn, handler http.Handler) {
	defer conn.Close()
	requests := bufio.NewReader(conn)
	request, err := http.ReadRequest(requests)
	if err != nil {
		return
	}
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, request)
	fmt.Fprintf(conn, "HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s", reply.Code, reply.Body.Len(), reply.Body)
	_, _ = requests.Peek(1)
}

func TestEndpointThatClosesAfterEachReplyIsServedAtOnce(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	p := d.start()
	s := d.newSubscriber("closing", nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answerOnce(conn, s.Receiver)
		}
	}()
	s.update(fields{"delivery_url": "http://" + listener.Addr().String()}, state.Active)

	s.awaitOnce(d.produce(series("small", 20)...), d.produce(paddedSeries("large", 5, 300_000)...))

	d.requireOnlyDeliveries(25)
	if others := d.metric(p, "eep_requests_total") - d.metric(p, "eep_requests_total", `outcome="delivered"`); others > 0 {
		t.Errorf("%v requests count as something else than delivered", others)
	}
}

func TestEventThatMakesItsHandlerHangUpStillFails(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	d.start()
	var dropped atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Header.Get("webhook-id") == "msg_e-1" {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	s := d.subscribe("dropping", fields{"delivery_url": server.URL, "verify_intent": false})

	d.produce(series("e", 2)...)

	must(t, says(s.awaitFailing().LastError, "closed before a reply"))
	if n := dropped.Load(); n != 2 {
		t.Errorf("it was sent %d times, want once on the kept connection and once on a new one", n)
	}
}

func TestEndpointWithoutKeepAliveResumesItsSessions(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("on macOS, SSL_CERT_FILE cannot make the binary trust the test's CA")
	}
	d := deploy(t, 1)
	certs, err := testbed.NewCertificates(t.TempDir())
	must(t, err)
	d.env = []string{"SSL_CERT_FILE=" + certs.CAFile}
	d.start()
	s := d.newSubscriber("resuming", nil)
	var full atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !r.TLS.DidResume {
			full.Add(1)
		}
		s.ServeHTTP(w, r)
	}))
	server.TLS = certs.ServerTLS(tls.NoClientCert)
	server.Config.SetKeepAlivesEnabled(false)
	server.StartTLS()
	t.Cleanup(server.Close)
	s.update(fields{"delivery_url": server.URL}, state.Active)

	s.awaitOnce(d.produce(series("e", 10)...))

	if n := full.Load(); n != 1 {
		t.Errorf("%d full handshakes, want only the challenge's", n)
	}
}
