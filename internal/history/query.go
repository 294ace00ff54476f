// Package history reads events from the log for a caller who holds the position: in pages, and as a stream.
// It knows nothing of keys: a caller's grants come with each query, as part of its selections.
package history

import (
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/shape"
)

// Selection says which events count. An event must pass every part that is set.
type Selection struct {
	Selector *filter.Selector
	// Source is given an event's source, for the grants that a selector cannot hold.
	Source      func(string) bool
	ID, Subject string
	// Invalid lets Find take a record that has the ID but is no event, whatever the rest says.
	Invalid bool
}

// Query says what to read, and from where.
type Query struct {
	// Owner is whose share of the processor the reading takes.
	Owner string
	// Paced is for an owner with limits. All such together leave delivery most of the machine, however few CPUs it has.
	Paced bool
	// Notices reads the notices topic in place of the events topics.
	Notices bool
	Wanted  Selection
	// Granted is all that the caller may see. Since and Until are looked for in it.
	Granted Selection
	Shape   *shape.Shape

	// Cursor, if set, replaces the end that the reading begins at: From and Since, or Until for NewestFirst.
	Cursor string
	From   Start
	// Since and Until are ids. The event of Since is left out, and that of Until is not. With Since, From only
	// says where to look for it.
	Since, Until string

	// The rest is only for pages. Transient is for a caller who only writes the bodies out: their memory is used
	// again once the page has been used, and Type, which takes a second pass, may be left out.
	Transient   bool
	NewestFirst bool
	Limit       int
	// MaxBytes bounds the bodies of a page, which has its first event whatever the size.
	MaxBytes int
	// Wait is how long to wait at the log's end for a first event.
	Wait time.Duration
}

// Start is a place in the log. The zero Start is the oldest record.
type Start struct {
	Now bool
	// Time stands for each partition's first record that is stamped then or later.
	Time time.Time
}

// Event is one that a query selected.
type Event struct {
	ID, Type string
	// Body is the envelope, shaped. It may be shared, and must not be changed.
	Body      []byte
	Topic     string
	Partition int32
	Offset    int64
	// Time is the record's.
	Time time.Time
	// Fault is set, and Type and Body are not, for a record that Selection.Invalid has let in.
	Fault error
}

// Page is a run of events.
type Page struct {
	Events []Event
	// Cursor goes on after them.
	Cursor string
	// More is false if the reading has reached the log's end, or the query's.
	More bool
}

// ErrBadCursor means that no processor of this deployment gave the cursor out.
var ErrBadCursor = errors.New("the cursor is damaged, or is of another deployment")

// ErrSearchTimeout means that the log was not searched to both ends for an id.
var ErrSearchTimeout = errors.New("the search for the id ran out of time")

// GoneError means that the log no longer has the place to go on from.
type GoneError struct {
	// ID is set for Since or Until, and empty for a cursor.
	ID string
	// Oldest is the time of the oldest record left, and zero if there is none.
	Oldest time.Time
}

func (e GoneError) Error() string {
	if e.ID != "" {
		return "the log has no event of that id"
	}
	return "the log no longer has the records at the cursor"
}
