package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"
)

const (
	// heartbeat is the time between a stream's comments.
	heartbeat = 15 * time.Second
	// In steady traffic each tenant has an event in this many seconds. It is also the age of the cursors that reconnect.
	secondsPerEvent = 5
	steadySeconds   = 2 * secondsPerEvent
	// A stream that is not read is sent fillEvents of fillBytes, which is over twice what its connection holds.
	fillEvents, fillBytes = 32, 8 << 10
	// mostResumed is how many of those are read in the end. Each of them may have to read the log by itself.
	mostResumed = 10
)

func (r *round) streams() []row {
	t := r.light()
	t.tenants, t.api, t.strict, t.idle, t.waits = 0, true, true, heartbeat, time.Minute
	read, unread := max(r.scaled(5000), 50), max(r.scaled(500), 5)
	open := r.explore(fmt.Sprintf("%s streams, and then %s more that are never read", grouped(read), grouped(unread)), t,
		func(ctx context.Context, s *stage) error { return s.keepStreams(ctx, read, unread) })
	back := r.explore(fmt.Sprintf("%s streams reconnect at once, with cursors %d s old", grouped(read), secondsPerEvent), t,
		func(ctx context.Context, s *stage) error { return s.reconnectStreams(ctx, read) })
	return []row{
		open.row("bytes read ÷ log, without streams", open.get("logs without"), goal{}),
		open.more("the same with them", open.get("logs open"), goal{}),
		open.more("bytes that they add ÷ those without", open.get("logs open")/open.get("logs without")-1, atMost(1.2)),
		open.more("p99 in ms", open.get("p99 open"), atMost(50)),
		open.more("resident KiB for each", (open.get("KiB open")-open.get("KiB without"))/float64(read), atMost(100)),
		open.more("% of a core while idle", 100*open.get("idle open"), goal{}),
		open.more("the others' p99 in ms, while the unread ones are filled", open.get("p99 filling"), goal{}),
		open.more("the others' p99 once they are full ÷ that without them", open.get("p99 unread")/open.get("p99 open"), atMost(2)),
		open.more("bytes that all streams then add ÷ those without", open.get("logs unread")/open.get("logs without")-1, atMost(1.2)),
		open.more("resident KiB for each unread one", (open.get("KiB unread")-open.get("KiB open"))/float64(unread), goal{}),
		open.more("% of a core while idle, with them", 100*open.get("idle unread"), goal{}),
		back.row("seconds until all are open", back.get("open"), goal{}),
		back.more("seconds until all are complete", back.get("complete"), goal{}),
		back.more("CPU-seconds until then", back.get("cpu"), goal{}),
		back.more("bytes read until then ÷ the log that they missed", back.get("logs"), goal{}),
	}
}

// steadyRate is 1,000 events a second for 5,000 streams.
func steadyRate(streams int) int { return streams / secondsPerEvent }

func (s *stage) keepStreams(ctx context.Context, read, unread int) error {
	if err := s.startServing(ctx); err != nil {
		return err
	}
	a, err := s.newAudience(ctx, read+unread)
	if err != nil {
		return err
	}
	rate := steadyRate(read)
	// A stream starts at now, so this traffic is owed to none.
	unheard := spreadTraffic(s.trial.corpus, s.produced, rate*steadySeconds, s.partitions, 1)
	for i := range unheard.tenants {
		unheard.tenants[i] = decoyTenant
	}
	if err := a.noteSteady(ctx, "without", a.owe(unheard), rate, read); err != nil {
		return err
	}

	hangUp, err := a.listen(ctx, a.streams[:read], 32)
	defer hangUp()
	if err != nil {
		return err
	}
	if err := a.noteSteady(ctx, "open", a.spread(rate*steadySeconds, read), rate, read); err != nil {
		return err
	}
	if s.figures["idle open"], err = s.watchIdle(ctx); err != nil {
		return err
	}
	return a.endureUnread(ctx, read, rate)
}

// noteSteady measures a run of traffic, of which the first tenants must get their part.
func (a *audience) noteSteady(ctx context.Context, name string, l *ledger, rate, tenants int) error {
	profile, err := a.startProfile(ctx, a.label+" "+name)
	if err != nil {
		return err
	}
	before, err := readUsage(a.processes)
	if err != nil {
		return err
	}
	a.producer.logBytes.Store(0)
	if err := a.play(ctx, l, rate, tenants); err != nil {
		return err
	}
	after, err := readUsage(a.processes)
	if err != nil {
		return err
	}
	residentKiB, err := procNumber(a.processes[0].PID(), "status", "VmRSS:")
	if err != nil {
		return err
	}
	if l.owed > 0 {
		a.figures["p99 "+name] = milliseconds(l.delay(99))
	}
	a.figures["logs "+name] = float64(after.readBytes-before.readBytes) / float64(a.producer.logBytes.Load())
	a.figures["KiB "+name], a.figures["CPU-s "+name] = float64(residentKiB), (after.cpu - before.cpu).Seconds()
	return profile.save()
}

