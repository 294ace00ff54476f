package simulation

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/retry"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/bufferpool"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
	"github.com/eep-stream/eep-stream/processor/internal/registrar"
)

const pauseAfter = 2

// settings are a processor's flags. Every start of a node picks its own.
type settings struct {
	maxEventBytes int
	buffer        int64
	schedule      retry.Schedule
	pauseAfter    int
	// allowsPrivate lets it call the subscriber that has a private address.
	allowsPrivate bool
}

func pickSettings(w *world) settings {
	const ms = time.Millisecond
	s := settings{
		maxEventBytes: 8 << 10, buffer: pick[int64](w, 48<<10, 128<<10, 2<<20), pauseAfter: pauseAfter, allowsPrivate: true,
		schedule: pick(w, retry.Schedule{100 * ms, 1500 * ms}, retry.Schedule{100 * ms, 400 * ms}, retry.Schedule{100 * ms, 400 * ms}, retry.Schedule{200 * ms}),
	}
	if !w.calm {
		s.maxEventBytes = pick(w, 8<<10, 8<<10, 2<<10)
	}
	if !w.calm && !w.healing {
		s.allowsPrivate, s.pauseAfter = w.chance(0.8), pick(w, pauseAfter, pauseAfter, pauseAfter, pauseAfter+1)
	}
	return s
}

// node is one processor: its settings, its buffer, and its table, which reads its two topics each at its own pace.
type node struct {
	w                         *world
	settings                  settings
	buffer                    *bufferpool.Pool
	paced                     map[string]*paced
	pacer                     *pacing.Pacer
	table                     *table.Table
	subscriptionsAt, statusAt int64
	stalledUntil              time.Time
	// backlog has in order what the table has only noted, as the store's has in a flood.
	backlog []parcel
}

type parcel struct {
	records []event.Record
	end     int64
}

func newNode(w *world) *node {
	s := pickSettings(w)
	var policy guard.Policy
	if s.allowsPrivate {
		policy.Allow = []netip.Prefix{netip.MustParsePrefix(privateAddress + "/32")}
	}
	return &node{
		w: w, settings: s, buffer: bufferpool.New(s.buffer), table: table.New(&table.Validator{Guard: policy}),
		pacer: pacing.New(func(bool) int { return w.kafka.served() }), paced: map[string]*paced{},
	}
}

func (n *node) stall(d time.Duration) { n.stalledUntil = n.w.now.Add(d) }

func (n *node) follow() {
	if n.w.now.Before(n.stalledUntil) {
		return
	}
	if n.w.chance(0.5) || n.subscriptionsAt == 0 {
		n.readStatuses()
	}
	if n.w.chance(0.5) {
		n.readSubscriptions(1 + n.w.rand.IntN(4))
	}
	if len(n.backlog) > 0 && n.w.chance(0.15) {
		n.parseParcel()
	}
}

func (n *node) readToEnd() {
	n.readStatuses()
	n.readSubscriptions(len(n.w.kafka.subscriptions.records))
	for len(n.backlog) > 0 {
		n.parseParcel()
	}
}

func (n *node) readStatuses() {
	topic := &n.w.kafka.statuses
	var answers []table.Answer
	for _, r := range topic.from(n.statusAt) {
		answer := table.Answer{ID: string(r.Key)}
		if r.Value != nil {
			var err error
			if answer.Status, err = statusrecord.Decode(r.Offset, r.Value); err != nil {
				n.w.fail("%v", err)
			}
		}
		answers = append(answers, answer)
	}
	n.statusAt = topic.end
	n.table.ApplyAnswers(answers, topic.end, n.w.now)
}

