package partition

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/retry"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/bufferpool"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
	"github.com/eep-stream/eep-stream/state"
)

// rig lets a test tell a story about one partition: events come, subscribers answer, time passes.
type rig struct {
	t        *testing.T
	m        *Machine
	table    *table.Table
	now      time.Time
	buffer   int64
	padding  int
	decoder  event.Decoder
	schedule retry.Schedule
	pacer    *pacing.Pacer
	// partitions is how many the group has.
	partitions int
	// lettersRoom is how many more dead letters are taken, or negative for any number.
	lettersRoom int

	log          []event.Record
	head, behind fetched.Chunk
	reread       int

	revision, statusEnd int64

	open      []*outbound.Request
	sent      []string
	cut       []uint64
	letters   []string
	unwritten map[string]bool
	onlyHead  bool
	defers    bool
}

func newRig(t *testing.T, buffer int64) *rig {
	r := &rig{
		t: t, table: table.New(&table.Validator{}), now: time.Unix(1_900_000_000, 0), buffer: buffer,
		unwritten: map[string]bool{}, decoder: event.Decoder{MaxBytes: 1 << 20}, lettersRoom: -1,
		schedule: retry.Schedule{5 * time.Second, 30 * time.Second},
	}
	r.restartFrom(&checkpoint.Checkpoint{})
	return r
}

func (r *rig) restartFrom(c *checkpoint.Checkpoint) {
	c.Sort()
	r.pacer = pacing.New(func(bool) int { return max(r.partitions, 1) })
	r.open, r.head, r.behind = nil, fetched.Chunk{}, fetched.Chunk{}
	policy := lane.Policy{Schedule: r.schedule, PauseAfter: 2, LongBackOff: lane.LongBackOff, Jitter: func() float64 { return 0 }}
	r.m = New(Config{Policy: policy, Pacer: r.pacer, Decoder: r.decoder, BufferBytes: r.buffer}, r.table, c, r, r.now)
	r.run()
}

// write writes a subscription to events of that type, and leaves it unanswered.
func (r *rig) write(id, eventType, more string) {
	value := fmt.Sprintf(`{"event_types":[%q],"delivery_url":"https://example.com/","delivery_secret":"sixteen-letters-or-more"%s}`, eventType, more)
	r.table.ApplyRecords([]event.Record{{Offset: r.revision, Key: []byte(id), Value: []byte(value)}}, r.now)
	r.revision++
	r.run()
}

func (r *rig) answer(id string, phase state.Phase) {
	e, _ := r.table.Get(id)
	status := statusrecord.Record{Tracking: statusrecord.Tracking{
		Epoch: new(r.statusEnd), Start: &statusrecord.Start{Kind: statusrecord.StartNow, Revision: e.Record.Offset, Partitions: 1},
	}}
	if e.Status != nil {
		status = *e.Status
	}
	status.Status.Status, status.Revision = phase, e.Record.Offset
	r.statusEnd++
	r.table.ApplyAnswers([]table.Answer{{ID: id, Status: &status}}, r.statusEnd, r.now)
	r.run()
}

func (r *rig) subscribe(id, eventType, more string) {
	r.write(id, eventType, more)
	r.answer(id, state.Active)
}

// produce adds one event for each letter, which is its type.
func (r *rig) produce(types string) {
	for _, eventType := range types {
		value := fmt.Sprintf(`{"id":"e%d","source":"s","type":"%c","data":"%s"}`, len(r.log), eventType, strings.Repeat("x", r.padding))
		r.log = append(r.log, event.Record{Offset: int64(len(r.log)), Time: r.now, Value: []byte(value)})
	}
	r.run()
}

func (r *rig) pass(d time.Duration) {
	for end := r.now.Add(d); r.now.Before(end); r.run() {
		next := end
		if wake := r.m.Wake(); !wake.IsZero() && wake.Before(end) {
			next = wake
		}
		r.now = r.now.Add(max(next.Sub(r.now), time.Millisecond))
	}
}

func (r *rig) chunk(from int64) fetched.Chunk {
	next := min(from+100, int64(len(r.log)))
	return fetched.Chunk{From: from, Next: next, Records: r.log[from:next]}
}

