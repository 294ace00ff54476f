package logio

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const tailFetchBytes = 4 << 20

// Tail reads a topic of one partition from its start, and then follows it. It serves one goroutine.
type Tail struct {
	client  *kgo.Client
	reader  *Reader
	decoder *Decoder
	log     *slog.Logger
	next    ReadPoint
}

// NewTail returns a tail with a connection of its own.
func NewTail(opts []kgo.Opt, topic string, log *slog.Logger) (*Tail, error) {
	cl, err := kafkaconn.NewClient(opts...)
	if err != nil {
		return nil, fmt.Errorf("making a client for topic %s: %w", topic, err)
	}
	reader := NewReader(cl, Topic{Name: topic}, 0, tailFetchBytes)
	// The leader has a record sooner than a follower, and a state topic's traffic is small.
	reader.rack = ""
	return &Tail{client: cl, reader: reader, decoder: NewDecoder(), log: log, next: At(0)}, nil
}

// Close closes the connection.
func (t *Tail) Close() { t.client.Close() }

// Next is the offset below which everything has been read.
func (t *Tail) Next() int64 { return t.next.Offset }

// Trouble says why the tail gets nowhere, if it does. It may be called from any goroutine.
func (t *Tail) Trouble() Trouble { return t.reader.Trouble() }

// Read fetches once, waiting up to wait for a record and for as long as it takes for Kafka.
// It fetches a BadBatch again until it can be read.
// The records that it gives to apply are valid during that call only.
func (t *Tail) Read(ctx context.Context, wait time.Duration, apply func([]event.Record) error) (*Fetch, error) {
	topic := t.reader.topic.Name
	var (
		f       *Fetch
		refusal error
	)
	err := kafkaconn.Retry(ctx, t.log, "reading topic "+topic, func() (err error) {
		if f, err = t.reader.Fetch(ctx, t.next, wait); err == nil && !f.Truncated {
			refusal, err = t.reader.decode(t.decoder, f, &t.next, apply)
		}
		t.reader.note(func(trouble *Trouble) {
			if err != nil {
				trouble.fail(err)
			} else {
				trouble.clear()
			}
		})
		return err
	})
	if err = cmp.Or(err, refusal); err != nil {
		return nil, err
	}
	if f.Truncated {
		return nil, fmt.Errorf("topic %s lost its records from offset %d on, which were already in use: start again to load what is left",
			topic, f.Next.Offset)
	}
	return f, nil
}

// ReadToEnd reads until it finds no more, and returns a time at which that was so.
// Only its first fetch waits for a record.
func (t *Tail) ReadToEnd(ctx context.Context, wait time.Duration, apply func([]event.Record) error) (time.Time, error) {
	for {
		f, err := t.Read(ctx, wait, apply)
		if err != nil {
			return time.Time{}, err
		}
		if f.AtEnd {
			return f.Asked, nil
		}
		wait = 0
	}
}
