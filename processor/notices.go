package processor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/registrar"
)

const (
	lookForNoticesEvery = 5 * time.Second
	// A write that fails holds up statuses and restarts the challenges, so each try after one waits twice as long.
	shortestNoticesRest, longestNoticesRest = 10 * time.Second, 15 * time.Minute
)

// notices follows the optional notices topic beside the registrar: it says whether that may write there, and runs
// the topic's worker once a subscription wants it. Nothing that is wrong with the topic stops the processor.
type notices struct {
	p    *Processor
	host *worker

	writable atomic.Bool
	// looked is closed after the first look at the topic, and changed is signalled after each that finds it usable again.
	looked, changed chan struct{}

	mu sync.Mutex
	// refused is why the last write failed. None is tried before retryAt.
	refused string
	retryAt time.Time
	rest    time.Duration
	// toldNoWrite is the last reason in the log.
	toldNoWrite string

	// The rest belongs to watch. feed is nil once a subscription to notices has been seen.
	feed       *table.Feed
	worker     *worker
	toldNoRead string
}

func newNotices(host *worker) *notices {
	return &notices{p: host.p, host: host, looked: make(chan struct{}), changed: make(chan struct{}, 1)}
}

func (n *notices) watch(ctx context.Context) error {
	n.p.store.Table.Read(func(v table.View) {
		for route := range v.Routes() {
			if route.Notices() {
				return
			}
		}
		n.feed = v.NewFeed()
	})
	n.look(ctx)
	close(n.looked)
	ticker := time.NewTicker(lookForNoticesEvery)
	defer ticker.Stop()
	for {
		var routesChanged <-chan struct{}
		if n.feed != nil {
			if routesChanged = n.p.store.Table.RoutesChanged(); n.firstSubscribed() {
				n.look(ctx)
			}
		}
		select {
		case <-routesChanged:
		case <-ticker.C:
			n.look(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

func (n *notices) firstSubscribed() bool {
	n.p.store.Table.Read(func(v table.View) {
		for change := range v.Changes(n.feed) {
			if change.After != nil && change.After.Notices() {
				n.feed = nil
				return
			}
		}
	})
	return n.feed == nil
}

// look leaves it to others to report a Kafka that does not answer.
func (n *notices) look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookForNoticesEvery)
	defer cancel()
	found, err := topics.FindNotices(ctx, n.p.client, n.p.names)
	if err != nil {
		return
	}
	n.mu.Lock()
	if time.Now().Before(n.retryAt) {
		found.NoWrite = cmp.Or(found.NoWrite, n.refused)
	}
	n.setWritable(found.NoWrite)
	n.mu.Unlock()
	if n.feed == nil {
		n.serve(ctx, found)
	}
}

// setWritable takes the reason why it is not. The caller holds the lock.
func (n *notices) setWritable(off string) {
	if off != "" && off != n.toldNoWrite {
		n.p.log.Warn("a feature is off", "feature", "notices", "reason", off)
	} else if off == "" && n.toldNoWrite != "" {
		n.p.log.Info("a feature is on again", "feature", "notices")
	}
	n.toldNoWrite = off
	if was := n.writable.Swap(off == ""); !was && off == "" {
		notify(n.changed)
	}
}

// wrote takes the result of a write.
func (n *notices) wrote(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil {
		n.rest = 0
		return
	}
	n.rest = min(max(2*n.rest, shortestNoticesRest), longestNoticesRest)
	n.refused, n.retryAt = err.Error(), time.Now().Add(n.rest)
	n.setWritable(n.refused)
}

// serve starts or ends the topic's worker.
func (n *notices) serve(ctx context.Context, found topics.Rights) {
	p, off := n.p, found.NoRead
	if w := n.worker; w != nil {
		fault := w.topic.unreadable.Load()
		if fault == nil && off == "" && !w.topic.served.ID.Differs(checkpoint.IDOf(found.ID)) {
			return
		}
		p.group.release(map[string][]int32{w.topic.Name: {0}}, drainFor)
		if n.worker = nil; fault != nil {
			off = cmp.Or(off, (*fault).Error())
		}
	}
	if off == "" {
		topic := logio.Topic{Name: p.names.Notices, ID: found.ID}
		served, err := p.store.ClaimNotices(ctx, topic)
		if err != nil {
			return
		}
		t := &eventsTopic{Topic: topic, served: served, notices: true, decoder: event.Decoder{MaxBytes: p.cfg.MaxEventBytes, Wrap: p.cfg.WrapEvents}}
		t.partitions.Store(1)
		if n.worker = p.group.startNotices(n.host, t); n.worker != nil {
			p.log.Info("delivering notices", "topic", t.Name)
		}
	} else if off != n.toldNoRead {
		p.log.Warn("a feature is off", "feature", "delivering notices", "reason", off)
	}
	n.toldNoRead = off
}

// readingFailed returns an error in reading the worker's topic if that must stop the processor. If the topic
// is that of notices, it ends only the worker.
func (w *worker) readingFailed(err error) error {
	if err == nil || !w.topic.notices {
		return err
	}
	if w.serving.Err() == nil {
		w.topic.unreadable.CompareAndSwap(nil, &err)
		w.kill()
	}
	return nil
}

// setNotices tells the registrar whether it may write notices.
func (t *term) setNotices(ctx context.Context) {
	select {
	case <-t.notices.looked:
	case <-ctx.Done():
	}
	on := t.notices.writable.Load()
	if on && t.registrar.NeedsRecall() {
		t.recallNotices(ctx)
	}
	t.registrar.SetNotices(on)
}

// recallNotices shows the registrar the notices that the first release has made it forget. If they cannot be
// read, one may be written again.
func (t *term) recallNotices(ctx context.Context) {
	p := t.p
	p.registering.try("reading topic " + p.names.Notices)
	reading, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
	defer cancel()
	end, err := logio.Offset(reading, p.client, p.names.Notices, 0, logio.CommittedEnd)
	if err == nil {
		err = logio.NewScanner(p.store.Client(), p.names.Notices, 0, p.log).Scan(reading, 0, end, func(r *event.Record) error {
			t.registrar.Recall(r.Value)
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		p.log.Warn("could not read the earlier notices, so some may be repeated", "topic", p.names.Notices, "error", err)
	}
}

// writeNotices comes first in the transaction, so that a failure is known to be the notices topic's.
// The next term then writes the statuses without notices.
func (t *term) writeNotices(ctx context.Context, notices []registrar.Notice) error {
	if len(notices) == 0 {
		return nil
	}
	topic := t.p.names.Notices
	t.p.registering.try("writing to topic " + topic)
	records := make([]*kgo.Record, len(notices))
	for i, notice := range notices {
		value, err := json.Marshal(notice)
		if err != nil {
			return fmt.Errorf("encoding a notice of subscription %q: %w", notice.Subject, err)
		}
		records[i] = &kgo.Record{
			Topic: topic, Key: []byte(notice.Subject), Value: value,
			Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}},
		}
	}
	giveUp := time.AfterFunc(kafkaconn.AskTimeout, t.producer.Close)
	err := t.producer.ProduceSync(ctx, records...).FirstErr()
	if !giveUp.Stop() {
		err = context.DeadlineExceeded
	}
	if ctx.Err() != nil || fenced(err) {
		return cmp.Or(err, ctx.Err())
	}
	err = kafkaconn.Explain(err, "writing to topic "+topic)
	if t.notices.wrote(err); err != nil {
		// Only the words, as a cause that is permanent would stop the processor.
		return errors.New(err.Error())
	}
	return nil
}
