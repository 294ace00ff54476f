package logio

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

var errUnknownTopicID = errors.New("the broker answered for a topic that it was not asked about")

type partitionKey struct {
	topic     string
	partition int32
}

// exchange is one request, and whom it is for.
type exchange struct {
	request *fetchRequest
	asked   time.Time
	// A request of the poll is for its members. Any other is for its wants, which order has in the request's order.
	poll  *poll
	wants map[partitionKey]*want
	order []*want
	// backlog means that the records are known to be there, and reserved is the memory for them.
	backlog  bool
	reserved int64
}

func (x *exchange) add(w *want, maxBytes int) {
	if x.wants == nil {
		x.wants = make(map[partitionKey]*want)
	}
	x.wants[w.key()], x.order, w.place = w, append(x.order, w), requested
	x.request.add(&w.source, w.next.Offset, maxBytes)
}

// claim returns the want that an answer is for, only once, or nil.
func (x *exchange) claim(key partitionKey) *want {
	if x.poll != nil {
		w := x.poll.members[key]
		if w != nil {
			x.poll.leave(w)
		}
		return w
	}
	w := x.wants[key]
	if delete(x.wants, key); w == nil || w.dropped {
		return nil
	}
	return w
}

// answer is what a response says of one partition.
type answer struct {
	*kmsg.FetchResponseTopicPartition
	topic  *kmsg.FetchResponseTopic
	memory *buffer
	// last means that nothing follows it in the response.
	last bool
	// crowded means that other partitions had records, and it did not come first.
	// Only the first partition with records is given a batch that is over its limit.
	crowded bool
}

// line is one of a broker's lines.
type line struct {
	broker *broker
	client *kgo.Client
	busy   bool
	// fruitless counts the last requests that changed nothing.
	fruitless int
}

func (l *line) send(x *exchange) {
	l.busy = true
	l.broker.f.tasks.Go(func() { l.run(x) })
}

func (l *line) run(x *exchange) {
	f := l.broker.f
	resp, err := x.request.send(f.ctx, l.client, l.broker.id)
	unreached := err != nil
	var answers []answer
	if !unreached {
		answers, err = l.redeem(resp)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.reserved -= x.reserved
	if f.ctx.Err() != nil {
		return
	}
	l.fruitless++
	if l.distribute(x, resp, answers, err) {
		l.fruitless = 0
	}
	for _, a := range answers {
		a.memory.release()
	}
	// A broker that answers at once with nothing is not asked in a loop.
	rest := leastEmptyInterval
	if err == nil && !x.backlog {
		rest = min(rest, x.request.wait())
	}
	if rest -= time.Since(x.asked); unreached || (l.fruitless > 1 && rest > 0) {
		f.dispatch()
		f.mu.Unlock()
		if unreached {
			findBrokers(f.ctx, l.client)
		}
		_ = kafkaconn.Sleep(f.ctx, rest)
		f.mu.Lock()
	}
	l.busy = false
	f.dispatch()
}

// findBrokers lets a client that only fetches learn that a broker has a new address.
func findBrokers(ctx context.Context, cl *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	// If this fails too, the next fetch does, and reports it.
	_, _ = req.RequestWith(ctx, cl)
}

func (l *line) redeem(resp *kmsg.FetchResponse) (answers []answer, err error) {
	f, bytes := l.broker.f, 0
	for i := range resp.Topics {
		t := &resp.Topics[i]
		for j := range t.Partitions {
			a := answer{FetchResponseTopicPartition: &t.Partitions[j], topic: t}
			if a.memory, err = f.shelf.redeem(a.FetchResponseTopicPartition); err != nil {
				return answers, err
			}
			if a.memory != nil {
				bytes += len(a.RecordBatches) - ticketSize
			}
			answers = append(answers, a)
		}
	}
	countRead(f.hooks, l.broker.id, bytes)
	return answers, kerr.ErrorForCode(resp.ErrorCode)
}

// distribute gives each want its answer, and reports whether any was the better or the wiser for it.
func (l *line) distribute(x *exchange, resp *kmsg.FetchResponse, answers []answer, err error) (changed bool) {
	f, now := l.broker.f, time.Now()
	if x.poll != nil && x.poll.follow(resp, err) {
		return false
	}
	if err == nil && slices.ContainsFunc(answers, func(a answer) bool { return f.nameOf(a.topic) == "" }) {
		if err = errUnknownTopicID; x.poll != nil {
			x.poll.restartSession()
		}
	}
	if err != nil {
		keys := slices.Collect(maps.Keys(x.wants))
		if x.poll != nil {
			keys = slices.Collect(maps.Keys(x.poll.members))
		}
		for _, key := range keys {
			if w := x.claim(key); w != nil {
				w.fail(err)
			}
		}
		return false
	}

	anyRecords := slices.ContainsFunc(answers, func(a answer) bool { return a.memory != nil })
	for i := range answers {
		a := &answers[i]
		if w := x.claim(partitionKey{f.nameOf(a.topic), a.Partition}); w != nil {
			a.last, a.crowded = i == len(answers)-1, anyRecords && x.backlog && w != x.order[0]
			changed = w.answered(x, a) || changed
		}
	}
	// A quota, or the request's limit, can make a broker leave partitions out.
	for _, w := range x.order {
		if x.claim(w.key()) != nil {
			w.unanswered(x)
		}
	}
	if x.poll != nil {
		x.poll.answered = now
		x.poll.sweep(now)
	}
	return changed
}

func (f *Fetcher) nameOf(t *kmsg.FetchResponseTopic) string {
	if t.Topic != "" {
		return t.Topic
	}
	return f.names[t.TopicID]
}
