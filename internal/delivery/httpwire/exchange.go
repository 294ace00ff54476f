package httpwire

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

const (
	// afterStatus bounds two waits: for a body that the caller does not need, and for a reply after a write that failed.
	afterStatus  = 250 * time.Millisecond
	excerptBytes = 2 << 10
)

// exchange is one request and its reply.
type exchange struct {
	request  Request
	body     io.Writer
	deadline time.Time

	// unfinished says that run did not write the whole request.
	unfinished bool
}

func (x *exchange) run(c *conn) (_ Reply, reusable bool, _ error) {
	reused := !c.idleSince.IsZero()
	c.socket.flights = 0
	_ = c.socket.SetDeadline(x.deadline) // fails only on a closed connection, as the write then does
	c.replies.begin()
	c.replies.needsBody = x.body != nil

	writeErr := c.write(x.request)
	x.unfinished = writeErr != nil
	if writeErr == nil {
		x.request.Release()
	} else if end := time.Now().Add(afterStatus); end.Before(x.deadline) {
		// A server may answer and close without reading all, so a reply can be there after a failed write.
		_ = c.socket.SetReadDeadline(end)
	}
	head, err := c.awaitHead()
	if err != nil {
		if writeErr != nil && errors.Is(err, os.ErrDeadlineExceeded) {
			err = writeErr
		}
		if reused && !c.replies.begun() && time.Now().Before(x.deadline) && ShortageOf(err) == nil {
			return Reply{}, false, ErrStale
		}
		if err = c.inHandshake(err); c.socket.askedForCertificate && !reused && !c.replies.begun() {
			err = &AfterCertificateRequest{err}
		}
		return Reply{}, false, err
	}
	if reused && head.StatusCode == http.StatusRequestTimeout && !head.keepAlive {
		// Some servers say this as they close an idle connection.
		return Reply{}, false, ErrStale
	}
	head.Arrived = time.Now()
	reusable = head.keepAlive && writeErr == nil
	switch {
	case head.body == nil:
	case x.body != nil:
		if _, err = io.Copy(x.body, head.body); err != nil {
			reusable = false
		}
		if c.replies.exhausted() {
			err = nil
		}
	case head.StatusCode/100 != 2:
		_ = c.socket.SetReadDeadline(head.Arrived.Add(afterStatus))
		start, bodyErr := io.ReadAll(io.LimitReader(head.body, excerptBytes))
		// A body that only the end of the connection ends may have been broken off.
		head.Excerpt, head.Partial = string(start), bodyErr != nil || len(start) == excerptBytes || head.unframed
		reusable = reusable && bodyErr == nil && discard(head.body)
	case reusable:
		_ = c.socket.SetReadDeadline(head.Arrived.Add(afterStatus))
		reusable = discard(head.body)
	}
	return head.Reply, reusable && c.replies.drained(), err
}

// discard reports whether it reached the body's end.
func discard(body io.Reader) bool {
	_, err := io.Copy(io.Discard, body)
	return err == nil
}
