package simulation

import (
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/registrar"
)

const pauseAfter = 2

// node is one processor's table, which reads its two topics each at its own pace.
type node struct {
	w                         *world
	table                     *table.Table
	subscriptionsAt, statusAt int64
	stalledUntil              time.Time
}

func newNode(w *world) *node { return &node{w: w, table: table.New(&table.Validator{})} }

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
}

func (n *node) readToEnd() {
	n.readStatuses()
	n.readSubscriptions(len(n.w.kafka.subscriptions.records))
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
	if len(records) > 0 {
		n.table.ApplyRecords(records, n.w.now)
	}
	n.table.SubscriptionsApplied(n.subscriptionsAt, seenAtEnd)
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
	settings := registrar.Settings{EventsTopic: "events", VerifyIntent: true, PauseAfter: pauseAfter}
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
			plan := o.registrar.Plan(w.now, partitions, 1+w.rand.IntN(6), w.rand.IntN(4))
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
	if c.ID != steadyID && !o.w.healing && o.w.chance(0.1) {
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
