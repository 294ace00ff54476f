package simulation

import (
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/bufferpool"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

type request struct {
	*outbound.Request
	result           outbound.Result
	written, cut     bool
	startsAt, endsAt time.Time
	// early means that it was sent before its back-off ended, and perhapsEarly within the jitter.
	early, perhapsEarly bool
}

// owner drives one partition's machine as the processor's worker does, and is its effects.
type owner struct {
	w         *world
	node      *node
	partition int32
	machine   *partition.Machine
	share     *bufferpool.Share
	watch     watch
	splits    []split
	since     time.Time

	head, behind fetched.Chunk
	requests     []*request
	lookups      []partition.Lookup
	letters      []outbound.DeadLetter

	// saving goes through its stages one at a time, so that a crash can come between any two.
	saving      *partition.Snapshot
	stage       int
	savedAt     time.Time
	overwritten bool

	// leavesBy is set once the partition is revoked, cutAt once it sends no more, and diesAt once it is lost without knowing.
	leavesBy, cutAt, frozenUntil, diesAt time.Time
}

func assign(w *world, n *node, p int32) *owner {
	o := &owner{w: w, node: n, partition: p, since: w.now}
	from := w.kafka.checkpointOf(p)
	topic, number := placeOf(p)
	if from == nil && topic == addedTopic {
		from = w.kafka.added.First(number)
	} else if from == nil {
		from = &checkpoint.Checkpoint{Partition: p, Served: w.kafka.end(p), LeaderEpoch: -1}
	}
	n.readToEnd()
	if offset := w.kafka.resetTo[p]; offset >= 0 {
		from = o.obeyReset(from, offset)
	}
	s := n.settings
	if from.Decoding.MaxBytes != s.maxEventBytes {
		// Other events may be in a batch now.
		w.account.breakHistory(p)
	}
	o.share = n.buffer.Join(func() {})
	o.machine = partition.New(partition.Config{
		Topic: topic, Decoder: event.Decoder{MaxBytes: s.maxEventBytes}, BufferBytes: o.share.Bytes(),
		Policy: lane.Policy{Schedule: s.schedule, PauseAfter: s.pauseAfter, LongBackOff: longBackOff, Jitter: w.rand.Float64},
		Pacer:  n.pacer,
	}, n.table, from, o, w.now)
	w.note("assign", "partition %d at %d", p, from.Served)
	return o
}

func (o *owner) obeyReset(from *checkpoint.Checkpoint, offset int64) *checkpoint.Checkpoint {
	var dormant []int64
	o.node.table.Read(func(v table.View) {
		for route := range v.Routes() {
			if route.Mode == table.Dormant {
				dormant = append(dormant, route.Epoch)
			}
		}
	})
	o.w.note("reset", "partition %d to %d", o.partition, offset)
	o.w.kafka.resetTo[o.partition] = -1
	o.w.account.reset(o.partition, offset)
	reset := from.Reset(offset, dormant)
	o.writeCheckpoint(reset)
	return reset
}

func (o *owner) zombie() bool { return !o.diesAt.IsZero() }

func (o *owner) revoke() {
	if o.leavesBy.IsZero() {
		o.leavesBy = o.w.now.Add(1500 * time.Millisecond)
	}
}

func (o *owner) windDown() {
	if _, quiet := o.machine.WindDown(nil, o.w.now); !quiet && o.w.now.Before(o.leavesBy) {
		o.w.seen["wind-down"]++
		return
	}
	o.cutAt = o.w.now.Add(300 * time.Millisecond)
	o.machine.Drain()
}

func (o *owner) renewShare() {
	grant := o.share.Update(o.machine.Demand(), o.w.now)
	if grant.LargeEvent || grant.LargeRetry {
		o.w.seen["large loan"]++
	}
	o.machine.SetBuffer(grant)
}

// step reports whether the owner goes on.
func (o *owner) step() bool {
	w, m := o.w, o.machine
	if o.zombie() && (w.now.Before(o.frozenUntil) || w.now.After(o.diesAt)) {
		return w.now.Before(o.diesAt)
	}
	if !o.leavesBy.IsZero() && o.cutAt.IsZero() {
		o.windDown()
	}
	o.finishRequests()
	if !o.cutAt.IsZero() {
		return o.drain()
	}
	o.lookups = keep(o.lookups, o.lookUp)
	// A busy computer may delay anybody, so the calm seeds, which check delays, never have one.
	m.Tick(w.now, !w.calm && w.seed%3 == 0)
	o.readHead()
	o.readBehind()
	o.renewShare()
	if o.saving != nil && w.chance(0.5) {
		o.saveStage()
	} else if o.saving == nil && (m.Changed() || o.overwritten) && (m.Urgent() || w.now.Sub(o.savedAt) > 500*time.Millisecond) {
		o.saving, o.savedAt, o.overwritten = new(m.Snapshot()), w.now, false
	}
	w.account.checkOwner(o)
	o.checkStalls()
	return true
}

func (o *owner) drain() bool {
	if o.w.now.After(o.cutAt) {
		o.machine.Abort()
	}
	if o.machine.Open() > 0 {
		return true
	}
	o.w.note("handover", "partition %d", o.partition)
	o.noteOpenSplits("handover")
	if o.lettersWait() {
		o.w.account.breakHistory(o.partition)
		return false
	}
	for o.saving, o.savedAt, o.stage = new(o.machine.Snapshot()), o.w.now, 0; o.saving != nil; {
		o.saveStage()
	}
	return false
}

func (o *owner) finishRequests() {
	var outcomes []outbound.Outcome
	o.requests = keep(o.requests, func(r *request) bool {
		if !r.cut && o.w.now.Before(r.endsAt) {
			return true
		}
		o.w.account.ended(o, r)
		outcomes = append(outcomes, outbound.Outcome{Token: r.Token, Result: r.result, Cut: r.cut})
		return false
	})
	o.machine.Finish(outcomes, o.w.now)
}

func (o *owner) lookUp(l partition.Lookup) (stillOpen bool) {
	if o.w.chance(0.7) {
		return true
	}
	o.w.account.lookedUp(o.partition, l)
	o.machine.Started(l, o.w.kafka.lookUp(o.partition, l), o.w.now)
	return false
}

func (o *owner) readHead() {
	w, m := o.w, o.machine
	if start := w.kafka.start[o.partition]; o.head.Done() && m.Head() < start {
		m.HeadRemoved(start, w.now)
	} else if o.head.Done() {
		o.head = w.kafka.fetch(o.partition, m.Head())
	}
	if !o.head.Done() && !m.ReadHead(&o.head, w.now) && m.HeadWait() == stall.BufferFull {
		w.note("full buffer", "partition %d", o.partition)
	}
}

func (o *owner) readBehind() {
	w, m := o.w, o.machine
	if !o.behind.Done() {
		for !o.behind.Done() && m.ReadBehind(&o.behind, w.now) && w.chance(0.8) {
			w.seen["catch-up"]++
		}
		return
	}
	offset, wanted := m.NextRead()
	if start := w.kafka.start[o.partition]; wanted && offset < start {
		m.BehindRemoved(start, w.now)
	} else if wanted {
		o.behind = w.kafka.fetch(o.partition, offset)
	}
}

func (o *owner) lettersWait() bool { return len(o.letters) > 0 && o.w.now.Before(o.w.lettersDownUntil) }

func (o *owner) saveStage() {
	if o.stage == 0 && o.lettersWait() {
		return
	}
	switch o.stage++; o.stage {
	case 1:
		for _, letter := range o.letters {
			o.w.account.deadLettered(letter)
		}
		o.letters = nil
	case 2:
		o.saving.Checkpoint.Sort()
		o.writeCheckpoint(o.saving.Checkpoint)
	default:
		// The group refuses the commit of a member that it has thrown out.
		if !o.zombie() && o.saving.Commit != checkpoint.Unstarted {
			o.w.account.checkCommit(o.partition, o.saving)
			o.w.kafka.committed[o.partition] = o.saving.Commit
		}
		o.saving, o.stage = nil, 0
	}
}

func (o *owner) writeCheckpoint(c *checkpoint.Checkpoint) {
	if o.zombie() {
		o.w.note("stale checkpoint", "partition %d", o.partition)
		o.w.account.breakHistory(o.partition)
		if rightful := o.w.owners[o.partition]; rightful != nil {
			rightful.overwritten = true
		}
	}
	value := c.Encode()
	stored, err := checkpoint.Decode(value)
	if err != nil {
		o.w.fail("%v", err)
	}
	stored.Decoding = c.Decoding
	o.w.account.checkCheckpoint(o.partition, stored)
	o.w.tracer.saves[o.partition] = append(o.w.tracer.saves[o.partition], save{stored, o.savedAt, o.w.now, o.zombie()})
	for _, e := range stored.Entries {
		if e.Batch != nil {
			o.w.account.heaviestSaved = max(o.w.account.heaviestSaved, e.Batch.Weight)
		}
	}
	topic := &o.w.kafka.checkpoints
	topic.append(string(c.Key()), value, o.w.now)
	topic.records[len(topic.records)-1].Headers = []event.Header{{Key: checkpoint.DecodingHeader, Value: c.Decoding.Encode()}}
}

func (o *owner) Send(q outbound.Request, _ *table.Route) (deferred bool) {
	r := &q
	w := o.w
	if !o.cutAt.IsZero() {
		w.fail("a request was started after partition %d was revoked", o.partition)
	}
	sent := &request{Request: r, startsAt: w.now}
	if w.chance(0.1) {
		sent.startsAt = w.now.Add(w.upTo(60 * time.Millisecond))
	}
	sent.result, sent.written = w.users.answer(&r.Batch)
	sent.endsAt = sent.startsAt.Add(sent.result.Duration)
	w.account.sent(o, sent)
	o.requests = append(o.requests, sent)
	return sent.startsAt.After(w.now)
}

func (o *owner) request(token uint64) *request {
	if at := slices.IndexFunc(o.requests, func(r *request) bool { return r.Token == token }); at >= 0 {
		return o.requests[at]
	}
	// Its outcome is on the way.
	return &request{written: true}
}

func (o *owner) Withdraw(token uint64) {
	if r := o.request(token); o.w.now.Before(r.startsAt) {
		r.cut = true
	}
}

func (o *owner) Cut(token uint64) {
	o.w.note("cut", "request %d", token)
	o.request(token).cut = true
}

func (o *owner) Written(token uint64) bool {
	r := o.request(token)
	return r.written && o.w.now.After(r.startsAt)
}

func (o *owner) DeadLetter(letter outbound.DeadLetter) bool {
	if o.lettersWait() {
		return false
	}
	o.w.account.lettered(o, letter)
	o.letters = append(o.letters, letter)
	return true
}

func (o *owner) Sampled(revision int64) (int64, bool) {
	return o.w.kafka.endsAt[revision][o.partition], o.w.chance(0.7)
}

func (o *owner) LookUp(l partition.Lookup) { o.lookups = append(o.lookups, l) }

// Wake need do nothing, as every step has a Tick.
func (o *owner) Wake() {}