func (n *node) readSubscriptions(most int) {
	topic := &n.w.kafka.subscriptions
	records, seenAtEnd := topic.from(n.subscriptionsAt), n.w.now
	n.subscriptionsAt = topic.end
	if len(records) > most {
		records, n.subscriptionsAt, seenAtEnd = records[:most], records[most].Offset, time.Time{}
	}
	if len(n.backlog) == 0 && (len(records) == 0 || !n.loaded() || n.w.chance(0.6)) {
		n.table.ApplyRecords(records, n.w.now)
		n.table.SubscriptionsApplied(n.subscriptionsAt, seenAtEnd)
		return
	}
	if len(records) > 0 {
		n.w.note("noted", "records %d to %d", records[0].Offset, n.subscriptionsAt-1)
		n.table.NoteRecords(records)
		n.backlog = append(n.backlog, parcel{records: slices.Clone(records)})
	}
	n.backlog[len(n.backlog)-1].end = n.subscriptionsAt
	n.table.SubscriptionsNoted(seenAtEnd)
}

func (n *node) loaded() (loaded bool) {
	n.table.Read(func(v table.View) {
		subscriptions, _ := v.SeenAtEnd()
		loaded = !subscriptions.IsZero()
	})
	return loaded
}

func (n *node) parseParcel() {
	p := n.backlog[0]
	n.backlog = n.backlog[1:]
	n.table.ApplyRecords(p.records, n.w.now)
	n.table.SubscriptionsApplied(p.end, time.Time{})
}

// office drives a registrar as the processor's loop does.
type office struct {
	w             *world
	node          *node
	registrar     *registrar.Registrar
	producerEpoch int
	observed      int64
	writing       []registrar.Write
	awaited       int64
	challenges    []registrar.Challenge
}

func takeOffice(w *world, n *node) *office {
	w.kafka.producerEpoch++
	n.readToEnd()
	settings := registrar.Settings{EventsTopic: firstTopic, VerifyIntent: true, PauseAfter: n.settings.pauseAfter}
	o := &office{w: w, node: n, registrar: registrar.New(settings, n.table), producerEpoch: w.kafka.producerEpoch}
	o.observe()
	return o
}

func (o *office) observe() {
	if k := &o.w.kafka; o.observed < k.checkpoints.end {
		o.observed = k.checkpoints.end
		for p := range int32(partitions) {
			if c := k.checkpointOf(p); c != nil {
				o.registrar.Observe(c)
			}
		}
	}
}

func (o *office) step() bool {
	w := o.w
	switch {
	case w.chance(0.5) || o.node.statusAt < o.awaited:
	case len(o.writing) > 0:
		return o.commit()
	default:
		o.observe()
		o.challenges = keep(o.challenges, o.verify)
		if o.registrar.Pending(w.now) {
			if w.kafka.added != nil {
				o.registrar.SetAddedTopics([]statusrecord.TopicSize{{Topic: addedTopic, Partitions: partitions - firstTopicPartitions}})
			}
			plan := o.registrar.Plan(w.now, firstTopicPartitions, 1+w.rand.IntN(6), w.rand.IntN(4))
			o.writing, o.challenges = plan.Writes, append(o.challenges, plan.Challenges...)
		}
	}
	return true
}

func (o *office) verify(c registrar.Challenge) (stillOpen bool) {
	if c.Record == nil {
		return false
	}
	if o.w.chance(0.7) {
		return true
	}
	var refusal error
	if c.ID != steadyID && c.ID != pickyID && !o.w.healing && o.w.chance(0.1) {
		refusal = errors.New("HTTP 404")
	}
	o.registrar.Verified(c, refusal)
	return false
}

func (o *office) commit() bool {
	w, k := o.w, &o.w.kafka
	if o.producerEpoch != k.producerEpoch {
		w.note("fenced", "")
		return false
	}
	for _, write := range o.writing {
		var value []byte
		if write.Status != nil {
			var err error
			if value, err = write.Status.Encode(); err != nil {
				w.fail("%v", err)
			}
		}
		w.account.answer(write.ID, k.statuses.append(write.ID, value, w.now), value)
	}
	o.writing, o.awaited = nil, k.statuses.end
	// The transaction's marker takes an offset.
	k.statuses.end++
	return true
}
