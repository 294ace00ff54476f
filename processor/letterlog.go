package processor

import (
	"log/slog"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const warnOfLettersEvery = 10 * time.Second

// letterLog warns of dead letters: of the first at once, and of those that follow in a summary.
type letterLog struct {
	mu     sync.Mutex
	toldAt time.Time
	count  int
	// last has none of the record's bytes.
	last outbound.DeadLetter
}

func (l *letterLog) add(log *slog.Logger, letter outbound.DeadLetter) {
	letter.Record.Key, letter.Record.Value, letter.Record.Headers = nil, nil, nil
	l.mu.Lock()
	l.count, l.last = l.count+1, letter
	l.mu.Unlock()
	l.flush(log, time.Now())
}

func (l *letterLog) flush(log *slog.Logger, now time.Time) {
	l.mu.Lock()
	count, last := l.count, l.last
	due := count > 0 && now.Sub(l.toldAt) >= warnOfLettersEvery
	if due {
		l.toldAt, l.count = now, 0
	}
	l.mu.Unlock()
	if !due {
		return
	}
	if last.Subscription != "" {
		log = log.With("subscription", last.Subscription)
	}
	log.Warn("records became dead letters: `eep-stream dead-letters list` shows them; this is the last", "count", count,
		"topic", last.Record.Topic, "partition", last.Record.Partition, "offset", last.Record.Offset, "code", last.Code, "reason", last.Reason)
}
