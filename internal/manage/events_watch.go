package manage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

var errStopping = unavailable("this processor is stopping: connect again, with the last cursor")

// openReadings has one goroutine check all that stay open, and only while there are any.
type openReadings struct {
	mu       sync.Mutex
	open     map[*openReading]struct{}
	watching bool
	stopped  bool
}

// openReading belongs to the watcher once it is listed.
type openReading struct {
	caller Caller
	saved  *savedSelection
	end    context.CancelCauseFunc
}

// endedError tells the watcher's cause from that of a parent context.
type endedError struct{ error }

// whileAllowed calls work with a context that ends with the caller's key, with a change of the saved selection
// or at StopReading. It then returns why in place of the error of work; a page that was already sent stays a success.
func (c Caller) whileAllowed(ctx context.Context, saved *savedSelection, work func(context.Context) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	r := &openReading{caller: c, saved: saved, end: end}
	if err := c.addReading(r); err != nil {
		return err
	}
	defer c.readings.remove(r)
	err := work(ctx)
	if ended, is := errors.AsType[endedError](context.Cause(ctx)); is && err != nil {
		return ended.error
	}
	return err
}

func (s *Service) addReading(r *openReading) error {
	rs := &s.readings
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.stopped {
		return errStopping
	}
	if !rs.watching {
		rs.watching, rs.open = true, make(map[*openReading]struct{})
		go s.watchReadings()
	}
	rs.open[r] = struct{}{}
	return nil
}

func (rs *openReadings) remove(r *openReading) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.open, r)
}

// appendOpen tells the watcher to return if it adds none.
func (rs *openReadings) appendOpen(list []*openReading) []*openReading {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.watching = len(rs.open) > 0
	return slices.AppendSeq(list, maps.Keys(rs.open))
}

func (s *Service) watchReadings() {
	var open []*openReading
	for now := range time.Tick(keysPoll) {
		if open = s.readings.appendOpen(open[:0]); len(open) == 0 {
			return
		}
		for _, r := range open {
			if err := r.check(now); err != nil {
				r.end(endedError{err})
			}
		}
		clear(open)
	}
}

func (r *openReading) check(now time.Time) error {
	if c := r.caller; c.key != nil {
		if err := c.ring.Check(c.key); err != nil {
			return err
		}
	}
	if r.saved == nil {
		return nil
	}
	return r.caller.checkSaved(r.saved, now)
}

// StopReading ends every stream and poll, and refuses new ones.
func (s *Service) StopReading() {
	s.readings.mu.Lock()
	defer s.readings.mu.Unlock()
	s.readings.stopped = true
	for r := range s.readings.open {
		r.end(endedError{errStopping})
	}
}
