package processor

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	loadWindow = 50 * time.Millisecond
	// The share is low because the broker, the subscribers or other tenants may have the rest.
	// A processor that only waits for slow subscribers uses far less.
	busyShare = 0.15
)

// load tells whether the processor is busy on the CPU, or mostly waiting for its subscribers.
type load struct {
	until   atomic.Int64
	wasBusy atomic.Bool

	mu   sync.Mutex
	at   time.Time
	used time.Duration
}

func (l *load) busy(now time.Time) bool {
	if now.UnixNano() >= l.until.Load() && l.mu.TryLock() {
		used := cpuTime()
		available := float64(now.Sub(l.at)) * float64(runtime.GOMAXPROCS(0))
		l.wasBusy.Store(float64(used-l.used) >= busyShare*available)
		l.at, l.used = now, used
		l.until.Store(now.Add(loadWindow).UnixNano())
		l.mu.Unlock()
	}
	return l.wasBusy.Load()
}
