// Package logio reads the committed records of partitions, outside any consumer group, and writes records.
// A Fetcher reads many partitions within a budget of memory; a Tail and a Scanner read one.
//
// It sends its own fetch requests because franz-go's consumer decompresses a whole response at
// once, which no setting bounds, has one position for each partition, and says nothing of a fetch
// that found no records or fell below the log's start.
package logio

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// A broker that answers empty without waiting is asked no more often than this.
	leastEmptyInterval = 50 * time.Millisecond
	// After a replica has failed, no rack is given for this long, so that the leader does not name it again.
	rackOffFor = time.Minute
)

// Reader fetches from one partition. It serves one goroutine.
// A client's fetches to a broker share a connection, so a Reader that waits needs a client of its own.
type Reader struct {
	source
	maxBytes  int
	lender    *Lender
	sizes     batchSizes
	rack      string
	rackOffAt time.Time

	mu      sync.Mutex
	trouble Trouble
}

// NewReader returns a reader that asks for about maxBytes, or one record batch, at a time.
func NewReader(cl *kgo.Client, topic Topic, partition int32, maxBytes int32) *Reader {
	return &Reader{source: source{locator: newLocator(cl), topic: topic, partition: partition}, maxBytes: int(maxBytes), rack: rackOf(cl)}
}

// Resize changes how much the next fetches ask for. With a lender, which may be nil, they should be released after use.
func (r *Reader) Resize(maxBytes int, lender *Lender) { r.maxBytes, r.lender = maxBytes, lender }

// BatchBytes is the size of the last fetch's record batches, and so about the least that the next one brings.
func (r *Reader) BatchBytes() int { return r.sizes.usual }

// Fetch tries once to read from that point, and waits up to wait for a record to arrive.
// What it returns has moved on, or is at the end.
func (r *Reader) Fetch(ctx context.Context, from ReadPoint, wait time.Duration) (*Fetch, error) {
	f, err := r.fetch(ctx, from, wait)
	if err != nil {
		r.doubt()
		return nil, r.at(from.Offset, err)
	}
	return f, nil
}

// decode gives the fetch's records to apply, and moves next past those that it took.
// The refusal is apply's error, and the fault a BadBatch that is to be fetched again.
func (r *Reader) decode(d *Decoder, f *Fetch, next *ReadPoint, apply func([]event.Record) error) (refusal, fault error) {
	defer d.Stop()
	for d.Start(f); d.More(); *next = d.At() {
		chunk, err := d.Next()
		if err != nil {
			r.doubt()
			return nil, err
		}
		if err := apply(chunk.Records); err != nil {
			return err, nil
		}
	}
	*next = f.Next
	return nil, nil
}

func (r *Reader) doubt() {
	if r.located && r.onFollower() {
		r.rackOffAt = time.Now()
	}
	r.lose()
}

func (r *Reader) fetch(ctx context.Context, from ReadPoint, wait time.Duration) (*Fetch, error) {
	if !r.located {
		if cut, err := r.locate(ctx, from); cut != nil || err != nil {
			return cut, err
		}
	}
	r.leaveFollower(time.Now())
	if from.Offset < r.Trouble().StableEnd {
		wait = max(wait, r.wait(time.Now()))
	}
	for retried := false; ; {
		f, err := r.request(ctx, from, wait)
		switch {
		case errors.Is(err, kerr.OffsetOutOfRange):
			return r.explainOutOfRange(ctx, from)
		case err != nil:
			return nil, err
		case f == nil:
			// Only the leader can name another replica, so this happens once.
		case f.moved():
			return f, nil
		case f.AtEnd:
			return f, kafkaconn.Sleep(ctx, min(wait, leastEmptyInterval)-time.Since(f.Asked))
		case retried:
			return nil, whyEmpty(f)
		default:
			r.bePatient(f.Arrived)
			wait, retried = max(wait, r.patience), true
		}
	}
}

// request returns nil if the broker named another.
func (r *Reader) request(ctx context.Context, from ReadPoint, wait time.Duration) (*Fetch, error) {
	asked, rack := time.Now(), r.rack
	if asked.Sub(r.rackOffAt) < rackOffFor {
		rack = ""
	}
	req := newFetchRequest(wait, rack)
	req.add(&r.source, from.Offset, r.sizes.limit(r.maxBytes))
	resp, memory, err := r.send(ctx, req)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	f := r.newFetch(from, asked)
	f.memory = memory
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		// A quota made the broker answer with nothing.
		return nil, errNoRecords
	}
	answer := &resp.Topics[0].Partitions[0]
	r.note(func(t *Trouble) { t.answered(answer, f.Arrived) })
	if ok, err := r.accept(f, answer); !ok {
		return nil, err
	}
	r.sizes.learn(f)
	if f.AtEnd && r.onFollower() {
		// A follower learns of the end later than the leader.
		end, err := Offset(ctx, r.locator.client, r.topic.Name, r.partition, CommittedEnd)
		if err != nil {
			return nil, err
		}
		f.AtEnd = f.Next.Offset >= end
	}
	return f, nil
}

func (r *Reader) send(ctx context.Context, req *fetchRequest) (*kmsg.FetchResponse, *buffer, error) {
	if r.lender != nil {
		return r.lender.send(ctx, req, r.broker)
	}
	resp, err := req.send(ctx, r.locator.client, r.broker)
	return resp, nil, err
}

// Trouble may be called from any goroutine.
func (r *Reader) Trouble() Trouble {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trouble
}

func (r *Reader) note(change func(*Trouble)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.trouble)
}
