package httpwire

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	// maxReplyBytes bounds all that is read for one request: interim replies, the head and the body.
	maxReplyBytes   = 64 << 10
	readBufferBytes = 1 << 10
)

var (
	ErrHeadTooLarge = errors.New("the reply's headers exceed 64 KiB")
	// ErrMalformed stands in for the errors of net/http, which quote what the server sent.
	ErrMalformed = errors.New("the reply is not valid HTTP")
	// ErrTLSReply is for a TLS alert where a reply should be.
	ErrTLSReply = errors.New("the server answered plain HTTP with TLS")
)

type replyHead struct {
	Reply
	keepAlive bool
	// unframed says that the body has neither a length nor chunks.
	unframed bool
	body     io.Reader // nil if nothing is left to read
}

// replyReader reads the replies on one connection.
type replyReader struct {
	buffer *bufio.Reader
	source meteredReader
	// needsBody rules out the short cut that skips a body.
	needsBody bool
}

type meteredReader struct {
	io.Reader
	remaining int
	err       error // of the last read
}

func (m *meteredReader) Read(p []byte) (n int, err error) {
	if m.remaining == 0 {
		m.err = ErrHeadTooLarge
	} else {
		n, m.err = m.Reader.Read(p[:min(len(p), m.remaining)])
		m.remaining -= n
	}
	return n, m.err
}

func (r *replyReader) init(from io.Reader) {
	r.source.Reader = from
	r.buffer = bufio.NewReaderSize(&r.source, readBufferBytes)
	r.begin()
}

func (r *replyReader) begin()          { r.source.remaining, r.source.err = maxReplyBytes, nil }
func (r *replyReader) begun() bool     { return r.source.remaining < maxReplyBytes }
func (r *replyReader) exhausted() bool { return r.source.remaining == 0 }

// drained reports whether nothing came after the reply, not even the end of the connection.
func (r *replyReader) drained() bool { return r.buffer.Buffered() == 0 && r.source.err == nil }

// await returns nil once there is something to read.
func (r *replyReader) await() error {
	_, err := r.buffer.Peek(1)
	return err
}

// readHead reads up to the body of the final reply.
func (r *replyReader) readHead() (replyHead, error) {
	if err := r.await(); err != nil {
		return replyHead{}, err
	}
	arrived, _ := r.buffer.Peek(r.buffer.Buffered())
	if status, ok := plainSuccess(arrived); ok && !r.needsBody {
		_, _ = r.buffer.Discard(len(arrived))
		return replyHead{Reply: Reply{StatusCode: status}, keepAlive: true}, nil
	}
	if len(arrived) > 1 && arrived[0] == alertRecord && arrived[1] == recordVersion {
		return replyHead{}, ErrTLSReply
	}
	return r.readAnyHead()
}

func (r *replyReader) readAnyHead() (replyHead, error) {
	for {
		reply, err := http.ReadResponse(r.buffer, nil) //nolint:bodyclose // closing would read the body to its end
		switch {
		case err != nil:
			return replyHead{}, r.explain(err)
		case reply.StatusCode < http.StatusContinue:
			return replyHead{}, ErrMalformed
		case reply.StatusCode == http.StatusSwitchingProtocols:
			return replyHead{Reply: Reply{StatusCode: reply.StatusCode}}, nil
		case reply.StatusCode < http.StatusOK:
			continue
		}
		head := replyHead{Reply: Reply{StatusCode: reply.StatusCode}, keepAlive: !reply.Close && !hasUnclearEnd(reply)}
		if reply.StatusCode >= http.StatusMultipleChoices {
			head.RetryAfter = reply.Header.Get("Retry-After")
		}
		if reply.Body != http.NoBody {
			head.body, head.unframed = reply.Body, reply.ContentLength < 0 && len(reply.TransferEncoding) == 0
		}
		return head, nil
	}
}

// hasUnclearEnd finds a 204 that announces a body. If one follows late, it would spoil the next reply.
func hasUnclearEnd(reply *http.Response) bool {
	return reply.StatusCode == http.StatusNoContent &&
		(len(reply.TransferEncoding) > 0 || strings.Trim(reply.Header.Get("Content-Length"), "0") != "")
}

// explain prefers the connection's error, since net/http calls a line malformed that was only cut short.
func (r *replyReader) explain(err error) error {
	switch {
	case r.source.err != nil && !errors.Is(r.source.err, io.EOF):
		return r.source.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	}
	return ErrMalformed
}
