package main

import (
	"fmt"
	"slices"
	"time"
)

// scenario runs some trials and returns their rows of the table.
type scenario struct {
	name string
	rows func(*round) []row
}

var scenarios = []scenario{
	{"standard", func(r *round) []row { return r.standardLoad(restart, "backlog after a restart") }},
	{"catch-up", func(r *round) []row { return r.standardLoad(firstStart, "backlog at the first start") }},
	{"live", func(r *round) []row { return r.standardLoad(live, "live") }},
	{"speed", (*round).speed},
	{"many", func(r *round) []row { return r.manySubscriptions(r.subscriptions, atLeast(0.9), atMost(500)) }},
	{"million", func(r *round) []row { return r.manySubscriptions(10*r.subscriptions, atLeast(0.75), atMost(3072)) }},
	{"load", (*round).loadingTime},
	{"churn", (*round).churn},
	{"matching", (*round).matching},
	{"fan-out", (*round).fanOut},
	{"unbatched", (*round).unbatched},
	{"in-flight", (*round).inFlight},
	{"latency", (*round).latency},
	{"fetched", (*round).fetched},
	{"idle", (*round).idleCost},
	{"processors", (*round).fourProcessors},
	{"memory", (*round).memory},
}

// cliffs are the cases in which cost could grow without the work growing.
var cliffs = []scenario{
	{"large-batch", (*round).largeBatch},
	{"large-events", (*round).largeEvents},
	{"open-files", (*round).openFiles},
	{"dormant", (*round).dormant},
	{"commits", (*round).commits},
	{"idle-partitions", (*round).idlePartitions},
	{"batch-sizes", (*round).batchSizes},
	{"hot-partition", (*round).hotPartition},
	{"hanging", (*round).slowBesideHanging},
	{"burst", (*round).burst},
	{"bulk", (*round).bulkChanges},
	{"long-lists", (*round).longLists},
	{"recovery", (*round).staggeredRecovery},
	{"handshakes", (*round).handshakes},
	{"handover", (*round).handover},
	{"dead-letters", (*round).listDeadLetters},
	{"dev", (*round).restartDev},
}

// customers are the cases of a platform: what one owner can do to the others, and what its settings cost.
var customers = []scenario{
	{"neighbour", (*round).neighbour},
	{"rate", (*round).requestRate},
	{"sealed", (*round).sealedLoading},
	{"owners", (*round).owners},
}

// agents are the cases of a caller who wants little of each event, or reads without an endpoint.
var agents = []scenario{
	{"fields", (*round).fourFields},
	{"streams", (*round).streams},
	{"paging", (*round).paging},
	{"search", (*round).search},
}

// console has the cases of looking at many subscriptions.
var console = []scenario{
	{"pages", (*round).pages},
	{"activity", (*round).activityCost},
}

// withoutDeliveryRate names the scenarios that cannot compare binaries by events per CPU-second.
var withoutDeliveryRate = []string{"load", "matching", "idle", "memory", "streams", "paging", "search"}

func (r *round) standard(s shape, events int) trial {
	t := trial{
		contender: eepStream, shape: s, corpus: r.corpus, partitions: 8, tenants: 100, batch: standardBatch,
		plainSecret: r.plainSecret, tls: r.overTLS,
	}
	if s == live {
		t.rate = r.liveRate
	}
	return r.sized(t, events)
}

// sized sets the number of events. Larger events get a smaller number, down to a tenth.
// Where it can, it rounds to full batches, so that no lane waits for its last batch to fill.
func (r *round) sized(t trial, syntheticEvents int) trial {
	events, unit := r.scaled(syntheticEvents), t.partitions*t.tenants
	events = max(events*syntheticBytes/t.corpus.meanSize(), events/10)
	if events >= unit*t.batch {
		unit *= t.batch
	}
	t.events = max(events/unit, 1) * unit
	return t
}

func (r *round) scaled(n int) int { return max(int(float64(n)*r.scale), 1) }

const (
	backlogEvents = 800_000
	// liveEvents is enough for several collections of a heap that holds 100,000 subscriptions.
	liveEvents = 2_400_000
	// telegrafEvents is smaller, so that Telegraf's trial takes about as long as the others.
	telegrafEvents = 160_000
)

func (r *round) standardLoad(s shape, how string) []row {
	// A restart and a first start differ only for eep-stream.
	events, theirShape, theirHow := backlogEvents, restart, "backlog"
	if s == live {
		events, theirShape, theirHow = liveEvents, live, how
	}
	ours := r.run(how, r.standard(s, events))
	limit := r.run(theirHow, r.standard(theirShape, events).by(relay))
	peer := func(body string, form telegrafForm, events int, g goal) row {
		t := r.standard(theirShape, events).by(telegraf)
		t.form = form
		o := r.run(theirHow+", "+body, t)
		return o.row().with("eep-stream ÷ Telegraf, per CPU-second", ours.perCPUSecond()/o.perCPUSecond(), g)
	}
	return []row{
		ours.row(),
		limit.row().with("eep-stream ÷ relay, per CPU-second", ours.perCPUSecond()/limit.perCPUSecond(), r.relayGoal(r.corpus, r.overTLS)),
		peer("the same body", arrayForm, telegrafEvents/2, telegrafGoal),
		peer("its own format", r.telegrafForm, telegrafEvents, atLeast(15)),
	}
}

