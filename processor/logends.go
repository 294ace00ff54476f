package processor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

const (
	// unlisted stands for an end that Kafka did not give when it was last asked.
	unlisted = -1

	// Up to this many partitions cost little more than the request, so every sample lists them all.
	// In a larger topic, a sample repeats the last end of a quiet partition. An end that is too
	// old can only add events to a start, and never skips one.
	alwaysListed = 64
	quietAfter   = 5 * time.Second
	// With a sample's own age, this keeps a start within the promised second.
	listQuietEvery = 600 * time.Millisecond
	// The head reader of a partition that we own tells of its next record at once. Only an open
	// transaction, or a reader that is stuck, needs the list.
	listFollowedEvery = 2 * time.Second

	listCommittedEvery = 500 * time.Millisecond
)

// logEnds keeps what is known of the partitions' ends. It is safe for concurrent use.
type logEnds struct {
	endsMu sync.Mutex
	topics map[string][]logEnd
}

type logEnd struct {
	// end and committed are unlisted until Kafka has given them.
	end, committed    int64
	listedAt, movedAt time.Time
	// heldSince is when committed was first seen to stand below the end, or zero.
	heldSince time.Time
}

// openTransaction keeps a partition's committed end where it has been since then.
type openTransaction struct {
	store.OpenTransaction
	since time.Time
}

// of returns the topic's ends, which cover at least that many partitions. The caller holds the lock.
func (l *logEnds) of(topic string, partitions int32) []logEnd {
	if l.topics == nil {
		l.topics = make(map[string][]logEnd)
	}
	for len(l.topics[topic]) < int(partitions) {
		l.topics[topic] = append(l.topics[topic], logEnd{end: unlisted, committed: unlisted})
	}
	return l.topics[topic]
}

// due returns the partitions that a sample must list now. heads has those of the partitions that we read.
func (l *logEnds) due(topic string, partitions int32, heads map[topicPartition]int64, now time.Time) (due []int32) {
	l.endsMu.Lock()
	defer l.endsMu.Unlock()
	for i, e := range l.of(topic, partitions) {
		var every time.Duration
		switch head, followed := heads[topicPartition{topic, int32(i)}]; {
		case partitions <= alwaysListed || e.end == unlisted || now.Sub(e.movedAt) < quietAfter || head > e.end:
		case followed && head == e.end:
			every = listFollowedEvery
		default:
			every = listQuietEvery
		}
		if every == 0 || now.Sub(e.listedAt) >= every {
			due = append(due, int32(i))
		}
	}
	return due
}

// listed takes the log ends of the partitions, in order, that were asked for at that time.
func (l *logEnds) listed(topic string, asked []int32, found map[int32]logio.Found, at time.Time) {
	l.endsMu.Lock()
	defer l.endsMu.Unlock()
	ends := l.of(topic, asked[len(asked)-1]+1)
	for _, partition := range asked {
		e, end := &ends[partition], int64(unlisted)
		if f, answered := found[partition]; answered {
			end, e.committed = f.Offset, min(e.committed, f.Offset)
		}
		if e.end != unlisted && e.end != end {
			e.movedAt = at
		}
		e.end, e.listedAt = end, at
	}
}

// all returns the last log end of each of the topic's partitions.
func (l *logEnds) all(topic string) []int64 {
	l.endsMu.Lock()
	defer l.endsMu.Unlock()
	all := make([]int64, len(l.topics[topic]))
	for i, e := range l.topics[topic] {
		all[i] = e.end
	}
	return all
}

// unsettled returns, by topic and partition, the log ends that the committed end is not known to have reached.
func (l *logEnds) unsettled() map[string]map[int32]int64 {
	l.endsMu.Lock()
	defer l.endsMu.Unlock()
	unsettled := make(map[string]map[int32]int64)
	for topic, ends := range l.topics {
		for i, e := range ends {
			if e.committed >= e.end {
				ends[i].heldSince = time.Time{}
				continue
			}
			if unsettled[topic] == nil {
				unsettled[topic] = make(map[int32]int64)
			}
			unsettled[topic][int32(i)] = e.end
		}
	}
	return unsettled
}

// listedCommitted takes committed ends that were listed after those log ends, so that a record
// written in between cannot look like one that is held back.
func (l *logEnds) listedCommitted(topic string, logEnds map[int32]int64, found map[int32]logio.Found, now time.Time) {
	l.endsMu.Lock()
	defer l.endsMu.Unlock()
	for partition, end := range logEnds {
		e := &l.topics[topic][partition]
		switch f, answered := found[partition]; {
		case !answered:
		case f.Offset >= end:
			e.committed, e.heldSince = f.Offset, time.Time{}
		case f.Offset != e.committed || e.heldSince.IsZero():
			e.committed, e.heldSince = f.Offset, now
		}
	}
}

// readableEnd returns how far a reader of the partition could get.
func (l *logEnds) readableEnd(at topicPartition) (int64, bool) {
	l.endsMu.Lock()
	defer l.endsMu.Unlock()
	if ends := l.topics[at.topic]; int(at.partition) < len(ends) {
		return ends[at.partition].committed, ends[at.partition].committed != unlisted
	}
	return 0, false
}

// openTransactions lists in order those on the events topics, on subscriptions and on status. Most end
// within moments, so the caller goes by their age.
func (l *logEnds) openTransactions() (open []openTransaction) {
	l.endsMu.Lock()
	defer l.endsMu.Unlock()
	for topic, ends := range l.topics {
		for i, e := range ends {
			if !e.heldSince.IsZero() {
				open = append(open, openTransaction{store.OpenTransaction{Topic: topic, Partition: int32(i), Offset: e.committed}, e.heldSince})
			}
		}
	}
	slices.SortFunc(open, func(a, b openTransaction) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return open
}

// followCommittedEnds asks only for the partitions whose log has grown. It leaves it to sampleEnds to
// report a Kafka that does not answer.
func (p *Processor) followCommittedEnds(ctx context.Context) error {
	for {
		if err := kafkaconn.Sleep(ctx, listCommittedEvery); err != nil {
			return err
		}
		_ = p.listLogEnds(ctx, p.names.Status, []int32{0}, sampleServesFor)
		var listing sync.WaitGroup
		for topic, logEnds := range p.samples.unsettled() {
			listing.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, sampleServesFor)
				defer cancel()
				found, _ := logio.List(ctx, p.client, topic, slices.Collect(maps.Keys(logEnds)), logio.CommittedEnd)
				p.samples.listedCommitted(topic, logEnds, found, time.Now())
			})
		}
		listing.Wait()
	}
}
