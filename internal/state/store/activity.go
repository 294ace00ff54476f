package store

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/activity"
)

const (
	activityPoll     = time.Second
	activityOffPause = 5 * time.Second
	// A reading that takes longer is stuck, and begins again.
	activityReadTimeout = time.Minute
	// A ranking is kept this long for each subscription in it, which holds ranking to about 1% of a core.
	rankingRest = 100 * time.Microsecond
	// What is reported as owed expires, and the hour moves on, also while nothing is written.
	rankingLasts = 15 * time.Second
)

// Activity is the last hour of the activity topic.
type Activity struct {
	// View and Ranking are nil if Off is set, which says why and what to do.
	View    *activity.View
	Ranking *activity.Ranking
	Off     string
	// Loading means that it is off only until the topic has been read.
	Loading bool
}

type activityState struct {
	follow sync.Once
	// settled is closed when current is first set.
	settled chan struct{}

	mu          sync.Mutex
	firstWanted time.Time
	current     Activity
}

func (a *activityState) set(current Activity) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == (Activity{}) {
		close(a.settled)
	}
	a.current = current
}

// Activity follows the topic from the first call on, and waits for it to be loaded until patience has passed since that.
// The table must keep values, and be loaded.
func (s *Store) Activity(ctx context.Context, patience time.Duration) Activity {
	a := &s.activity
	s.follow(&a.follow, s.readActivity)
	a.mu.Lock()
	a.firstWanted = cmp.Or(a.firstWanted, time.Now())
	ctx, cancel := context.WithDeadline(ctx, a.firstWanted.Add(patience))
	a.mu.Unlock()
	defer cancel()
	select {
	case <-a.settled:
	case <-ctx.Done():
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.current, Activity{Off: "topic " + s.Names.Activity + " is still being read: look again in a few seconds", Loading: true})
}

// readActivity returns only when ctx ends: the topic is optional, so no fault of it stops the process.
func (s *Store) readActivity(ctx context.Context) error {
	for {
		err := s.readActivityOnce(ctx)
		s.activity.set(Activity{Off: err.Error()})
		if err := kafkaconn.Sleep(ctx, activityOffPause); err != nil {
			return err
		}
	}
}

// readActivityOnce builds a view from nothing, and keeps it up to date until it fails.
func (s *Store) readActivityOnce(ctx context.Context) error {
	r := activityReader{store: s, view: new(activity.View)}
	err := r.begin(ctx)
	for err == nil {
		if err = r.read(ctx); err == nil {
			r.rank(time.Now())
			err = kafkaconn.Sleep(ctx, activityPoll)
		}
	}
	return err
}

type activityReader struct {
	store   *Store
	view    *activity.View
	scanner *logio.Scanner
	next    int64
	// toldUnreadable keeps a flood of foreign records out of the log.
	toldUnreadable bool

	ranking      *activity.Ranking
	rankedAt     time.Time
	viewChanged  bool
	tableChanged <-chan struct{}
}

func (r *activityReader) begin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
	defer cancel()
	s := r.store
	found, err := topics.FindActivity(ctx, s.client, s.Names)
	if err != nil {
		return r.explain(err)
	}
	off := found.NoRead
	if s.Validator != nil {
		off = cmp.Or(off, found.NoWrite) // a processor would show an hour without its own counts
	}
	if off != "" {
		return errors.New(off)
	}
	// The end comes first, so that no record can fall between the two.
	if r.next, err = logio.Offset(ctx, s.client, s.Names.Activity, 0, logio.CommittedEnd); err != nil {
		return r.explain(err)
	}
	first, err := logio.Offset(ctx, s.client, s.Names.Activity, 0, logio.FirstAt(activity.Start(time.Now(), 0).UnixMilli()))
	if first >= 0 {
		r.next = min(r.next, first)
	}
	r.scanner = logio.NewScanner(s.client, s.Names.Activity, 0, s.Logger)
	return r.explain(err)
}

func (r *activityReader) explain(err error) error {
	return kafkaconn.Explain(err, "reading topic "+r.store.Names.Activity)
}

func (r *activityReader) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, activityReadTimeout)
	defer cancel()
	s := r.store
	end, err := logio.Offset(ctx, s.client, s.Names.Activity, 0, logio.CommittedEnd)
	switch {
	case err != nil || end == r.next:
		return r.explain(err)
	case end < r.next:
		return r.explain(errors.New("it has lost records or was made again, and is read anew in a few seconds"))
	}
	err = r.scanner.Scan(ctx, r.next, end, func(record *event.Record) error {
		report, err := activity.Decode(record.Value)
		if err == nil {
			r.view.Apply(report, time.Now())
		} else if !r.toldUnreadable {
			r.toldUnreadable = true
			s.Logger.Warn("ignoring records of the activity topic", "topic", record.Topic, "first_offset", record.Offset, "cause", err)
		}
		return nil
	})
	r.next, r.viewChanged = end, true
	return r.explain(err)
}

// rank publishes a new ranking if one is due.
func (r *activityReader) rank(now time.Time) {
	if r.ranking != nil {
		age, changed := now.Sub(r.rankedAt), r.viewChanged
		select {
		case <-r.tableChanged:
			changed = true
		default:
		}
		if age < time.Duration(r.ranking.Len())*rankingRest || !changed && age < rankingLasts {
			return
		}
	}
	r.rankedAt, r.viewChanged, r.tableChanged = now, false, r.store.Table.Changed()
	var held []activity.Standing
	for _, h := range r.store.Table.Held() {
		s := activity.Standing{Subscription: activity.Subscription{ID: h.ID, Life: h.Life}}
		s.Values[activity.Delay] = now.Sub(h.Since).Milliseconds()
		held = append(held, s)
	}
	r.ranking = r.view.Rank(held, now)
	r.store.activity.set(Activity{View: r.view, Ranking: r.ranking})
}
