package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/trace"
	"github.com/eep-stream/eep-stream/state"
)

// logMode is what a seed's delivery log keeps.
type logMode string

const (
	logAll      logMode = "whole"
	logLossy    logMode = "lossy"
	logFailures logMode = "failures only"
	logOff      logMode = "off"
)

type pair struct {
	id        string
	partition int32
	offset    int64
}

// ack is a 2xx that really came.
type ack struct {
	life    *life
	started time.Time
	ended   time.Time
	zombie  bool
	// retried is when the lane last had a 2xx for a retry that may have been early, this one included.
	retried time.Time
	// revision is that of the record by which it was sent.
	revision int64
}

// save is a checkpoint, which knows of what happened until it was taken.
type save struct {
	*checkpoint.Checkpoint
	taken, written time.Time
	stale          bool
}

// tracer keeps the delivery log and the dead letters as a trace would find them, and beside them what really happened.
// It has its own random numbers, so that it changes nothing else of a seed.
type tracer struct {
	w    *world
	rand *rand.Rand
	mode logMode
	// midway is when the verdicts are checked while the faults go on.
	midway time.Time

	attempts map[pair][]deliverylog.Attempt
	// successes has the logged ones of each lane, under offset 0.
	successes map[pair][]deliverylog.Attempt
	letters   map[pair]*trace.Letter

	acks    map[pair][]ack
	retried map[pair]time.Time
	// resets has the offsets that operators moved each partition to.
	resets [partitions][]int64
	// breaks has when each partition had a crash, a stale writer or a reset.
	breaks [partitions][]time.Time
	saves  [partitions][]save
}

func (t *tracer) init(w *world) {
	*t = tracer{
		w: w, rand: rand.New(rand.NewPCG(w.seed, 1)), mode: []logMode{logAll, logLossy, logFailures, logOff}[w.seed%4],
		attempts: map[pair][]deliverylog.Attempt{}, successes: map[pair][]deliverylog.Attempt{}, letters: map[pair]*trace.Letter{}, acks: map[pair][]ack{},
		retried: map[pair]time.Time{},
	}
	t.midway = w.began.Add(time.Duration(1+t.rand.Int64N(int64(faultsFor/tick))) * tick)
}

func (t *tracer) ended(o *owner, l *life, v version, r *request, offsets []int64, delivered bool) {
	p := o.partition
	a := deliverylog.Attempt{Timestamp: r.startsAt, Outcome: deliverylog.Failed, StatusCode: r.result.StatusCode, FirstOffset: offsets[0], LastOffset: offsets[len(offsets)-1]}
	logged := t.mode == logAll || t.mode == logLossy && t.rand.Float64() > 0.1 || t.mode == logFailures && !delivered
	if delivered {
		// With a window, the account does not follow the back-off.
		early := r.early || r.perhapsEarly || r.Attempt > 1 && t.w.account.history(o, l.epoch).windowed
		if a.Outcome = deliverylog.Delivered; early || r.Attempt > 1 && v.record.MaxInFlightPerPartition > 1 {
			t.retried[pair{l.id, p, 0}] = t.w.now
		}
	}
	if lane := (pair{l.id, p, 0}); delivered && logged {
		t.successes[lane] = append(t.successes[lane], a)
	}
	for _, offset := range offsets {
		at := pair{l.id, p, offset}
		if logged {
			t.attempts[at] = append(t.attempts[at], a)
		}
		if delivered {
			t.acks[at] = append(t.acks[at], ack{l, r.startsAt, t.w.now, o.zombie(), t.retried[pair{l.id, p, 0}], v.revision})
		}
	}
}

func (t *tracer) deadLettered(p int32, letter outbound.DeadLetter) {
	t.letters[pair{letter.Subscription, p, letter.Record.Offset}] = &trace.Letter{Time: t.w.now, Reason: letter.Reason}
}

// check holds that each verdict, on every event and every subscription that exists, is true or Unknown.
func (t *tracer) check() {
	k := &t.w.kafka
	var sighted [partitions][]keptCheckpoint
	for p := range int32(k.served()) {
		sighted[p] = t.checkpointsOf(p)
	}
	for l := range t.w.account.current {
		kept, whys := t.historyOf(l.id)
		for p := range int32(k.served()) {
			kept.Sightings = nil
			for _, c := range sighted[p] {
				epoch, known := trace.EpochAt(kept.Statuses, c.StatusEnd)
				if !known {
					epoch = -1
				}
				kept.Sightings = append(kept.Sightings, trace.Sight(c.Checkpoint, epoch, c.at, c.unbroken))
			}
			for i := range k.events[p] {
				if r := &k.events[p][i]; r.kind == good || r.kind == bad {
					t.checkPair(l, p, r, kept, whys)
				}
			}
		}
	}
}

type keptCheckpoint struct {
	*checkpoint.Checkpoint
	at       time.Time
	unbroken bool
}

// checkpointsOf leaves out, as a reader does, what a stale writer wrote after a reset.
func (t *tracer) checkpointsOf(p int32) (kept []keptCheckpoint) {
	topic, latest := &t.w.kafka.checkpoints, t.w.kafka.checkpointOf(p)
	for i, r := range topic.records {
		if latest == nil || !latest.SharesPlaceWith(r.Key) {
			continue
		}
		c, err := checkpoint.Decode(r.Value)
		if err != nil {
			t.w.fail("%v", err)
		}
		if len(kept) == 0 || c.Resets >= kept[len(kept)-1].Resets {
			kept = append(kept, keptCheckpoint{c, r.Time, topic.end-r.Offset == int64(len(topic.records)-i)})
		}
	}
	return kept
}

