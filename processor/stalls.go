package processor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// With the time between two looks, this names a stall within 10 s.
const stalledAfter = 4 * time.Second

// findings collects the waits that have lasted long enough to be stalls.
type findings struct {
	now time.Time
	stall.Tally
}

// note takes a wait of the partitions or, with no topic, of the whole processor.
func (f *findings) note(reason stall.Reason, t trouble, topic string, partitions ...int32) {
	if reason != "" && !t.since.IsZero() && f.now.Sub(t.since) >= stalledAfter {
		f.Add(stall.Stall{Reason: reason, Topic: topic, Partitions: partitions, Since: t.since, Detail: t.detail()})
	}
}

// findStalls is the one place that asks every part of the processor what it waits for. It goes by what
// has not moved, so it also finds a wait that has produced no error.
func (p *Processor) findStalls(now time.Time) []stall.Stall {
	f := &findings{now: now}
	if starting := p.starting.get(); !starting.since.IsZero() {
		f.note(stall.Starting, starting, "")
		return f.Stalls()
	}
	f.note(stall.NoGroup, p.group.joining.get(), "")
	if t := p.registrarTrouble(); errors.Is(t.err, errNoCoordinator) {
		f.note(stall.NoCoordinator, trouble{since: t.since}, "")
	} else {
		f.note(stall.Registrar, t, "")
	}
	f.note(stall.TableBehind, p.tableTrouble(), "")

	owned := make(map[topicPartition]bool)
	for _, w := range p.group.owned() {
		owned[w.topicPartition()] = true
		w.noteStalls(f)
	}
	for _, open := range p.samples.openTransactions() {
		t := trouble{fmt.Errorf("it began at offset %d of topic %s, partition %d", open.Offset, open.Topic, open.Partition), open.since}
		if owned[topicPartition{open.Topic, open.Partition}] {
			f.note(stall.OpenTransaction, t, open.Topic, open.Partition)
		} else if open.Topic == p.names.Subscriptions || open.Topic == p.names.Status {
			f.note(stall.OpenTransaction, t, "")
		}
	}
	return f.Stalls()
}

func (w *worker) noteStalls(f *findings) {
	note := func(reason stall.Reason, t trouble) { f.note(reason, t, w.topic.Name, w.partition) }
	note(stall.Restoring, w.restoringTrouble())
	if !w.shown.loaded.Load() || w.serving.Err() != nil {
		return
	}
	if w.letters.Pending() {
		note(stall.DeadLetters, w.p.lettersTrouble())
	} else {
		note(stall.Saving, w.savingTrouble())
	}

	r := &w.review
	end, _ := w.p.samples.readableEnd(w.topicPartition())
	r.mu.Lock()
	if end <= r.head {
		r.behindSince = time.Time{}
	} else if r.behindSince.IsZero() {
		r.behindSince = f.now
	}
	headWait, headSince, movedAt, behindSince, lanes := r.headWait, r.headSince, r.movedAt, r.behindSince, r.lanes
	r.mu.Unlock()
	switch fetching := w.headTrouble(); {
	case fetching.Err != nil || headWait == "":
		reason, t := readerStall(fetching, movedAt)
		if errors.Is(t.err, errNoAnswer) && !behindSince.IsZero() && behindSince.Before(t.since) {
			t = trouble{errEmptyAnswers, behindSince}
		}
		note(reason, t)
	case headWait == stall.DeadLetters:
		note(headWait, trouble{w.p.lettersTrouble().err, headSince})
	case headWait != stall.TableBehind:
		note(headWait, trouble{since: headSince})
	}
	for _, s := range lanes {
		f.Add(s)
	}
}

var (
	errEmptyAnswers = errors.New("the leader has more records, but the broker that is asked sends none: with --kafka-rack, its replica may be out of sync")
	errNoAnswer     = errors.New("the broker does not answer")
	errFetchMemory  = errors.New("other partitions hold the memory for fetching")
)

// readerStall is for a reader that last got anywhere at that time. A healthy one has several answers in that span.
func readerStall(t logio.Trouble, movedAt time.Time) (stall.Reason, trouble) {
	switch {
	case logio.BadBatch(t.Err):
		return stall.BadBatch, trouble{t.Err, t.Since}
	case t.Err != nil:
		return stall.Fetching, trouble{t.Err, t.Since}
	case t.WaitingForMemory:
		return stall.BufferFull, trouble{errFetchMemory, t.Since}
	case t.Answered.After(movedAt):
		movedAt = t.Answered
	}
	return stall.Fetching, trouble{errNoAnswer, movedAt}
}

func (p *Processor) lettersTrouble() trouble {
	since, err := p.letters.Trouble()
	return trouble{err, since}
}

// tableTrouble is that of the topic which has not been seen at its end for longer.
func (p *Processor) tableTrouble() trouble {
	var subscriptionsAt, statusesAt time.Time
	p.store.Table.Read(func(v table.View) { subscriptionsAt, statusesAt = v.SeenAtEnd() })
	tail, statuses := p.store.TableTails()
	topic, seenAt := p.names.Subscriptions, subscriptionsAt
	if statusesAt.Before(seenAt) {
		tail, topic, seenAt = statuses, p.names.Status, statusesAt
	}
	return trouble{cmp.Or(tail.Trouble().Err, fmt.Errorf("topic %s has not been read to its end", topic)), seenAt}
}

func (t trouble) detail() string {
	if t.err == nil {
		return ""
	}
	return t.err.Error()
}
