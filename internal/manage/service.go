// Package manage holds every operation on subscriptions, keys, dead letters, events and topics. The API and
// the commands only translate to and from it.
//
// An operation is a method of Caller, and so always knows the caller's grants. An error that the caller
// can act on is a *state.Problem or one of the types in errors.go; any other means that Kafka failed.
// Every answer comes from the topics: all that the package keeps is how much each owner has used of this process.
package manage

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// CallTimeout is the most time that a call which takes a lock can have.
	CallTimeout = store.LongestHold
	// A search of the delivery log is the one call that reads much.
	maxLogSearches = 4
)

// Service is safe for concurrent use.
type Service struct {
	store       *store.Store
	names       topics.Names
	log         *slog.Logger
	logSearches chan struct{}
	usages      usages
	asking      asking
	history     *history.Log
	readings    openReadings
	// ownGates stands in for the gates of a processor, where there is none.
	ownGates *filter.Gates
	// uniqueIDs has "webhook_id": "unique" written into new subscriptions that do not say.
	uniqueIDs bool
}

// New returns the operations on a store, which must be open during each call and must not have read
// its table yet.
func New(s *store.Store) *Service {
	s.Table.KeepValues()
	return &Service{
		store: s, names: s.Names, log: s.Logger, logSearches: make(chan struct{}, maxLogSearches), history: history.New(s),
		usages: usages{byOwner: make(map[string]*usage)}, asking: asking{ids: make(map[string][]string)},
	}
}

// WithWebhookID sets the webhook_id of new subscriptions that do not say. No operation may be running.
func (s *Service) WithWebhookID(kind string) *Service {
	s.uniqueIDs = kind == state.WebhookIDUnique
	return s
}

// WithGates gives a command the processors' gates, for reading as a tier does. No operation may be running.
func (s *Service) WithGates(gates *filter.Gates) *Service {
	s.ownGates = gates
	return s
}

// Caller is the service as one holder of grants may use it.
type Caller struct {
	*Service
	grants Grants
	// key is set if the grants are those of a key, which may end during a call.
	key  *Key
	ring *Keyring
	// endTurn, if set, lets the owner's next call begin.
	endTurn func()
}

// As returns the operations for a caller with those grants.
func (s *Service) As(grants Grants) Caller { return Caller{Service: s, grants: grants} }

// Progress is told how many more items are done. It may be called from any goroutine.
type Progress func(int)

// Load reads the subscriptions, which the first operation would otherwise do. Unlike that, it does not
// wait for a missing topic to appear.
func (c Caller) Load(ctx context.Context) error {
	for _, topic := range []string{c.names.Subscriptions, c.names.Status} {
		if _, err := logio.Describe(ctx, c.store.Client(), logio.Topic{Name: topic}); err != nil {
			return kafkaconn.Explain(err, "reading the subscriptions")
		}
	}
	return c.store.SyncTable(ctx)
}

// loadCheckpoints reads the checkpoints topic unless the store follows it already. It does not wait for
// a missing topic to appear.
func (s *Service) loadCheckpoints(ctx context.Context, doing string) error {
	if s.store.Checkpoints.Loaded() {
		return nil
	}
	if _, err := logio.Describe(ctx, s.store.Client(), logio.Topic{Name: s.names.Checkpoints}); err != nil {
		return kafkaconn.Explain(err, doing)
	}
	return s.store.SyncCheckpoints(ctx)
}

// get returns the subscription as the table has it. Another owner's does not exist for the caller.
func (c Caller) get(id string) (stored, error) {
	e, _ := c.store.Table.Get(id)
	if s := (stored{e}); e.Record != nil && c.grants.sees(s) {
		return s, nil
	}
	return stored{}, NotFoundError{id}
}

// find is get with everything that anyone had written before the call.
func (c Caller) find(ctx context.Context, id string) (stored, error) {
	if err := c.store.SyncTable(ctx); err != nil {
		return stored{}, err
	}
	return c.get(id)
}

// findGranted is find for the calls that start or reveal deliveries, as an owner's keys may differ in their grants.
func (c Caller) findGranted(ctx context.Context, id string) (stored, error) {
	s, err := c.find(ctx, id)
	if err != nil {
		return stored{}, err
	}
	return s, c.mayReceive(s.reach())
}

// findAll returns the caller's subscriptions that keep accepts, in the order of their ids.
func (c Caller) findAll(ctx context.Context, keep func(stored) bool) ([]stored, error) {
	if c.grants.admin {
		return c.findAmong(ctx, c.store.Table.Each, keep)
	}
	return c.findAmong(ctx, func(visit func(table.Entry)) { c.store.Table.EachOwnedBy(c.grants.owner, visit) }, keep)
}

// findAmong is findAll among the entries that each visits.
func (c Caller) findAmong(ctx context.Context, each func(visit func(table.Entry)), keep func(stored) bool) ([]stored, error) {
	if err := c.store.SyncTable(ctx); err != nil {
		return nil, err
	}
	var kept []stored
	each(func(e table.Entry) {
		if s := (stored{e}); e.Record != nil && c.grants.sees(s) && keep(s) {
			kept = append(kept, s)
		}
	})
	slices.SortFunc(kept, func(a, b stored) int { return strings.Compare(a.ID, b.ID) })
	return kept, nil
}

// write writes the drafts in order, and returns once the table has read them back.
func (c Caller) write(ctx context.Context, drafts ...draft) error {
	return c.writeWaiting(ctx, transactionWait, drafts)
}

// writeWaiting is write, and waits that long for a transaction that hides the records.
func (c Caller) writeWaiting(ctx context.Context, wait time.Duration, drafts []draft) error {
	if len(drafts) == 0 {
		return nil
	}
	records := make([]kgo.Record, len(drafts))
	for i, d := range drafts {
		records[i] = kgo.Record{Topic: c.names.Subscriptions, Key: []byte(d.id), Value: c.storedForm(d)}
	}
	if err := c.requireKey(ctx); err != nil {
		return err
	}
	last, err := joint.Write(ctx, c.store.Client(), records...)
	if err != nil {
		return kafkaconn.Explain(err, "writing to topic "+c.names.Subscriptions)
	}
	return c.awaitRecords(ctx, last+1, wait, true)
}
