package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
	"github.com/eep-stream/eep-stream/state"
)

// history is one lane's requests since the partition last had a crash, a stale writer or a reset.
// Clean handovers do not break it.
type history struct {
	revision int64
	// failed is the batch that must come next, attempts how often it has failed, and owner who saw that.
	failed   []int64
	attempts int
	owner    *owner
	backOff
	// wasEarly and perhapsEarly describe the last failure.
	wasEarly, perhapsEarly bool
	// halves are the second halves that must follow, the next one last. Only the owner that split them knows them.
	halves [][]int64
	isHalf bool
	// acknowledged is the highest offset that got a 2xx, or -1 once a window has given up order.
	acknowledged int64
	windowed     bool
	// tooLargeEnd is the offset after the last event whose template was too large.
	tooLargeEnd int64
}

func (a *account) breakHistory(p int32) {
	a.histories[p] = map[int64]*history{}
	a.w.tracer.breaks[p] = append(a.w.tracer.breaks[p], a.w.now)
}

func (a *account) history(o *owner, epoch int64) *history {
	if a.histories[o.partition][epoch] == nil {
		a.histories[o.partition][epoch] = &history{acknowledged: -1}
	}
	return a.histories[o.partition][epoch]
}

func (a *account) describe(r *request) (version, []int64) {
	revision, err := strconv.ParseInt(r.Batch.Endpoint.Headers[revisionHeader], 10, 64)
	if err != nil {
		a.w.fail("%v", err)
	}
	var offsets []int64
	for _, e := range r.Batch.Events {
		offsets = append(offsets, e.Offset)
	}
	return a.versions[revision], offsets
}

// sent checks a request: what it holds, and invariant 3.
func (a *account) sent(o *owner, r *request) {
	w, p := a.w, o.partition
	l := a.byEpoch[r.Batch.Epoch]
	v, offsets := a.describe(r)
	w.note("request", "%s@%d epoch %d partition %d %v attempt %d zombie %t", l.id, v.revision, l.epoch, p, offsets, r.Attempt, o.zombie())
	a.checkContent(l, v, r, offsets)
	if v.form != wholeForm {
		w.seen["shaped"]++
	}
	for _, e := range r.Batch.Events {
		if len(e.Envelope) > o.node.settings.maxEventBytes {
			w.fail("%s is sent %s in %d bytes, over the node's limit", l.id, e.ID, len(e.Envelope))
		}
	}
	o.node.checkRate(l, v.record.MaxRequestsPerSecond)
	o.node.checkHold(l, v)

	window := v.record.MaxInFlightPerPartition
	open := 0
	for _, other := range o.requests {
		if other.Batch.Epoch == l.epoch {
			open++
		}
	}
	if open >= window {
		w.fail("%s has %d requests open on partition %d and starts another", l.id, open, p)
	}
	if window == 1 && a.lives[l.id] == l {
		passed := func(offset int64) bool {
			return offset < w.kafka.start[p] || l.exhausted[p][offset] || a.refused[p][offset]
		}
		if owed := a.firstOwed(l, p, offsets[0], passed); owed < offsets[0] {
			w.fail("%s is sent %d-%d before %d-%d", l.id, p, offsets[0], p, owed)
		}
	}
	if !o.zombie() {
		a.checkHistory(o, l, v, r, offsets)
	}
}

func (a *account) checkContent(l *life, v version, r *request, offsets []int64) {
	w := a.w
	if v.record.Paused || v.record.ID != l.id || !slices.ContainsFunc(l.statuses, func(s answer) bool {
		return s.Revision == v.revision && s.Status.Status == state.Active
	}) {
		w.fail("%s is sent a request by record %d, which was never active", l.id, v.revision)
	}
	body, p := 1, numberOf(r.Batch.Topic, r.Batch.Partition)
	for i, e := range r.Batch.Events {
		produced := &w.kafka.events[p][e.Offset]
		body += len(e.Envelope) + 1
		switch {
		case produced.kind != good || v.colours&(1<<produced.colour) == 0:
			w.fail("%s is sent %s, which its filter does not select", l.id, e.ID)
		case string(e.Envelope) != v.form.body(produced) || string(e.ID) != produced.id():
			w.fail("%s is sent %s as %.200s, which is not what record %d asks for", l.id, e.ID, e.Envelope, v.revision)
		case i > 0 && e.Offset <= offsets[i-1]:
			w.fail("%s is sent a batch out of order: %v", l.id, offsets)
		case e.Offset < l.notBefore[p] || !l.earliest && w.calm && produced.Time.Before(l.began.Add(-time.Second)):
			w.fail("%s is sent %s from before its start", l.id, e.ID)
		}
	}
	a.checkOrigin(v, &r.Batch)
	if len(offsets) > v.record.MaxBatchSize || (len(offsets) > 1 && body > cmp.Or(v.record.MaxBatchBytes, 1<<20)) {
		w.fail("%s is sent %d events in %d bytes, over its limits", l.id, len(offsets), body)
	}
}

