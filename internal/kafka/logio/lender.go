package logio

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

// Lender fetches for Readers into buffers that are used again. It has one request open at each broker, so it suits large
// fetches, whose time is not in the round trip. It is safe for concurrent use.
type Lender struct {
	client *kgo.Client
	shelf  shelf

	mu    sync.Mutex
	turns map[int32]chan struct{}
}

// NewLender makes its connections with the options that cl was made with. It does not reach Kafka.
func NewLender(cl *kgo.Client, opts []kgo.Opt) (l *Lender, err error) {
	l = &Lender{turns: make(map[int32]chan struct{})}
	if l.client, err = kafkaconn.NewClient(l.shelf.options(cl, opts)...); err != nil {
		return nil, fmt.Errorf("making a Kafka client for fetching: %w", err)
	}
	return l, nil
}

// Close closes the connections.
func (l *Lender) Close() { l.client.Close() }

func (l *Lender) turnAt(broker int32) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.turns[broker] == nil {
		l.turns[broker] = make(chan struct{}, 1)
	}
	return l.turns[broker]
}

// send takes a request for one partition, and also returns the memory of its batches.
func (l *Lender) send(ctx context.Context, req *fetchRequest, broker int32) (*kmsg.FetchResponse, *buffer, error) {
	turn := l.turnAt(broker)
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	resp, err := req.send(ctx, l.client, broker)
	if err != nil {
		findBrokers(ctx, l.client)
		return nil, nil, err
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return resp, nil, nil
	}
	answer := &resp.Topics[0].Partitions[0]
	memory, err := l.shelf.redeem(answer)
	if memory != nil {
		countRead(hooksOf(l.client), broker, len(answer.RecordBatches)-ticketSize)
	}
	return resp, memory, err
}
