package sender

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	roundPerProcessor = 32
	// roundPause need only let Go's run queues empty, which is when Go looks at the network.
	roundPause = 50 * time.Microsecond
)

// pace starts a crowd of requests in rounds. Thousands of goroutines made runnable at once would each dial
// a connection before any reply was read, and would keep the Kafka clients off the CPUs for seconds.
//
// A round is over once its goroutines have been scheduled, whatever their subscribers then do. So only
// our own shortage of CPU ever delays a request here.
type pace struct {
	// unscheduled counts the started requests whose goroutines have not run yet.
	unscheduled atomic.Int32

	// The rest is guarded by Sender.mu.
	started, limit int
	pausing        bool
}

func roundLimit() int { return roundPerProcessor * runtime.GOMAXPROCS(0) }

func (p *pace) allows() bool { return p.started < p.limit }

func (p *pace) noteStart() {
	p.started++
	p.unscheduled.Add(1)
}

// noteScheduled is called by a request's goroutine, before anything else.
func (s *Sender) noteScheduled() {
	if s.pace.unscheduled.Add(-1) > 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.pace.allows():
		s.pace.started = int(s.pace.unscheduled.Load())
	case !s.pace.pausing:
		s.pace.pausing = true
		time.AfterFunc(roundPause, s.nextRound)
	}
}

func (s *Sender) nextRound() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pace.started, s.pace.pausing = 0, false
	s.dispatch(s.now())
}