func (a *account) checkHistory(o *owner, l *life, v version, r *request, offsets []int64) {
	w, p := a.w, o.partition
	h := a.history(o, l.epoch)
	if h.windowed = h.windowed || v.record.MaxInFlightPerPartition > 1; h.windowed {
		return
	}
	if offsets[0] <= h.acknowledged {
		w.fail("%s is sent %d-%d again, with no crash since its 2xx", l.id, p, offsets[0])
	}
	if h.owner != o {
		h.halves, h.earlyAt = nil, time.Time{}
	}
	if h.failed != nil && l.exhausted[p][h.failed[0]] && offsets[0] > h.failed[len(h.failed)-1] {
		h.nextHalf()
	}
	// A node that refuses the record ends its batch, as an update would.
	if l.id == privateID && !w.calm || h.failed == nil || h.revision != v.revision || h.failed[0] < w.kafka.start[p] || l.exhausted[p][h.failed[0]] {
		// Whether this one is early is not known.
		h.halves, h.backOff, r.perhapsEarly = nil, backOff{}, r.Attempt > 1
		return
	}
	kind := "retry"
	if h.isHalf {
		kind = "half"
	}
	if h.owner != o {
		kind += " after handover"
	}
	w.seen[kind]++
	if h.wasEarly {
		w.seen["retry after an early attempt"]++
	}
	if r.early, r.perhapsEarly = w.now.Before(h.soonest), w.now.Before(h.latest); r.early {
		h.checkEarly(o, l, r)
	}
	if !slices.Equal(offsets, h.failed) || r.Attempt != h.attempts+1 && (!h.perhapsEarly || r.Attempt != h.attempts) {
		w.fail("%s failed %v on partition %d %d times, and is then sent %v as attempt %d", l.id, h.failed, p, h.attempts, offsets, r.Attempt)
	}
}

func (h *history) nextHalf() {
	h.failed, h.attempts, h.backOff, h.wasEarly, h.perhapsEarly = nil, 0, backOff{}, false, false
	if n := len(h.halves); n > 0 {
		h.failed, h.halves, h.isHalf = h.halves[n-1], h.halves[:n-1], true
	}
}

func (a *account) ended(o *owner, r *request) {
	l := a.byEpoch[r.Batch.Epoch]
	v, offsets := a.describe(r)
	if !r.written {
		// A request that never took its body may read it until the end.
		a.checkContent(l, v, r, offsets)
	}
	delivered := !r.cut && r.result.Delivered()
	a.w.note("outcome", "%s partition %d %v %s cut %t", l.id, o.partition, offsets, r.result.Summary(), r.cut)
	for _, offset := range offsets {
		if delivered {
			l.settled[o.partition][offset] = true
		}
	}
	a.w.tracer.ended(o, l, v, r, offsets, delivered)
	o.node.heard(v, r)
	refused := splits(v, r, len(offsets))
	switch {
	case delivered:
		o.watch.moved(l)
	case refused && len(offsets) > 1:
		o.noteSplit(l, v, offsets)
	case !refused && !r.cut:
		a.w.users.byID[l.id].failed = true
	}
	if o.zombie() {
		return
	}
	h := a.history(o, l.epoch)
	h.revision, h.failed, h.attempts, h.owner = v.revision, offsets, r.Attempt, o
	h.isHalf, h.wasEarly, h.perhapsEarly = false, false, false
	// The history may have been broken while the request was open.
	h.windowed = h.windowed || v.record.MaxInFlightPerPartition > 1
	switch half := len(offsets) / 2; {
	case delivered:
		h.acknowledged = offsets[len(offsets)-1]
		h.nextHalf()
	case refused && half > 0:
		h.halves = append(h.halves, offsets[half:], offsets[:half])
		h.nextHalf()
	case refused:
		h.attempts, h.backOff = h.attempts-1, backOff{}
	case r.cut:
		h.attempts--
	case r.early:
		h.attempts, h.wasEarly, h.failedAt, h.earlyAt = h.attempts-1, true, a.w.now, a.w.now
		if h.latest.IsZero() {
			// The history was forgotten while the request was open, and with it when the next attempt is due.
			h.latest = a.w.now.Add(healWithin)
		}
		if until := a.w.now.Add(r.result.RetryAfter); until.After(h.latest) {
			h.latest = until
		}
	case r.perhapsEarly:
		h.perhapsEarly, h.backOff = true, backOff{latest: a.w.now.Add(healWithin)}
	case r.Last && v.record.OnExhausted == state.DeadLetter:
		// It is due for the dead letters now. A next owner with a longer schedule tries it at once instead.
		h.backOff = backOff{}
	default:
		h.backOff.failed(o, r)
	}
}

