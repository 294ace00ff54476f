package api

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const (
	heartbeatEvery = 15 * time.Second
	// A reader that takes no event for this long is dropped. It loses nothing, as it has a cursor.
	streamWriteTimeout = 2 * time.Minute
	// lastWriteTimeout is for the end of a stream that may go on no longer.
	lastWriteTimeout = 100 * time.Millisecond
	reconnectAfter   = time.Second
)

// eventSource is what a stream's reply needs of a manage.Stream.
type eventSource interface {
	Next(ctx context.Context, quiet time.Duration, visit func(e manage.Event, cursor string) error) error
	Cursor() string
}

func streamEvents(ctx context.Context, c call) error {
	q, err := c.eventsQuery()
	if err != nil {
		return err
	}
	last := c.URL.Query().Get("last_event_id")
	if last != "" && (q.Cursor != "" || q.Since != "") {
		return badParameter("last_event_id", "says where to go on from, as cursor and since do: give only one")
	}
	// A client that connects again repeats its URL, so the header is the newer.
	if last = cmp.Or(c.Header.Get("Last-Event-ID"), last); last != "" {
		q.Resume(last)
	}
	out := &streamReply{call: c, lastID: last}
	err = c.caller.FollowEvents(ctx, q, func(ctx context.Context, stream *manage.Stream) error {
		return out.send(ctx, stream, q.Until != "" && q.Cursor != "")
	})
	return out.finish(err)
}

// streamReply writes Server-Sent Events.
type streamReply struct {
	call
	// lastID is the Last-Event-ID that the client came with.
	lastID string
	begun  bool
	// batch is set from a batch's first write to its flush.
	batch *bufio.Writer
	// broken means that the reader has left, or was dropped.
	broken bool
}

// send returns io.EOF after the last event that was asked for. With mayBeOver, that may have been before this stream.
func (r *streamReply) send(ctx context.Context, source eventSource, mayBeOver bool) error {
	// A write that waits for the reader does not see ctx end.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { r.writeWithin(lastWriteTimeout); close(interrupted) })
	defer func() {
		if !stop() {
			<-interrupted
		}
	}()

	start := source.Cursor()
	visit := func(e manage.Event, cursor string) error {
		if err := r.prepare(ctx, start); err != nil {
			return err
		}
		err := writeEventFrame(r.batch, cursor, e.Type, e.Body)
		r.broken = err != nil
		return err
	}
	if mayBeOver {
		if err := r.flush(source.Next(ctx, time.Millisecond, visit)); err != nil {
			return err
		}
	}
	if err := r.flush(r.prepare(ctx, start)); err != nil || r.Method == http.MethodHead {
		return err
	}
	for heartbeat := time.Now().Add(heartbeatEvery); ; {
		var err error
		if quiet := time.Until(heartbeat); quiet > 0 {
			//nolint:errorlint // as in finish
			if err = source.Next(ctx, quiet, visit); err == io.EOF && r.prepare(ctx, start) == nil {
				// With the last event's cursor, a client that connects again would have the rest read again.
				writeHeartbeatFrame(r.batch, source.Cursor(), time.Now())
			}
		} else if err = r.prepare(ctx, start); err == nil {
			writeHeartbeatFrame(r.batch, source.Cursor(), time.Now())
			heartbeat = time.Now().Add(heartbeatEvery)
		}
		if err = r.flush(err); err != nil {
			return err
		}
	}
}

// prepare comes before each frame. The first also sends where the stream starts, so that a client which is cut off
// before its first event goes on from there.
func (r *streamReply) prepare(ctx context.Context, start string) error {
	// In this order, the long deadline cannot replace the one that the end of ctx has set.
	if r.writeWithin(streamWriteTimeout); ctx.Err() != nil {
		r.writeWithin(lastWriteTimeout)
		return ctx.Err()
	}
	if r.batch == nil {
		r.batch = takeEventWriter(r.w)
	}
	if !r.begun {
		r.begun = true
		header := r.w.Header()
		header.Set("Content-Type", "text/event-stream")
		// Proxies must neither gather nor compress.
		header.Set("Cache-Control", "no-store, no-transform")
		header.Set("X-Accel-Buffering", "no")
		// This has net/http leave out the chunks, which would cost a large event three system calls in place of one.
		header.Set("Transfer-Encoding", "identity")
		writeOpeningFrame(r.batch, start, r.lastID, reconnectAfter)
	}
	return nil
}

// flush sends the batch, if there is one, and returns its error or else cause.
func (r *streamReply) flush(cause error) error {
	if r.batch == nil {
		return cause
	}
	err := returnEventWriter(r.batch)
	if r.batch = nil; err == nil {
		err = http.NewResponseController(r.w).Flush()
	}
	r.broken = r.broken || err != nil
	return cmp.Or(err, cause)
}

// finish returns the error if it can still be the reply. Otherwise a comment gives it, and a client that connects again
// gets it with its status.
func (r *streamReply) finish(err error) error {
	over := err == io.EOF //nolint:errorlint // one that is wrapped is a broken connection to Kafka
	switch {
	case !r.begun && over:
		r.w.WriteHeader(http.StatusNoContent) // it tells a client not to connect again
		return nil
	case !r.begun:
		return err
	case err == nil || r.broken || r.Context().Err() != nil:
		return nil
	}
	why := "the event of until has been sent"
	if !over {
		why = r.server.problemFor(r.Request, err).Message
	}
	r.writeWithin(lastWriteTimeout)
	r.batch = takeEventWriter(r.w)
	writeClosingFrame(r.batch, why)
	_ = r.flush(nil) // there is nobody left to tell
	return nil
}
