package httpwire

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

const (
	// closeRaceWindow is a generous round trip: a close that crossed our request has arrived by then.
	closeRaceWindow = 500 * time.Millisecond
	// minKeepAlive is less than any server waits before it closes an idle connection.
	minKeepAlive = 500 * time.Millisecond
	// afterStatus bounds two waits: for a reply's body, which is read only
	// to keep the connection, and for a reply after a write that failed.
	afterStatus = 250 * time.Millisecond
)

// exchange is one request and its reply.
type exchange struct {
	request  Request
	body     io.Writer
	deadline time.Time

	// metClosedConnection says that the last run failed because the server closed a kept-alive connection,
	// rather than because it failed. That is certain if the close was seen before the request was out.
	// Afterwards it looks just like a handler that hangs up, so it is believed only of a connection that had
	// been idle for long enough to time out. A wrong guess repeats a request, as the retry would have.
	metClosedConnection bool
	// unfinished says that the last run did not write the whole request.
	unfinished bool
}

func (x *exchange) run(c *conn) (_ Reply, reusable bool, _ error) {
	started, reused := time.Now(), !c.idleSince.IsZero()
	mayRepeat := reused
	x.metClosedConnection = false
	_ = c.socket.SetDeadline(x.deadline) // fails only on a closed connection, as the write then does
	c.replies.begin()
	c.replies.needsBody = x.body != nil

	writeErr := c.write(x.request)
	x.unfinished = writeErr != nil
	if writeErr == nil {
		if mayRepeat = reused && started.Sub(c.idleSince) >= minKeepAlive; mayRepeat {
			mayRepeat = c.hearsWithin(closeRaceWindow)
		}
		if !mayRepeat {
			x.request.Release()
		}
	} else if end := time.Now().Add(afterStatus); end.Before(x.deadline) {
		// A server may answer and close without reading all, so a reply can be there after a failed write.
		_ = c.socket.SetReadDeadline(end)
	}
	head, err := c.awaitHead()
	if err != nil {
		closed := wasClosed(err)
		if writeErr != nil {
			closed = time.Since(started) <= closeRaceWindow
			if errors.Is(err, os.ErrDeadlineExceeded) {
				err = writeErr
			}
		}
		x.metClosedConnection = mayRepeat && closed && !c.replies.begun()
		return Reply{}, false, err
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
	case reusable:
		_ = c.socket.SetReadDeadline(head.Arrived.Add(afterStatus))
		_, bodyErr := io.Copy(io.Discard, head.body)
		reusable = bodyErr == nil
	}
	return head.Reply, reusable && c.replies.drained(), err
}

func wasClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