// run lets both readers go as far as they can.
func (r *rig) run() {
	r.table.SubscriptionsApplied(r.revision, r.now)
	r.table.ApplyAnswers(nil, r.statusEnd, r.now)
	for moved := true; moved; {
		r.m.SetBuffer(bufferpool.Grant{Bytes: r.buffer, LargeEvent: true, LargeRetry: true})
		r.m.Tick(r.now, false)
		if len(r.cut) > 0 {
			r.end(func(q *outbound.Request) bool { return slices.Contains(r.cut, q.Token) }, outbound.Outcome{Cut: true})
			r.cut = nil
		}
		if r.head.Done() {
			r.head = r.chunk(r.m.Head())
		}
		moved = r.m.ReadHead(&r.head, r.now)
		if r.onlyHead {
			continue
		}
		if r.behind.Done() {
			if offset, wanted := r.m.NextRead(); wanted {
				r.behind = r.chunk(offset)
				r.reread += len(r.behind.Records)
			}
		}
		moved = r.m.ReadBehind(&r.behind, r.now) || moved
	}
}

func (r *rig) end(which func(*outbound.Request) bool, outcome outbound.Outcome) int {
	var outcomes []outbound.Outcome
	r.open = slices.DeleteFunc(r.open, func(q *outbound.Request) bool {
		if !which(q) {
			return false
		}
		outcome.Token = q.Token
		outcomes = append(outcomes, outcome)
		return true
	})
	r.m.Finish(outcomes, r.now)
	return len(outcomes)
}

// reply answers the open requests whose description starts so, and returns how many there were.
func (r *rig) reply(prefix string, status int) int {
	n := r.end(func(q *outbound.Request) bool { return strings.HasPrefix(describe(q), prefix) }, outbound.Outcome{Result: outbound.Result{StatusCode: status}})
	r.run()
	return n
}

// acceptAll answers 200 until nothing is open, and returns the offsets that were acknowledged.
func (r *rig) acceptAll(id string) (offsets []int64) {
	for more := true; more; more = r.reply(id+"[", http.StatusOK) > 0 {
		for _, q := range r.open {
			for _, e := range q.Batch.Events {
				if q.Batch.Endpoint.SubscriptionID == id {
					offsets = append(offsets, e.Offset)
				}
			}
		}
	}
	return offsets
}

func describe(q *outbound.Request) string {
	var offsets []int64
	for _, e := range q.Batch.Events {
		offsets = append(offsets, e.Offset)
	}
	return fmt.Sprintf("%s%v#%d", q.Batch.Endpoint.SubscriptionID, offsets, q.Attempt)
}

// expect checks the requests since the last call, each written as id[offsets]#attempt.
func (r *rig) expect(requests ...string) {
	r.t.Helper()
	if !slices.Equal(r.sent, requests) {
		r.t.Fatalf("sent %q, want %q", r.sent, requests)
	}
	r.sent = nil
}

func (r *rig) expectCommit(offset int64) {
	r.t.Helper()
	if got := r.m.Snapshot().Commit; got != offset {
		r.t.Fatalf("commit is %d, want %d", got, offset)
	}
}

func (r *rig) entry(id string) checkpoint.Entry {
	e, _ := r.table.Get(id)
	epoch, _ := e.Status.Epoch()
	c := r.m.Snapshot().Checkpoint
	c.Sort()
	return c.Find(epoch)
}

func (r *rig) Send(q outbound.Request, _ *table.Route) bool {
	r.open, r.sent = append(r.open, &q), append(r.sent, describe(&q))
	return r.defers
}
func (r *rig) Wake()            {}
func (r *rig) Withdraw(uint64)  {}
func (r *rig) Cut(token uint64) { r.cut = append(r.cut, token) }
func (r *rig) LookUp(Lookup)    { r.t.Fatal("every start here is sampled") }

func (r *rig) Sampled(int64) (int64, bool) { return int64(len(r.log)), true }

func (r *rig) Written(token uint64) bool {
	return !slices.ContainsFunc(r.open, func(q *outbound.Request) bool {
		return q.Token == token && r.unwritten[q.Batch.Endpoint.SubscriptionID]
	})
}

func (r *rig) DeadLetter(l outbound.DeadLetter) bool {
	if r.lettersRoom == 0 {
		return false
	}
	r.lettersRoom--
	r.letters = append(r.letters, fmt.Sprintf("%s %d %s", l.Subscription, l.Record.Offset, l.Reason))
	return true
}