// endureUnread opens the streams after the first ones, which are being read, and fills their connections.
func (a *audience) endureUnread(ctx context.Context, read, rate int) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	unread := a.streams[read:]
	for _, st := range unread {
		if err := st.open(ctx, narrowDialer); err != nil {
			return err
		}
	}
	large, err := syntheticCorpus(fillBytes)
	if err != nil {
		return err
	}
	// One event in nine is for the others, to show how they fare meanwhile.
	filling := &traffic{corpus: large, first: a.produced, partitions: a.partitions}
	for i := range fillEvents * len(unread) {
		if filling.tenants = append(filling.tenants, int32(read+i%len(unread))); i%8 == 0 {
			filling.tenants = append(filling.tenants, int32(i/8%read))
		}
	}
	filled := a.owe(filling)
	if err := a.noteSteady(ctx, "filling", filled, 2*rate, read); err != nil {
		return err
	}
	if err := a.requireFull(unread); err != nil {
		return err
	}
	steady := a.spread(rate*steadySeconds, len(a.streams))
	if err := a.noteSteady(ctx, "unread", steady, rate, read); err != nil {
		return err
	}
	if a.figures["idle unread"], err = a.watchIdle(ctx); err != nil {
		return err
	}

	resumed := unread[:min(len(unread), mostResumed)]
	for _, st := range resumed {
		go a.resume(ctx, st)
	}
	return a.awaitTenants(ctx, read+len(resumed), filled, steady)
}

// requireFull returns an error if the kernel has taken all that a stream was owed, so that the processor never had to wait.
// The processor may also have hung up.
func (a *audience) requireFull(unread []*stream) error {
	unsent, err := unsentBytes(a.apiAddr)
	if err != nil {
		return err
	}
	for _, st := range unread {
		if held, open := unsent[st.conn.LocalAddr().(*net.TCPAddr).Port]; open && (held == 0 || held > fillEvents*fillBytes*3/4) {
			return fmt.Errorf("the connection of tenant %d is not full: the kernel holds %d bytes of %d", st.tenant, held, fillEvents*fillBytes)
		}
	}
	return nil
}

// resume reads a stream at last. If the processor has given up on it, it goes on from its cursor.
func (a *audience) resume(ctx context.Context, st *stream) {
	if _ = st.read(a.arrived); ctx.Err() != nil {
		return
	}
	err := st.open(ctx, new(net.Dialer))
	if err == nil {
		err = shortfall{fmt.Errorf("the resumed stream of tenant %d ended: %w", st.tenant, st.read(a.arrived))}
	}
	if ctx.Err() == nil {
		a.abort(err)
	}
}

func (s *stage) reconnectStreams(ctx context.Context, streams int) error {
	if err := s.startServing(ctx); err != nil {
		return err
	}
	a, err := s.newAudience(ctx, streams)
	if err != nil {
		return err
	}
	hangUp, err := a.listen(ctx, a.streams, 32)
	if err == nil { // an event for each gives each a new cursor
		err = a.play(ctx, a.spread(streams, streams), 0, streams)
	}
	if hangUp(); err != nil {
		return err
	}
	rate := steadyRate(streams)
	s.producer.logBytes.Store(0)
	missed := a.spread(streams, streams)
	if err := s.producer.produce(ctx, missed, rate); err != nil {
		return err
	}
	missedBytes := s.producer.logBytes.Load()

	// The traffic goes on, so a stream must also find its way back to the log's end.
	later := a.spread(rate*int((s.deadline+s.waits).Seconds()+1), streams)
	enough, produced := make(chan struct{}), make(chan error)
	go func() { produced <- s.producer.produceUntil(ctx, later, rate, enough) }()
	hangUp, err = a.noteReturn(ctx, missed, missedBytes)
	defer hangUp()
	if err == nil {
		err = sleep(ctx, time.Second)
	}
	close(enough)
	if err = cmp.Or(err, <-produced); err != nil {
		return err
	}
	if err := s.awaitDelivery(ctx, later); err != nil {
		return err
	}
	s.figures["longest wait after"] = later.delay(100).Seconds()
	return missed.read().fault
}

// noteReturn opens all streams at once, and measures until each has what it missed.
func (a *audience) noteReturn(ctx context.Context, missed *ledger, missedBytes int64) (hangUp func(), _ error) {
	profile, err := a.startProfile(ctx, a.label)
	if err != nil {
		return func() {}, err
	}
	before, err := readUsage(a.processes)
	if err != nil {
		return func() {}, err
	}
	started := time.Now()
	if hangUp, err = a.listen(ctx, a.streams, len(a.streams)); err != nil {
		return hangUp, err
	}
	a.figures["open"] = time.Since(started).Seconds()
	if err := a.awaitTenants(ctx, len(a.streams), missed); err != nil {
		return hangUp, err
	}
	after, err := readUsage(a.processes)
	if err != nil {
		return hangUp, err
	}
	a.figures["complete"] = missed.read().lastArrival.Sub(started).Seconds()
	a.figures["cpu"], a.figures["logs"] = (after.cpu - before.cpu).Seconds(), float64(after.readBytes-before.readBytes)/float64(missedBytes)
	return hangUp, profile.save()
}
