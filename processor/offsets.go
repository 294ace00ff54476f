package processor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// A partition that has no answer by then asks by itself, so that it holds up the others only once.
const listTogetherFor = 2 * time.Second

// offsetQuestion asks for one offset of an events partition.
type offsetQuestion struct {
	topicPartition
	query logio.Query
}

// listTogether makes one request for each topic and query, all at once. It leaves out what was not answered.
func (p *Processor) listTogether(ctx context.Context, questions []offsetQuestion) map[offsetQuestion]logio.Found {
	ctx, cancel := context.WithTimeout(ctx, listTogetherFor)
	defer cancel()
	requests := make(map[offsetQuestion][]int32)
	for _, q := range questions {
		partition := q.partition
		q.partition = 0
		requests[q] = append(requests[q], partition)
	}
	var (
		mu      sync.Mutex
		asking  sync.WaitGroup
		answers = make(map[offsetQuestion]logio.Found, len(questions))
	)
	for q, partitions := range requests {
		asking.Go(func() {
			// Kafka refuses a partition that is named twice.
			slices.Sort(partitions)
			found, _ := logio.List(ctx, p.client, q.topic, slices.Compact(partitions), q.query)
			mu.Lock()
			defer mu.Unlock()
			for partition, f := range found {
				answers[offsetQuestion{topicPartition{q.topic, partition}, q.query}] = f
			}
		})
	}
	asking.Wait()
	return answers
}

// offsetLister lists one partition's offsets, together with other partitions' until that has failed once.
type offsetLister struct {
	p     *Processor
	at    topicPartition
	alone bool
}

func (w *worker) offsetLister() *offsetLister { return &offsetLister{p: w.p, at: w.topicPartition()} }

func (l *offsetLister) list(ctx context.Context, q logio.Query) (logio.Found, error) {
	if question := (offsetQuestion{l.at, q}); !l.alone {
		answers, err := l.p.offsets.Ask(ctx, question)
		if found, answered := answers[question]; answered || err != nil {
			return found, err
		}
		l.alone = true
	}
	found, err := logio.List(ctx, l.p.client, l.at.topic, []int32{l.at.partition}, q)
	return found[l.at.partition], err
}