var telegrafGoal = atLeast(18)

func (r *round) relayGoal(c *corpus, tls bool) goal {
	switch {
	case tls:
		return atLeast(0.6)
	case c != r.syntheticCorpus:
		return atLeast(0.7)
	}
	return atLeast(0.55)
}

// speed is the standard backlog with each kind of event, with and without TLS.
func (r *round) speed() []row {
	var rows []row
	for _, c := range slices.Compact([]*corpus{r.syntheticCorpus, r.corpus}) {
		for _, tls := range []bool{false, true} {
			t, how := r.standard(restart, 0), fmt.Sprintf("backlog, events of %s bytes", grouped(c.meanSize()))
			if t.corpus, t.tls = c, tls; tls {
				how += ", TLS"
			}
			t = r.sized(t, backlogEvents)
			ours, limit := r.run(how, t), r.run(how, t.by(relay))
			rows = append(rows, ours.row(),
				limit.row().with("eep-stream ÷ relay, per CPU-second", ours.perCPUSecond()/limit.perCPUSecond(), r.relayGoal(c, tls)))
			if c == r.syntheticCorpus && !tls {
				t.form = arrayForm
				peer := r.run(how+", the same body", r.sized(t, telegrafEvents/2).by(telegraf))
				rows = append(rows, peer.row().with("eep-stream ÷ Telegraf, per CPU-second", ours.perCPUSecond()/peer.perCPUSecond(), telegrafGoal))
			}
		}
	}
	return rows
}

// crowded returns the live trial with many subscriptions, and its description.
func (r *round) crowded(subscriptions int) (trial, string) {
	t := r.standard(live, liveEvents)
	t.registered = subscriptions
	return t, fmt.Sprintf("live, %s subscriptions", grouped(subscriptions))
}

func (r *round) manySubscriptions(subscriptions int, speed, peak goal) []row {
	t, how := r.crowded(subscriptions)
	few, many := r.run("live", r.standard(live, liveEvents)), r.run(how, t)
	return []row{
		few.row(),
		many.row().with("÷ with 100, per CPU-second", many.perCPUSecond()/few.perCPUSecond(), speed),
		figure("peak MiB", many.peakMiB(), peak),
		figure("garbage collections in the window", many.figure(many.collections), goal{}),
	}
}

func (r *round) churn() []row {
	t, how := r.crowded(r.subscriptions)
	still := r.run(how, t)
	t.changes = 50
	changing := r.run(how+", 50 changes a second", t)
	return []row{
		still.row(),
		changing.row().with("÷ without changes, per CPU-second", changing.perCPUSecond()/still.perCPUSecond(), atLeast(0.8)),
	}
}

func (r *round) load(subscriptions int, idle time.Duration) outcome {
	t := r.standard(loading, 0)
	t.registered, t.idle = subscriptions, idle
	return r.run(fmt.Sprintf("loading %s subscriptions", grouped(subscriptions)), t)
}

func (r *round) loadingTime() []row {
	tenth, all := r.load(r.subscriptions/10, 0), r.load(r.subscriptions, r.idle)
	times := func(o outcome) []row {
		return []row{
			o.row().with("seconds to verify and activate them", o.figure(o.registering.Seconds()), goal{}),
			figure("seconds until ready after a restart", o.figure(o.reloading.Seconds()), goal{}),
		}
	}
	few, many := times(tenth), times(all)
	return slices.Concat(few, many, []row{
		figure("activating ÷ activating a tenth", many[0].value/few[0].value, atMost(12)),
		figure("restart ÷ restart with a tenth", many[1].value/few[1].value, atMost(12)),
		figure("peak MiB", all.peakMiB(), atMost(768)),
	})
}

func (r *round) idleCost() []row {
	all := r.load(r.subscriptions, r.idle)
	return []row{all.row().with("% of a core while idle", all.figure(100*all.idleCores), atMost(2))}
}

// againstRelay compares the deliveries per CPU-second of one trial.
func (r *round) againstRelay(how string, t trial) (ours outcome, rows []row) {
	ours, limit := r.run(how, t), r.run(how, t.by(relay))
	return ours, []row{
		ours.row(),
		limit.row().with("eep-stream ÷ relay, per CPU-second", ours.perCPUSecond()/limit.perCPUSecond(), atLeast(0.7)),
	}
}

