package manage

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

func TestARequestThatIsGivenUpIsWithdrawn(t *testing.T) {
	c, _ := onEmptyTopics(t, 1)
	if err := c.store.SyncCheckpoints(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	defer c.store.WatchRequests(func(store.RequestUpdate) { interrupt() })()
	if _, err := c.run(ctx, request.NewTest("s"), time.Minute, func(int) {}); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted request gives %v", err)
	}
	if _, err := c.run(t.Context(), request.NewTest("s"), time.Millisecond, func(int) {}); !errors.Is(err, errUnattended) {
		t.Errorf("a request that nobody takes up gives %v", err)
	}
	if err := c.store.SyncCheckpoints(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.store.WatchRequests(func(open store.RequestUpdate) { t.Errorf("%+v is still open", open.Request) })()
}
