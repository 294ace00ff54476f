package processor

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/stall"
)

const (
	lookEvery   = time.Second
	remindEvery = time.Minute
	// A log line names this many of a stall's subscriptions or partitions.
	loggedExamples = 8
	// The report of a processor that died is removed after this long, whatever the clocks.
	removeReportsAfter = time.Hour
)

// watchStalls brings what findStalls finds to the log, the metrics and, through the checkpoints topic, the commands.
func (p *Processor) watchStalls(ctx context.Context) error {
	// Kafka may be what is stalled, and must not hold up the log and the metrics.
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() { p.publishStalls(ctx) })

	told := stallLog{log: p.log, told: make(map[stall.Kind]toldStall)}
	for kafkaconn.Sleep(ctx, lookEvery) == nil {
		now := time.Now()
		stalls := p.findStalls(now)
		told.update(stalls, now)
		p.stalls.Store(&stalls)
		p.letterLog.flush(p.log, now)
	}
	return nil
}

func (p *Processor) currentStalls() []stall.Stall {
	if stalls := p.stalls.Load(); stalls != nil {
		return *stalls
	}
	return nil
}

// stallLog logs a stall when it begins, once a minute while it lasts, and when it ends.
type stallLog struct {
	log  *slog.Logger
	told map[stall.Kind]toldStall
}

type toldStall struct {
	at    time.Time
	ended bool
}

func (l *stallLog) update(stalls []stall.Stall, now time.Time) {
	for _, s := range stalls {
		// What subscribers cause comes and goes all the time.
		if told, known := l.told[s.Kind()]; !known || now.Sub(told.at) >= remindEvery || told.ended && s.Reason.Operators() {
			l.tell(s, now)
			l.told[s.Kind()] = toldStall{at: now}
		}
	}
	for kind, told := range l.told {
		switch {
		case slices.ContainsFunc(stalls, func(s stall.Stall) bool { return s.Kind() == kind }):
		case !told.ended:
			l.told[kind] = toldStall{at: told.at, ended: true}
			if kind.Reason.Operators() {
				l.log.Info("no longer stalled", "reason", kind.Reason, "topic", kind.Topic)
			}
		case now.Sub(told.at) >= remindEvery:
			delete(l.told, kind)
		}
	}
}

func (l *stallLog) tell(s stall.Stall, now time.Time) {
	level, message := slog.LevelWarn, "stalled: "
	if !s.Reason.Operators() {
		level, message = slog.LevelInfo, "waiting: "
	}
	attrs := []slog.Attr{slog.String("reason", string(s.Reason)), slog.Duration("for", now.Sub(s.Since).Round(time.Second))}
	if s.Topic != "" {
		attrs = append(attrs, slog.String("topic", s.Topic), slog.Any("partitions", s.Partitions[:min(len(s.Partitions), loggedExamples)]))
	}
	if ids := slices.Sorted(maps.Keys(s.Subscriptions)); len(ids) > 0 {
		attrs = append(attrs, slog.Any("subscriptions", ids[:min(len(ids), loggedExamples)]))
	}
	if s.Count() > 1 {
		attrs = append(attrs, slog.Int("count", s.Count()))
	}
	if s.Detail != "" {
		attrs = append(attrs, slog.String("detail", s.Detail))
	}
	l.log.LogAttrs(context.Background(), level, message+s.Reason.Cause(), append(attrs, slog.String("fix", s.Reason.Fix()))...)
}

// publishStalls keeps this processor's report up to date, and withdraws it at the end.
func (p *Processor) publishStalls(ctx context.Context) {
	report := stall.Report{Run: rand.Text()}
	report.Host, _ = os.Hostname() // it is only a hint
	put := func(ctx context.Context, r stall.Report, within time.Duration) bool {
		ctx, cancel := context.WithTimeout(ctx, within)
		defer cancel()
		return p.store.PutStallReport(ctx, r) == nil
	}
	// A write that was given up may still land.
	stored := true
	for kafkaconn.Sleep(ctx, lookEvery) == nil {
		now, stalls := time.Now(), slices.DeleteFunc(slices.Clone(p.currentStalls()), unpublished)
		if !stored || !slices.EqualFunc(stalls, report.Stalls, sameStall) || len(stalls) > 0 && now.Sub(report.At) >= stall.RenewEvery {
			report.At, report.Stalls = now, stalls
			stored = put(ctx, report, stall.RenewEvery)
		}
		for _, other := range p.store.StallReports() {
			if now.Sub(other.At) > removeReportsAfter {
				put(ctx, stall.Report{Run: other.Run}, stall.RenewEvery)
			}
		}
	}
	if !stored || len(report.Stalls) > 0 {
		put(context.WithoutCancel(ctx), stall.Report{Run: report.Run}, goodbyeFor/3)
	}
}

// unpublished holds for what a status says already, and while the topics may not be this deployment's.
func unpublished(s stall.Stall) bool {
	return s.Reason == stall.EndpointFailing || s.Reason == stall.Challenge || s.Reason == stall.Starting
}

// sameStall leaves it to the next renewal to update details and counts.
func sameStall(a, b stall.Stall) bool {
	sameIDs := a.More && b.More || maps.EqualFunc(a.Subscriptions, b.Subscriptions, func(_, _ string) bool { return true })
	return a.Kind() == b.Kind() && sameIDs
}
