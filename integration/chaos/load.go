package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const tenants = 7

var padding = strings.Repeat("x", 500)

// stream is the events of one topic. Its event n goes to partition n % partitions and belongs to tenant n % tenants.
// The two counts have no common factor, so every tenant is on every partition.
type stream struct {
	topic string
	// mark and an event's number make its id.
	mark       string
	partitions int
	produced   atomic.Int64
}

func (st *stream) record(id string, n int) *kgo.Record {
	value := fmt.Appendf(nil, `{"id":%q,"source":"chaos","type":"com.example.chaos","data":{"tenant":%d,"padding":%q}}`, id, n%tenants, padding)
	return &kgo.Record{Topic: st.topic, Partition: int32(n % st.partitions), Value: value}
}

// number returns false for an id that the stream has not produced.
func (st *stream) number(id string) (int, bool) {
	digits, ours := strings.CutPrefix(id, st.mark)
	n, err := strconv.Atoi(digits)
	return n, ours && err == nil && n >= 0 && n < int(st.produced.Load())
}

// load produces streams until done is closed.
type load struct {
	client *kgo.Client
	rate   int
	done   <-chan struct{}

	streams []*stream
	results []chan error
}

func (l *load) add(ctx context.Context, st *stream) {
	result := make(chan error, 1)
	l.streams, l.results = append(l.streams, st), append(l.results, result)
	go func() { result <- st.produce(ctx, l.client, l.rate, l.done) }()
}

// wait returns once done is closed and Kafka has every event.
func (l *load) wait() (err error) {
	for _, result := range l.results {
		err = errors.Join(err, <-result)
	}
	return err
}

// produce writes events at the rate until done is closed, and returns once Kafka has them all.
// The client is idempotent and retries for ever, so each partition holds its events once and in order.
func (st *stream) produce(ctx context.Context, client *kgo.Client, rate int, done <-chan struct{}) error {
	var failure atomic.Pointer[error]
	noteFailure := func(_ *kgo.Record, err error) {
		if err != nil {
			failure.Store(&err)
		}
	}
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	produced := 0
	for began, running := time.Now(), true; running; {
		for ; float64(produced) < time.Since(began).Seconds()*float64(rate); produced++ {
			st.produced.Add(1)
			client.Produce(ctx, st.record(st.mark+strconv.Itoa(produced), produced), noteFailure)
		}
		select {
		case <-done:
			running = false
		case <-ticker.C:
		}
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := client.Flush(ctx); err != nil {
		return fmt.Errorf("producing the last events: %w", err)
	}
	if err := failure.Load(); err != nil {
		return fmt.Errorf("producing events: %w", *err)
	}
	return nil
}
