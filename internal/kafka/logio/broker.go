package logio

import (
	"slices"
	"time"
)

// A line is one connection to a broker, with one request open at a time: a broker answers in order, and a
// request that waits cannot be called back. So each reason to wait has a line of its own. A line that is
// not used has no connection.
const (
	// pollLine waits long for all the partitions that are at their end.
	pollLine = iota
	// joinLine watches, in short waits, those that came to their end while that poll was open.
	joinLine
	// slowLine is for records that the broker sends only if it may wait.
	slowLine
	// The rest never wait.
	firstPromptLine
	lineCount = firstPromptLine + 3
)

const (
	pollWait = 500 * time.Millisecond
	joinWait = 5 * time.Millisecond
)

// broker decides what to ask of one broker, and on which line.
type broker struct {
	f     *Fetcher
	id    int32
	lines [lineCount]line
	poll  poll
	// The wants that wait for a line, in their order. Dropped ones are passed over.
	joining, prompt, slow []*want
	// backlogsShort is set while a line is free for prompt or slow wants, but no memory is.
	backlogsShort bool
}

func newBroker(f *Fetcher, id int32) *broker {
	b := &broker{f: f, id: id, poll: newPoll()}
	for i := range b.lines {
		b.lines[i] = line{broker: b, client: f.clients[i]}
	}
	return b
}

func dropped(w *want) bool { return w.dropped }

// sendPolls asks for the partitions that are at their end. Those requests reserve nothing, as most bring nothing.
func (b *broker) sendPolls(now time.Time) {
	f, p := b.f, &b.poll
	polling, joining := &b.lines[pollLine], &b.lines[joinLine]
	// A short poll is over soon enough for the wants to join the next.
	if polling.busy && (!p.long || joining.busy) {
		return
	}
	if b.joining = slices.DeleteFunc(b.joining, dropped); len(b.joining) == 0 && (polling.busy || len(p.members) == 0) {
		p.shortSince = time.Time{}
		return
	}
	free := f.limit - f.held.Load()
	if free <= 0 {
		if p.shortSince.IsZero() {
			p.shortSince = now
		}
		return
	}
	p.shortSince = time.Time{}

	wait := pollWait
	if polling.busy || joining.busy {
		// Those on the join line could not get into a poll that is always open.
		wait = joinWait
	}
	x := &exchange{request: f.newRequest(wait, now), asked: now}
	x.request.MaxBytes = int32(min(max(free/int64(len(f.brokers)), leastFetchBytes), int64(f.largestFetch())))
	wants := b.joining
	b.joining = nil
	if polling.busy {
		for _, w := range wants {
			x.add(w, f.largestFetch())
		}
		joining.send(x)
		return
	}
	p.prepare(x, wants, f.largestFetch())
	polling.send(x)
}

// sendBacklogs asks for records that are known to be there, and reports whether it sent anything.
func (b *broker) sendBacklogs(now time.Time) (sent bool) {
	b.backlogsShort = false
	for i := slowLine; i < lineCount; i++ {
		l, queue := &b.lines[i], &b.prompt
		if i == slowLine {
			queue = &b.slow
		}
		if l.busy || len(*queue) == 0 {
			continue
		}
		if x := b.gather(queue, now); x != nil {
			l.send(x)
			sent = true
		}
	}
	return sent
}

// gather takes from the queue what one request can ask for. It returns nil if that is nothing.
func (b *broker) gather(queue *[]*want, now time.Time) *exchange {
	f := b.f
	free := f.promptLimit() - f.held.Load() - f.reserved
	if *queue = slices.DeleteFunc(*queue, dropped); len(*queue) == 0 {
		return nil
	}
	if free <= 0 {
		b.backlogsShort = true
		return nil
	}
	// A larger answer would keep its first partitions waiting for its last.
	free = min(free, 2*mostFetchBytes)
	x := &exchange{request: f.newRequest((*queue)[0].patience, now), asked: now, backlog: true}
	*queue = slices.DeleteFunc(*queue, func(w *want) bool {
		// A request can name a partition only once.
		if x.reserved >= free || x.wants[w.key()] != nil {
			return false
		}
		limit := w.cursor.sizes.limit(w.cursor.fetchBytes())
		x.add(w, limit)
		x.reserved += int64(limit)
		return true
	})
	f.reserved += x.reserved
	return x
}

// starves reports whether a partition that holds nothing waits for memory.
func (b *broker) starves() bool {
	empty := func(w *want) bool { return !w.dropped && w.cursor.held == 0 }
	return !b.poll.shortSince.IsZero() || (b.backlogsShort && (slices.ContainsFunc(b.prompt, empty) || slices.ContainsFunc(b.slow, empty)))
}
