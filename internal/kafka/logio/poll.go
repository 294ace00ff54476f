package logio

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// After so many refusals of a session in a row, the broker is asked without one.
	mostSessionFaults = 3
	sweepEvery        = followFor / 4
)

// poll is the partitions that wait at their end on one broker. In a fetch session the broker remembers
// them, so that neither a request nor its answer names a partition in which nothing has changed.
type poll struct {
	members map[partitionKey]*want
	// changed has the partitions that joined or left since the last request, with their topic's id.
	changed map[partitionKey][16]byte
	// long is set while a request with pollWait is open.
	long       bool
	answered   time.Time
	shortSince time.Time
	sweptAt    time.Time

	// An epoch of 0 asks for a new session, in place of the one with this id.
	id, epoch int32
	byName    bool
	faults    int
}

func newPoll() poll {
	return poll{members: make(map[partitionKey]*want), changed: make(map[partitionKey][16]byte)}
}

func (p *poll) leave(w *want) {
	delete(p.members, w.key())
	p.changed[w.key()] = w.id
	w.place = parked
}

// prepare makes the wants members, and fills in the request. Members join only here, so
// an answer is never taken for that to a later want.
func (p *poll) prepare(x *exchange, joining []*want, maxBytes int) {
	for _, w := range joining {
		p.members[w.key()], p.changed[w.key()], w.place = w, w.id, polled
		if w.id == [16]byte{} && !p.byName {
			// A session cannot change how it names topics.
			p.byName = true
			p.restartSession()
		}
	}
	req := x.request
	req.SessionID, req.SessionEpoch, req.byName = p.id, p.epoch, p.byName
	x.poll, p.long = p, req.wait() == pollWait
	if p.epoch <= 0 {
		for _, w := range p.members {
			req.add(&w.source, w.next.Offset, maxBytes)
		}
	} else {
		for key, id := range p.changed {
			if w := p.members[key]; w != nil {
				req.add(&w.source, w.next.Offset, maxBytes)
			} else {
				req.forget(Topic{Name: key.topic, ID: id}, key.partition)
			}
		}
	}
	clear(p.changed)
}

func (p *poll) restartSession() {
	if p.epoch != noSession {
		p.epoch = 0
	}
}

// follow keeps the session in step. It reports whether the broker refused the session, and nothing else.
func (p *poll) follow(resp *kmsg.FetchResponse, err error) (refused bool) {
	p.long = false
	refused = p.epoch != noSession && (errors.Is(err, kerr.FetchSessionIDNotFound) ||
		errors.Is(err, kerr.InvalidFetchSessionEpoch) || errors.Is(err, kerr.FetchSessionTopicIDError))
	switch {
	case refused:
		p.id, p.epoch = 0, 0
		if p.faults++; p.faults == mostSessionFaults {
			p.epoch = noSession
		}
	case err != nil:
		p.restartSession()
	case p.epoch == noSession:
	case resp.SessionID == 0:
		// The broker has no sessions, or no room for one now.
		p.id, p.epoch = 0, 0
	default:
		if p.epoch > 0 {
			p.faults = 0
		}
		p.id, p.epoch = resp.SessionID, p.epoch%math.MaxInt32+1
	}
	return refused
}

// sweep sends back to their leader the members that have been on a follower for long.
func (p *poll) sweep(now time.Time) {
	if now.Sub(p.sweptAt) < sweepEvery {
		return
	}
	p.sweptAt = now
	for _, w := range p.members {
		if w.leaveFollower(now) {
			p.leave(w)
			w.schedule()
		}
	}
}

// endSession frees the broker's slot. If that fails, the broker gives the slot away when it needs it.
func (p *poll) endSession(ctx context.Context, cl *kgo.Client, broker int32) {
	if p.id != 0 {
		req := newFetchRequest(0, "")
		req.SessionID, req.byName = p.id, p.byName
		_, _ = req.send(ctx, cl, broker)
	}
}