// inGap excuses what the checkpoint itself reports as a gap.
func inGap(e checkpoint.Entry) func(int64) bool { return checkpoint.Ranges(e.Gaps).Contains }

// checkCheckpoint holds invariants 1 and 2: no checkpoint, however stale, claims more than happened.
func (a *account) checkCheckpoint(p int32, c *checkpoint.Checkpoint) {
	w := a.w
	if w.verbose {
		w.note("checkpoint", "%+v", *c)
	}
	for l := range a.current {
		if e := c.Find(l.epoch); l.epoch >= 0 && e.Offset != checkpoint.Unstarted {
			if owed := a.firstOwed(l, p, e.Offset, inGap(e)); owed < e.Offset {
				w.fail("a checkpoint puts %s at %d-%d, but it is still owed %d", l.id, p, e.Offset, owed)
			}
		}
	}
	for _, r := range c.Seen {
		for offset := max(r.First, w.kafka.start[p]); offset <= r.Last; offset++ {
			if e := &w.kafka.events[p][offset]; (e.kind == bad || len(e.Value) > c.Decoding.MaxBytes) && !a.badLetters[p][offset] {
				w.fail("a checkpoint passes the bad record %d-%d, which is not in the dead letters", p, offset)
			}
		}
	}
}

// checkCommit holds invariant 2 for the subscriptions that were active when the snapshot was taken.
func (a *account) checkCommit(p int32, s *partition.Snapshot) {
	c := s.Checkpoint
	for l := range a.current {
		known := slices.IndexFunc(l.statuses, func(s answer) bool { return s.offset >= c.StatusEnd })
		if known < 0 {
			known = len(l.statuses)
		}
		if known == 0 || !holds(l.statuses[known-1]) {
			continue
		}
		if owed := a.firstOwed(l, p, s.Commit, inGap(c.Find(l.epoch))); owed < s.Commit {
			a.w.fail("offset %d is committed on partition %d, but %s is still owed %d", s.Commit, p, l.id, owed)
		}
	}
}

// checkOwner holds invariants 4 and 5.
func (a *account) checkOwner(o *owner) {
	w := a.w
	var used int64
	for other := range w.allOwners {
		if other.node == o.node {
			used += other.machine.Buffered()
		}
	}
	// A new partition has its floor before the others have shrunk, and one batch may be larger than the reserve.
	// If another node has cut it, it may be larger than this one's whole buffer.
	const largestBatch = 50 * 6300
	if buffer := o.node.settings.buffer; o.machine.Buffered() < 0 || used > buffer+buffer/4+min(largestBatch, max(buffer, a.heaviestSaved)) {
		w.fail("the node of partition %d holds %d bytes with a buffer of %d", o.partition, used, buffer)
	}

	const promptWithin = 4 * time.Second
	steady, due := a.lives[steadyID], w.now.Add(-promptWithin)
	if o.zombie() || !w.calm || o.since.After(due) {
		return
	}
	w.seen["prompt check"]++
	end := w.kafka.end(o.partition)
	if owed := a.firstOwed(steady, o.partition, end, nil); owed < end && w.kafka.events[o.partition][owed].Time.Before(due) {
		w.fail("the subscriber that always answers at once has waited over %s for %d-%d", promptWithin, o.partition, owed)
	}
}

// unfinished says what is still missing from a world at rest, or nothing.
func (a *account) unfinished() string {
	k := &a.w.kafka
	for l := range a.current {
		n := len(l.statuses)
		if n == 0 {
			return l.id + " has no status"
		}
		if s := l.statuses[n-1]; s.Revision != l.versions[len(l.versions)-1].revision || s.Status.Status != state.Active ||
			s.FailureCount > 0 || s.LastError != "" {
			return fmt.Sprintf("%s has status %+v", l.id, s.Status)
		}
		for p := range int32(partitions) {
			if owed := a.firstOwed(l, p, k.end(p), nil); owed < k.end(p) {
				return fmt.Sprintf("%s is still owed %d-%d", l.id, p, owed)
			}
		}
	}
	for _, s := range a.w.users.subscribers {
		if e, has := a.w.nodes[0].table.Get(s.record.ID); has && e.Record == nil {
			return s.record.ID + " is deleted but has a status"
		}
	}
	for p, o := range a.w.owners {
		if o == nil || k.committed[p] != k.end(int32(p)) {
			return fmt.Sprintf("partition %d is committed at %d of %d", p, k.committed[p], k.end(int32(p)))
		}
		if held, entries := o.machine.Buffered(), k.checkpointOf(int32(p)).Entries; held != 0 || len(entries) != 0 {
			return fmt.Sprintf("partition %d still holds %d bytes and the entries %+v", p, held, entries)
		}
	}
	return ""
}
