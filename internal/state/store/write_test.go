package store

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/state/request"
)

func TestAWriterThatGivesUpFailsNoOther(t *testing.T) {
	broker := newBroker(t)
	s := open(t, broker)
	// Both records wait in the client, in this order, until it has its producer id.
	bothWait := make(chan struct{})
	broker.ControlKey(kmsg.InitProducerID.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.SleepControl(func() { <-bothWait })
		return nil, nil, false
	})
	var writing sync.WaitGroup
	write := func(ctx context.Context, want error) {
		before := s.client.BufferedProduceRecords()
		writing.Go(func() {
			if err := s.PutRequest(ctx, request.NewTest("s")); !errors.Is(err, want) {
				t.Errorf("a write ends with %v, want %v", err, want)
			}
		})
		for s.client.BufferedProduceRecords() == before {
			time.Sleep(time.Millisecond)
		}
	}
	ctx, giveUp := context.WithCancel(t.Context())
	write(ctx, context.Canceled)
	write(t.Context(), nil)
	giveUp()
	close(bothWait)
	writing.Wait()
}
