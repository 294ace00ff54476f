package history

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

const (
	// readFor is about how long one call reads, a search for its ids included.
	readFor = 2 * time.Second
	// kafkaTimeout is how long a call waits for a Kafka that does not answer.
	kafkaTimeout = 10 * time.Second

	defaultLimit      = 100
	defaultPageBytes  = 16 << 20
	defaultEventBytes = 8 << 20
)

// Log is safe for concurrent use. It holds next to nothing while nobody reads.
type Log struct{ events, notices *feed }

// feed is the events topics, or the notices topic.
type feed struct {
	store      *store.Store
	notices    bool
	eventBytes int
	readFor    time.Duration
	shares     *shares
	surveys    *joint.Calls[struct{}, surveyed]
	readers    readers
	leftovers  leftovers
	crowd      crowd

	mu sync.Mutex
	// tail is nil while no stream or poll is open.
	tail *tail
}

// New returns the events of a store's deployment. The store must be open during each call.
func New(s *store.Store) *Log {
	shares := newShares()
	newFeed := func(notices bool) *feed {
		f := &feed{store: s, notices: notices, eventBytes: cmp.Or(s.Decoder.MaxBytes, defaultEventBytes), readFor: readFor, shares: shares}
		f.surveys, f.readers.idle = joint.New(0, f.takeSurvey), make(map[readerKey]*logio.Reader)
		for i := range f.crowd.classes {
			f.crowd.classes[i] = joint.New(0, f.readForCrowd)
		}
		return f
	}
	return &Log{events: newFeed(false), notices: newFeed(true)}
}

func (l *Log) feedOf(q Query) *feed {
	if q.Notices {
		return l.notices
	}
	return l.events
}

// begin is resolve, within the time that a caller may be kept waiting.
func (f *feed) begin(ctx context.Context, q Query, inTimeOrder bool) (span, error) {
	ctx, cancel := context.WithTimeout(ctx, f.readFor+kafkaTimeout)
	defer cancel()
	return f.resolve(ctx, q, inTimeOrder, time.Now().Add(f.readFor))
}

// Read calls use with one page, which counts against the owner's share of memory until use returns.
func (l *Log) Read(ctx context.Context, q Query, use func(Page) error) error {
	f, began := l.feedOf(q), time.Now()
	q.Limit, q.MaxBytes = cmp.Or(q.Limit, defaultLimit), cmp.Or(q.MaxBytes, defaultPageBytes)
	part, err := f.begin(ctx, q, true)
	if err != nil {
		return err
	}
	share := f.shares.memoryFor(q.Owner)
	defer share.release()
	polls, scan := q.Wait > 0 && !q.NewestFirst && q.Until == "", f.scan
	if polls {
		scan = f.catchUp
	}
	found, err := scan(ctx, q, part, share, began.Add(f.readFor))
	if err != nil {
		return err
	}
	page := Page{Events: make([]Event, 0, len(found.events)), Cursor: part.cursor(found.reached, part.mark), More: found.more}
	for _, c := range found.events {
		page.Events = append(page.Events, c.Event)
	}
	if len(page.Events) == 0 && !page.More && polls {
		part.low, part.exact = found.reached, true
		if page, err = f.poll(ctx, q, part, share, began.Add(q.Wait)); err != nil {
			return err
		}
	}
	if q.Transient {
		defer found.recycle()
	}
	return use(page)
}

// poll waits at the tail for the first events.
func (f *feed) poll(ctx context.Context, q Query, from span, share *memoryShare, until time.Time) (page Page, err error) {
	s, err := f.open(q, from)
	if err != nil {
		return Page{}, err
	}
	defer s.Close()
	err = s.next(ctx, until, batch{limit: q.Limit, maxBytes: q.MaxBytes, share: share, keeps: true}, func(e Event) error {
		page.Events = append(page.Events, e)
		return nil
	})
	page.Cursor, page.More = s.Cursor(), s.behind()
	return page, err
}

// Open fixes where a stream starts, and returns it. It must be closed.
func (l *Log) Open(ctx context.Context, q Query) (*Stream, error) {
	f := l.feedOf(q)
	q.NewestFirst, q.Transient = false, false
	from, err := f.begin(ctx, q, false)
	if err != nil {
		return nil, err
	}
	return f.open(q, from)
}
