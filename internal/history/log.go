package history

import (
	"context"
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/store"
)

// Log is safe for concurrent use. It holds nothing while nobody reads.
type Log struct{ store *store.Store }

// New returns the events of a store's deployment. The store must be open during each call.
func New(s *store.Store) *Log { return &Log{store: s} }

// Read calls use with one page, which counts against the owner's share of memory until use returns.
func (l *Log) Read(ctx context.Context, q Query, use func(Page) error) error {
	return errors.ErrUnsupported
}

// Open fixes where a stream starts, and returns it. It must be closed.
func (l *Log) Open(ctx context.Context, q Query) (*Stream, error) { return nil, errors.ErrUnsupported }

// IsCursor reports whether text begins as cursors do, and so is not to be taken for an id.
func IsCursor(text string) bool { return false }

// Stream serves one goroutine.
type Stream struct{}

// Next waits for events, and visits the next few, each with the cursor that goes on after it. It returns nil without any
// once quiet has passed, and io.EOF after the event of Until.
func (s *Stream) Next(ctx context.Context, quiet time.Duration, visit func(e Event, cursor string) error) error {
	return errors.ErrUnsupported
}

// Cursor goes on after all that Next has visited. It also moves past events that are not selected.
func (s *Stream) Cursor() string { return "" }

// Close gives up all that the stream holds.
func (s *Stream) Close() {}
