package httpwire

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// afterStatus bounds two waits: for a reply's body, which is read only
// to keep the connection, and for a reply after a write that failed.
const afterStatus = 250 * time.Millisecond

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
		return Reply{}, false, c.inHandshake(err)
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
	case reusable:
		_ = c.socket.SetReadDeadline(head.Arrived.Add(afterStatus))
		_, bodyErr := io.Copy(io.Discard, head.body)
		reusable = bodyErr == nil
	}
	return head.Reply, reusable && c.replies.drained(), err
}
