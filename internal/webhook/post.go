package webhook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"
)

const (
	// closeRaceWindow is a generous round trip: a close that crossed our request has arrived by then.
	closeRaceWindow = 500 * time.Millisecond
	// minKeepAlive is less than any server waits before it closes an idle connection.
	minKeepAlive = 500 * time.Millisecond
)

// post is one attempt on the wire.
type post struct {
	url    *url.URL
	header http.Header
	length int64
	joined []byte
	stream *stream // nil for a joined body

	trace       httptrace.ClientTrace
	connection  httptrace.GotConnInfo
	connectedAt time.Time
}

func newPost(m message, u *url.URL, written func()) *post {
	p := &post{url: u, header: m.header, length: m.length, joined: m.joined}
	p.trace.GotConn = p.gotConnection
	if m.streamed != nil {
		p.stream = &stream{content: m.streamed, written: written}
	} else if written != nil {
		written()
	}
	return p
}

// gotConnection runs on the goroutine that called RoundTrip, before the body is read.
func (p *post) gotConnection(info httptrace.GotConnInfo) {
	p.connection, p.connectedAt = info, time.Now()
	if p.stream != nil && info.Reused {
		p.stream.setLinger(closeRaceWindow)
	}
}

// body returns the body from its start, or nil if its events have been released.
func (p *post) body() io.ReadCloser {
	switch {
	case p.stream != nil:
		return p.stream.open(p.length)
	case p.length == 0:
		return http.NoBody
	}
	return io.NopCloser(bytes.NewReader(p.joined))
}

func (p *post) request(ctx context.Context, body io.ReadCloser) *http.Request {
	request := http.Request{Method: http.MethodPost, URL: p.url, Header: p.header, Body: body, ContentLength: p.length}
	return request.WithContext(ctx)
}

func (p *post) close() {
	if p.stream != nil {
		p.stream.close()
	}
}

// metClosedConnection reports whether err comes of the server closing a kept-alive connection, rather
// than of the subscriber failing. That is certain if the close was seen before the request was out.
// Afterwards it looks just like a handler that hangs up, so it is believed only of a connection that had
// been idle for long enough to time out. A wrong guess repeats a request, as the retry would have.
func (p *post) metClosedConnection(err error) bool {
	if !p.connection.Reused || time.Since(p.connectedAt) > closeRaceWindow {
		return false
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "write" || closedWhileIdle(err) {
		return true
	}
	return p.connection.IdleTime >= minKeepAlive && (errors.Is(err, io.EOF) || wasReset(err))
}

// closedWhileIdle goes by the text because net/http does not export the error.
func closedWhileIdle(err error) bool {
	return strings.Contains(err.Error(), "server closed idle connection")
}
