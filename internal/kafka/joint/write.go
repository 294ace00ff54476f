package joint

import (
	"context"
	"errors"
	"net"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// Write writes the records in order through a client that others use too, and returns the offset of the last.
// A record may be written twice, and after an error may still have been written.
func Write(ctx context.Context, cl *kgo.Client, records ...kgo.Record) (int64, error) {
	for {
		// The client may keep a record after an error, so each try has its own.
		tried := make([]*kgo.Record, len(records))
		for i, r := range records {
			tried[i] = &r
		}
		err := logio.Produce(ctx, cl, tried...)
		if err == nil {
			return tried[len(tried)-1].Offset, nil
		}
		// When the context of one waiting record ends, the client fails every other record of that partition too.
		if ctx.Err() != nil || !endedByContext(err) {
			return 0, err
		}
	}
}

// endedByContext is false for a dial that timed out, although that also counts as a deadline.
func endedByContext(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return !network && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded))
}