// historyOf returns what the state topics still have of the subscription, and each record's reason for each colour.
func (t *tracer) historyOf(id string) (e trace.Evidence, whys [][colours]string) {
	k, deletedAt := &t.w.kafka, int64(-1)
	for _, r := range k.subscriptions.records {
		if string(r.Key) != id {
			continue
		}
		if r.Value == nil {
			e.Records, whys, deletedAt = nil, nil, r.Offset
			continue
		}
		record, why := t.tryRecord(r)
		e.Records, whys = append(e.Records, record), append(whys, why)
	}
	for _, r := range k.statuses.records {
		if string(r.Key) != id {
			continue
		}
		if r.Value == nil {
			e.Statuses = nil
		} else if status, _ := statusrecord.Decode(r.Offset, r.Value); status.Revision > deletedAt {
			e.Statuses = append(e.Statuses, trace.Status{Offset: r.Offset, Time: r.Time, Record: status})
		}
	}
	e.Created = t.livesSinceCreation(id)[0].began
	return e, whys
}

func (t *tracer) tryRecord(r event.Record) (record trace.Record, whys [colours]string) {
	record = trace.Record{Offset: r.Offset, Time: r.Time}
	s, err := state.ParseSubscription(string(r.Key), r.Value)
	if err != nil {
		return record, whys
	}
	// Only the simulation dates a record back.
	record.Subscription, record.Time = s, t.w.account.versions[r.Offset].at
	selector, err := filter.Compile(s.Selection, nil)
	if err != nil {
		t.w.fail("%v", err)
	}
	for colour := range whys {
		_, whys[colour], _ = selector.Explain(fmt.Appendf(nil, `{"id":"1","source":"s","type":"t","data":{"colour":%d}}`, colour))
	}
	return record, whys
}

// livesSinceCreation returns in order the lives of the subscription that has the id now.
func (t *tracer) livesSinceCreation(id string) (lives []*life) {
	a := &t.w.account
	for _, l := range a.byRevision {
		if l.id == id && l.deletions == a.deletions[id] {
			lives = append(lives, l)
		}
	}
	slices.SortFunc(lives, func(a, b *life) int { return int(a.revision - b.revision) })
	return lives
}

func (t *tracer) checkPair(l *life, p int32, r *logged, e trace.Evidence, whys [][colours]string) {
	k, at := &t.w.kafka, pair{l.id, p, r.Offset}
	for i := range e.Records {
		e.Records[i].Why = whys[i][r.colour]
		e.Records[i].Selects = e.Records[i].Subscription != nil && e.Records[i].Why == ""
	}
	e.Event = trace.Event{Topic: r.Topic, Offset: r.Offset, LastOffset: r.Offset, Time: r.Time, Removed: r.Offset < k.start[p]}
	if e.Event.Place.Partition = r.Partition; r.Topic == addedTopic {
		if e.Event.Place.AddedTopic = addedTopic; r.Offset < k.added.From[0] {
			e.Event.AddedAt = k.added.StatusEnd
		}
	}
	if r.kind == bad {
		e.Event.Fault = "it is no JSON"
	}
	for _, a := range t.attempts[at] {
		if !a.Timestamp.Before(e.Created) {
			e.Attempts = append(e.Attempts, a)
		}
	}
	for _, a := range t.successes[pair{l.id, p, 0}] {
		if a.LastOffset > r.Offset && !a.Timestamp.Before(e.Created) {
			e.Overtaken = a.Timestamp
			break
		}
	}
	if letter := t.letters[at]; letter != nil && !letter.Time.Before(e.Created) {
		e.Letter = letter
	}
	e.Refusal = t.letters[pair{"", p, r.Offset}]
	if e.Event.Removed && len(e.Attempts) == 0 && e.Letter == nil {
		t.count(trace.NotFound)
		return
	}
	got := trace.Decide(e)
	t.count(got.Verdict)
	if wrong := t.contradiction(got.Verdict, l, p, r); wrong != "" {
		t.w.fail("with the log %s, %s is %s for %s, but %s: %s", t.mode, r.id(), got.Verdict, l.id, wrong, got.Detail)
	}
	if got.Verdict == trace.Unknown && t.w.verbose {
		t.w.note("unknown", "%s for %s: %s", r.id(), l.id, got.Detail)
	}
}

func (t *tracer) count(v trace.Verdict) {
	t.w.seen["verdict "+string(v)]++
	t.w.seen["pairs with the log "+string(t.mode)]++
	if v == trace.Unknown {
		t.w.seen["unknown with the log "+string(t.mode)]++
	}
}

// unknownShares says how often the verdict was Unknown.
func unknownShares(seen map[string]int) string {
	var shares []string
	for _, mode := range []logMode{logAll, logLossy, logFailures, logOff} {
		unknown, pairs := seen["unknown with the log "+string(mode)], seen["pairs with the log "+string(mode)]
		shares = append(shares, fmt.Sprintf("%.1f%% of %d with the log %s", 100*float64(unknown)/float64(max(pairs, 1)), pairs, mode))
	}
	return "the verdict is unknown for " + strings.Join(shares, ", ")
}
