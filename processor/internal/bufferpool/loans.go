package bufferpool

import "slices"

// loans lets partitions take turns at holding something that is larger than their share. If each
// simply went over by one event, memory would grow with the number of partitions.
type loans struct {
	// One loan may be over the limit if there is no other.
	limit, lent int64
	queue       []*loan
}

type loan struct {
	owed int64
	// needed is set while it is in the queue.
	needed int64
	wake   func()
}

func (l *loan) open() bool { return l.owed+l.needed > 0 }

// update takes back what the partition is no longer over its share by, and reports whether it may go
// over by needed more.
func (ls *loans) update(l *loan, over, needed int64) (granted bool) {
	repaid := l.owed - min(l.owed, max(over, 0))
	l.owed, ls.lent = l.owed-repaid, ls.lent-repaid
	if l.needed == 0 && needed > 0 {
		ls.queue = append(ls.queue, l)
	}
	l.needed = needed
	if granted = needed > 0 && ls.next() == l; granted {
		l.owed, ls.lent, l.needed = l.owed+needed, ls.lent+needed, 0
	}
	if l.needed == 0 {
		ls.queue = slices.DeleteFunc(ls.queue, func(other *loan) bool { return other == l })
	}
	if next := ls.next(); next != nil {
		next.wake()
	}
	return granted
}

// next returns the first in the queue if there is room for it.
func (ls *loans) next() *loan {
	if len(ls.queue) == 0 || ls.lent > 0 && ls.lent+ls.queue[0].needed > ls.limit {
		return nil
	}
	return ls.queue[0]
}
