package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Event n has the id n, goes to partition n % partitions and belongs to tenant n % tenants.
// The two counts have no common factor, so every tenant is on every partition.
const (
	partitions = 8
	tenants    = 7
)

var padding = strings.Repeat("x", 500)

// produce writes events at the rate until done is closed, and returns their number once Kafka has them all.
// The client is idempotent and retries for ever, so each partition holds its events once and in order.
func produce(ctx context.Context, client *kgo.Client, rate int, done <-chan struct{}) (int, error) {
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
			value := fmt.Appendf(nil, `{"id":"%d","source":"chaos","type":"com.example.chaos","data":{"tenant":%d,"padding":%q}}`,
				produced, produced%tenants, padding)
			client.Produce(ctx, &kgo.Record{Topic: "eep.events", Partition: int32(produced % partitions), Value: value}, noteFailure)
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
		return 0, fmt.Errorf("producing the last events: %w", err)
	}
	if err := failure.Load(); err != nil {
		return 0, fmt.Errorf("producing events: %w", *err)
	}
	return produced, nil
}