func (r *round) fanOut() []row {
	t := r.standard(live, 0)
	t.tenants, t.fanOut = 1, 1000
	t = r.sized(t, 6400)
	ours, rows := r.againstRelay("1,000 subscribers, batches of 100", t)
	// This log is so small that the process's read bytes would be mostly the broker's other answers.
	rows[0] = rows[0].with("bytes fetched ÷ log, by its own count", ours.figure(ours.fetchedBytes/float64(ours.logBytes)), atMost(1.2))
	t.batch, t.events = 1, t.partitions*r.scaled(12)
	_, unbatched := r.againstRelay("1,000 subscribers, unbatched", t)
	return append(rows, unbatched...)
}

func (r *round) unbatched() []row {
	t := r.standard(live, 0)
	t.batch = 1
	t.events = t.partitions * t.tenants * r.scaled(120)
	_, rows := r.againstRelay("unbatched", t)
	return rows
}

func (r *round) inFlight() []row {
	t := r.standard(live, 0)
	t.partitions, t.tenants, t.endpointDelay = 1, 1, 50*time.Millisecond
	t.corpus = r.syntheticCorpus // with large events the machine would be the limit, and not the endpoint
	run := func(batches int) outcome {
		t.inFlight, t.events = batches, r.scaled(60)*batches*t.batch
		return r.run(fmt.Sprintf("50 ms endpoint, %d in flight", batches), t)
	}
	one, many := run(1), run(32)
	return []row{one.row(), many.row().with("÷ with 1, per second", many.perSecond()/one.perSecond(), atLeast(24))}
}

func (r *round) latency() []row {
	t := r.standard(live, 0)
	t.batch, t.rate, t.timed = 1, 200, true
	t.events = t.partitions * t.tenants * r.scaled(2)
	alone, limit := r.run("200 events a second", t), r.run("200 events a second", t.by(relay))
	// 20 seconds, in which the hanging requests time out and are tried again.
	t.hanging, t.events = 500, t.partitions*t.tenants*r.scaled(5)
	beside := r.run("200 events a second, 500 hanging", t)
	unhindered := min(alone.p99Millis(), limit.p99Millis()+2)
	return []row{
		limit.row().with("p99 in ms", limit.p99Millis(), goal{}),
		alone.row().with("p99 in ms", alone.p99Millis(), goal{}),
		figure("ms above the relay's", alone.p99Millis()-limit.p99Millis(), atMost(2)),
		beside.row().with("p99 in ms", beside.p99Millis(), goal{}),
		figure("ms above twice the p99 without them", beside.p99Millis()-2*unhindered, atMost(10)),
	}
}

func (r *round) fetched() []row {
	var rows []row
	add := func(how string, t trial) {
		o := r.run(how, t)
		rows = append(rows, o.row().with("bytes read ÷ log", o.logsRead(), atMost(1.2)))
	}
	add("live", r.standard(live, liveEvents))
	add("backlog after a restart", r.standard(restart, backlogEvents))
	add("backlog at the first start", r.standard(firstStart, backlogEvents))
	// The standard load's open batches fit the larger buffer, and not the smaller.
	for _, buffer := range []int{64, 16} {
		t := r.standard(restart, 0)
		t.bufferMiB, t.events = buffer, r.eventsIn(t, 10*buffer<<20)
		add(fmt.Sprintf("backlog of %s, %d MiB buffer", r.volume(t), buffer), t)
	}
	return rows
}

// eventsIn returns the fewest events that hold that many bytes, scaled, and give each lane the same share.
func (r *round) eventsIn(t trial, bytes int) int {
	lanes := t.partitions * t.tenants
	return (r.scaled(bytes)/r.corpus.meanSize()/lanes + 1) * lanes
}

func (r *round) volume(t trial) string { return grouped(t.events*r.corpus.meanSize()/1e6) + " MB" }

func (r *round) fourProcessors() []row {
	t := r.standard(live, 0)
	t.partitions = 16
	t = r.sized(t, 1_600_000)
	one := r.run("16 partitions, 1 processor", t)
	t.processorCount = 4
	four := r.run("16 partitions, 4 processors", t)
	return []row{one.row(), four.row().with("CPU per event ÷ with 1", one.perCPUSecond()/four.perCPUSecond(), atMost(1.25))}
}

func (r *round) memory() []row {
	var rows []row
	for _, backlog := range []struct {
		bytes  int
		zstd   bool
		outage condition
		how    string
	}{
		{100e6, false, refusing, "all answer 503"},
		{1e9, false, refusing, "all answer 503"},
		{100e6, true, refusing, "zstd, all answer 503"},
		{1e9, true, refusing, "zstd, all answer 503"},
		{1e9, true, hanging, "zstd, all hang"},
	} {
		t := r.standard(restart, 0)
		t.bufferMiB, t.zstd, t.outage, t.events = 16, backlog.zstd, backlog.outage, r.eventsIn(t, backlog.bytes)
		o := r.run(fmt.Sprintf("16 MiB buffer, backlog of %s, %s", r.volume(t), backlog.how), t)
		o.deliveries = 0 // a rate over an outage means nothing
		rows = append(rows, o.row().with("peak MiB while they are down", o.figure(float64(o.peakBytesWhileDown)/(1<<20)), atMost(160)))
	}
	return rows
}
