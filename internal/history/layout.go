package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// layout numbers the partitions of all topics in one run: each has a slot. It never changes.
type layout struct {
	topics []topic
	slots  []place
}

type topic struct {
	logio.Topic
	partitions int
	// added is nil for the topic that was served first.
	added *checkpoint.AddedTopic
}

type place struct {
	*topic
	partition int32
}

// position has an offset for each slot of a layout. It lies just before those records.
type position []int64

func newLayout(topics []topic) *layout {
	y := &layout{topics: topics}
	for i := range topics {
		for _, partition := range logio.Partitions(topics[i].partitions) {
			y.slots = append(y.slots, place{&topics[i], partition})
		}
	}
	return y
}

func (y *layout) equal(other *layout) bool {
	return slices.EqualFunc(y.topics, other.topics, func(a, b topic) bool { return a.Topic == b.Topic && a.partitions == b.partitions })
}

var errTooManyHeaders = &event.Error{Code: event.CodeTooLarge, Reason: "the record has too many headers"}

// envelope returns nil for a record that is no event. The result is valid until the decoder's next use.
func (t *topic) envelope(d *event.Decoder, r *event.Record) ([]byte, error) {
	if len(r.Headers) > fetched.MostHeaders {
		return nil, errTooManyHeaders
	}
	d.TopicInID = t.added != nil
	return d.Envelope(r)
}

// extent is what the log held at one moment. It is shared, and never changes.
type extent struct {
	*layout
	start, end position
}

// describe looks up the topics that are read.
func (f *feed) describe(ctx context.Context) (*layout, error) {
	topics, err := f.topics(ctx)
	if err != nil {
		return nil, err
	}
	for i := range topics {
		t := &topics[i]
		found, err := logio.Describe(ctx, f.store.Client(), t.Topic)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, kafkaconn.Final(fmt.Errorf("topic %s does not exist: check --topic-prefix and --events-topic, or run `eep-stream topics apply`", t.Name))
		} else if err != nil {
			return nil, err
		}
		t.ID, t.partitions = found.TopicID, len(found.Partitions)
	}
	return newLayout(topics), nil
}

// topics returns those that the group serves or, before its first start, those of the settings.
func (f *feed) topics(ctx context.Context) (topics []topic, err error) {
	s := f.store
	if f.notices {
		return []topic{{Topic: logio.Topic{Name: s.Names.Notices}}}, nil
	}
	if !s.Checkpoints.Loaded() {
		if _, err = logio.Describe(ctx, s.Client(), logio.Topic{Name: s.Names.Checkpoints}); err == nil {
			err = s.SyncCheckpoints(ctx)
		}
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, err
		}
	}
	for _, served := range s.Checkpoints.Served() {
		topics = append(topics, topic{Topic: logio.Topic{Name: served.Name}, added: served.Added})
	}
	if len(topics) > 0 {
		return topics, nil
	}
	for i, name := range s.Names.AllEvents {
		if topics = append(topics, topic{Topic: logio.Topic{Name: name}}); i > 0 {
			topics[i].added = new(checkpoint.AddedTopic)
		}
	}
	return topics, nil
}

type surveyed struct {
	extent
	err error
}

// survey returns the log as it was at some moment after the call.
func (f *feed) survey(ctx context.Context) (extent, error) {
	answer, err := f.surveys.Ask(ctx, struct{}{})
	if err != nil {
		return extent{}, fmt.Errorf("looking up the events: %w", err)
	}
	return answer.extent, answer.err
}

func (f *feed) takeSurvey(ctx context.Context, _ []struct{}) (s surveyed) {
	s.err = kafkaconn.Ask(ctx, f.store.Logger, "looking up the events", func(ctx context.Context) (err error) {
		if s.layout, err = f.describe(ctx); err != nil {
			return err
		}
		var starts, ends []logio.Found
		var both errgroup.Group
		both.Go(func() (err error) { starts, err = f.list(ctx, s.layout, logio.LogStart); return err })
		both.Go(func() (err error) { ends, err = f.list(ctx, s.layout, logio.CommittedEnd); return err })
		if err := both.Wait(); err != nil {
			return err
		}
		s.start, s.end = make(position, len(starts)), make(position, len(ends))
		for slot := range starts {
			s.start[slot], s.end[slot] = starts[slot].Offset, max(starts[slot].Offset, ends[slot].Offset)
		}
		return nil
	})
	return s
}

// list answers the query for each slot.
func (f *feed) list(ctx context.Context, y *layout, q logio.Query) ([]logio.Found, error) {
	all := make([]logio.Found, 0, len(y.slots))
	for _, t := range y.topics {
		partitions := logio.Partitions(t.partitions)
		found, err := logio.List(ctx, f.store.Client(), t.Name, partitions, q)
		if err != nil {
			return nil, err
		}
		for _, partition := range partitions {
			all = append(all, found[partition])
		}
	}
	return all, nil
}

// firstAt finds each slot's first record that is stamped at the time or later.
func (f *feed) firstAt(ctx context.Context, y *layout, unixMilli int64) (found []logio.Found, err error) {
	err = kafkaconn.Ask(ctx, f.store.Logger, "looking up a time among the events", func(ctx context.Context) (err error) {
		found, err = f.list(ctx, y, logio.FirstAt(unixMilli))
		return err
	})
	return found, err
}

// positionAt lies before each slot's first record that is stamped at the time or later.
func (f *feed) positionAt(ctx context.Context, x extent, unixMilli int64) (position, error) {
	found, err := f.firstAt(ctx, x.layout, unixMilli)
	if err != nil {
		return nil, err
	}
	at := slices.Clone(x.end)
	for slot, first := range found {
		if first.Offset >= 0 {
			at[slot] = min(max(first.Offset, x.start[slot]), x.end[slot])
		}
	}
	return at, nil
}

// oldest returns the time of the oldest record, which is zero if there is none.
func (f *feed) oldest(ctx context.Context, y *layout) (oldest time.Time, err error) {
	found, err := f.firstAt(ctx, y, 0)
	for _, first := range found {
		if at := time.UnixMilli(first.UnixMilli).UTC(); first.Offset >= 0 && (oldest.IsZero() || at.Before(oldest)) {
			oldest = at
		}
	}
	return oldest, err
}

// gone returns a GoneError, unless the time of the oldest record cannot be had.
func (f *feed) gone(ctx context.Context, y *layout, id string) error {
	oldest, err := f.oldest(ctx, y)
	if err != nil {
		return err
	}
	return GoneError{ID: id, Oldest: oldest}
}
