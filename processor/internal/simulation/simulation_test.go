package simulation

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	// The partitions of both topics are numbered through: the last is the added topic's only one.
	partitions           = 3
	firstTopicPartitions = partitions - 1
	tick                 = 20 * time.Millisecond
	faultsFor            = 20 * time.Second
	healWithin           = 60 * time.Second
)

type world struct {
	t       *testing.T
	seed    uint64
	verbose bool
	rand    *rand.Rand
	began   time.Time
	now     time.Time
	healing bool
	// calm seeds have no crashes, so that the checks that need one unbroken history get to run.
	calm bool
	// lettersDownUntil is when the dead-letters topic takes writes again.
	lettersDownUntil time.Time

	kafka   kafka
	account account
	tracer  tracer
	users   users
	nodes   []*node
	owners  [partitions]*owner
	zombies []*owner
	office  *office
	fenced  []*office
	seen    map[string]int
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rand.Int64N(int64(d))) }

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

// note counts that something happened, so that the test can tell that the seeds reach it.
func (w *world) note(kind, format string, args ...any) {
	w.seen[kind]++
	if w.verbose {
		w.t.Logf("%6.2fs %s: %s", w.now.Sub(w.began).Seconds(), kind, fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(format string, args ...any) {
	w.t.Fatalf("seed %d at %.2fs: %s\nrun it alone with EEP_SIM_SEED=%d", w.seed, w.now.Sub(w.began).Seconds(), fmt.Sprintf(format, args...), w.seed)
}

func simulate(t *testing.T, seed uint64, verbose bool, seen map[string]int) *world {
	began := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	w := &world{t: t, seed: seed, verbose: verbose, rand: rand.New(rand.NewPCG(seed, 0)), began: began, now: began, seen: seen}
	w.calm = w.chance(0.3)
	w.kafka.init(w)
	w.account.init(w)
	w.tracer.init(w)
	w.users.init(w)
	for range 3 {
		w.nodes = append(w.nodes, newNode(w))
	}

	for w.now.Sub(began) < faultsFor {
		w.users.act()
		w.injectFaults()
		w.step()
		if w.now.Equal(w.tracer.midway) {
			w.tracer.check()
		}
	}
	w.healing = true
	w.kafka.addTopic()
	for i, n := range w.nodes {
		if !n.settings.allowsPrivate || n.settings.pauseAfter != pauseAfter {
			w.crash(i)
		}
	}
	w.users.endFaults()
	for unfinished := "healing has not begun"; unfinished != ""; {
		if w.now.Sub(began) > faultsFor+healWithin {
			w.fail("long after the last fault, %s", unfinished)
		}
		for range 25 {
			w.step()
		}
		unfinished = w.account.unfinished()
	}
	w.tracer.check()
	return w
}

func (w *world) step() {
	w.now = w.now.Add(tick)
	for _, n := range w.nodes {
		n.follow()
	}
	for p, o := range w.owners {
		if o == nil && w.kafka.serves(int32(p)) && w.chance(0.2) {
			w.owners[p] = assign(w, pick(w, w.nodes...), int32(p))
		} else if o != nil && !o.step() {
			w.owners[p] = nil
			o.share.Leave()
		}
	}
	// The checks look at the list while it is walked.
	w.zombies = keep(slices.Clone(w.zombies), func(o *owner) bool {
		goesOn := o.step()
		if !goesOn {
			o.machine.Drain()
			o.share.Leave()
		}
		return goesOn
	})

	if home := w.owners[0]; home != nil && (w.office == nil || w.office.node != home.node) {
		if w.office != nil {
			w.fenced = append(w.fenced, w.office)
		}
		w.office = takeOffice(w, home.node)
	}
	if w.office != nil && !w.office.step() {
		w.office = nil
	}
	w.fenced = keep(w.fenced, (*office).step)
}

// allOwners yields the zombies too.
func (w *world) allOwners(yield func(*owner) bool) {
	for _, o := range slices.Concat(w.owners[:], w.zombies) {
		if o != nil && !yield(o) {
			return
		}
	}
}

func keep[T any](all []T, goesOn func(T) bool) []T {
	kept := all[:0]
	for _, one := range all {
		if goesOn(one) {
			kept = append(kept, one)
		}
	}
	return kept
}

func (w *world) injectFaults() {
	p := w.rand.IntN(partitions)
	o := w.owners[p]
	switch {
	case w.chance(0.004) && o != nil:
		o.revoke()
	case w.chance(0.003):
		w.kafka.compact()
	case w.chance(0.005):
		w.kafka.addTopic()
	case w.calm:
	case w.chance(0.002):
		w.crash(w.rand.IntN(len(w.nodes)))
	case w.chance(0.002) && o != nil:
		w.note("zombie", "partition %d", p)
		o.frozenUntil = w.now.Add(w.upTo(4 * time.Second))
		o.diesAt = o.frozenUntil.Add(w.upTo(3 * time.Second))
		w.zombies, w.owners[p] = append(w.zombies, o), nil
		w.account.breakHistory(int32(p))
	case w.chance(0.003):
		w.note("table stall", "")
		pick(w, w.nodes...).stall(w.upTo(4 * time.Second))
	case w.chance(0.002):
		w.note("dead letters down", "")
		w.lettersDownUntil = w.now.Add(w.upTo(6 * time.Second))
	case w.chance(0.0015):
		w.kafka.expire(int32(p))
	case w.chance(0.01) && o == nil && w.kafka.serves(int32(p)):
		w.kafka.resetTo[p] = w.kafka.start[p] + w.rand.Int64N(w.kafka.end(int32(p))-w.kafka.start[p]+1)
	}
}

func (w *world) crash(i int) {
	w.note("crash", "node %d", i)
	dead := w.nodes[i]
	w.nodes[i] = newNode(w)
	for p, o := range w.owners {
		if o != nil && o.node == dead {
			o.noteOpenSplits("crash")
			w.owners[p] = nil
			w.account.breakHistory(int32(p))
		}
	}
	w.zombies = keep(w.zombies, func(o *owner) bool { return o.node != dead })
	w.fenced = keep(w.fenced, func(o *office) bool { return o.node != dead })
	if w.office != nil && w.office.node == dead {
		w.office = nil
	}
}

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	seen := make(map[string]int)
	if seed := setting(t, "EEP_SIM_SEED", 0); seed != 0 {
		simulate(t, seed, true, seen)
		return
	}
	first := setting(t, "EEP_SIM_FIRST", 1)
	for seed := range setting(t, "EEP_SIM_SEEDS", 200) {
		simulate(t, first+seed, false, seen)
	}
	t.Log(seen)
	t.Log(unknownShares(seen))
	for _, kind := range []string{
		"crash", "zombie", "stale checkpoint", "handover", "table stall", "retention", "gap", "compaction", "reset", "fenced",
		"retry", "retry after handover", "cut", "exhausted", "catch-up", "full buffer", "prompt check",
		"paused requested", "paused failures", "paused gone", "expired ", "rejected ", "pending_verification ",
		"added topic", "noted", "too large", "large loan", "dead letters down", "wind-down",
		"stall settings_differ", "stall endpoint_failing", "stall endpoint_slow", "stall dead_letters", "stall table_behind",
		"split", "half", "half after handover", "handover in a split", "handover with a window in a split", "crash in a split", "poison letter",
		"shaped", "trace", "template too large",
		"at the rate", "after a hold", "early attempt", "retry after an early attempt", "test", "stall rate_limit", "stall retry_after",
		"verdict delivered", "verdict owed", "verdict filtered", "verdict before_start", "verdict skipped", "verdict dead_lettered",
		"verdict invalid", "verdict gap", "verdict unknown",
	} {
		if seen[kind] == 0 {
			t.Errorf("no seed reached %q", kind)
		}
	}
}

// Each of these reaches a case that few seeds do, for as long as the simulation draws the same numbers.
func TestRareCases(t *testing.T) {
	for name, seed := range map[string]uint64{
		"two stale writers report different gaps":                  1228,
		"a restored batch grows behind a later one":                13239,
		"an event is read again between two seeks":                 4282,
		"a malformed record follows the creation at once":          1679,
		"a seek follows the creation at once":                      5890,
		"a stale checkpoint is the last kept from before a reset":  13266,
		"a crash loses a position that the delivery log has shown": 18809,
		"a retry is due just after an update":                      9351,
		"a retry by the old record follows the update's status":    16363,
	} {
		t.Run(name, func(t *testing.T) { simulate(t, seed, false, make(map[string]int)) })
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	run := func() string {
		seen := make(map[string]int)
		w := simulate(t, 7, false, seen)
		return fmt.Sprint(seen, w.now, w.rand.Uint64())
	}
	if first, second := run(), run(); first != second {
		t.Errorf("two runs of one seed differ:\n%s\n%s", first, second)
	}
}
