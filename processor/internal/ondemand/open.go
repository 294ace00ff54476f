package ondemand

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deadletter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

var (
	errLetterGone = errors.New("it is no longer in the dead-letters topic")
	errEventGone  = errors.New("it is no longer in the log")
)

// openLetter returns the original record in a dead letter and its event, or why it must not be sent.
func (r *redriver) openLetter(record *event.Record, _ request.Place) (*event.Record, whole, error) {
	letter, err := deadletter.Parse(record)
	switch {
	case err != nil:
		return nil, whole{}, err
	case letter.Subscription != r.request.Subscription:
		return nil, whole{}, errors.New("it is not this subscription's dead letter")
	case letter.Truncated:
		return nil, whole{}, errors.New("it was cut to fit the dead-letters topic: seek to deliver the original")
	}
	w, err := r.eventOf(&letter.Record)
	w.lettered, w.settled = record.Time, r.Store.IsResolved(w.delivery, record.Time)
	return &letter.Record, w, err
}

// openEvent is openLetter for a record of the log.
func (r *redriver) openEvent(record *event.Record, asked request.Place) (*event.Record, whole, error) {
	if record.Time.UnixMilli() != asked.UnixMilli {
		return nil, whole{}, errEventGone
	}
	w, err := r.eventOf(record)
	w.settled = asked.NoLetter
	return record, w, err
}

func (r *redriver) eventOf(record *event.Record) (whole, error) {
	r.decoder.TopicInID = r.Store.Checkpoints.WasAdded(record.Topic)
	envelope, err := r.decoder.Envelope(record)
	if err == nil {
		_, err = r.matcher.Match(envelope)
	}
	if err != nil {
		return whole{}, fmt.Errorf("it is not an event: %w", err)
	}
	return whole{
		offset: record.Offset, id: bytes.Clone(r.matcher.EventID()), envelope: bytes.Clone(envelope), headers: outbound.TraceHeaders(record.Headers),
		delivery: request.DeliveryOf(r.request.Subscription, record.Topic, record.Partition, record.Offset, record.Time),
	}, nil
}

// requireFeed keeps a redelivery to the topics that the subscription's events come from, whatever its request names.
func (r *redriver) requireFeed(ctx context.Context, topic string) error {
	route, err := r.route(ctx)
	if err != nil {
		return err
	}
	served := slices.ContainsFunc(r.Store.Checkpoints.Served(), func(t checkpoint.ServedTopic) bool { return t.Name == topic })
	if route.Notices() && topic == r.Store.Names.Notices || !route.Notices() && (served || topic == r.Store.Names.Events) {
		return nil
	}
	return plainError("the events are in a topic that the subscription does not receive from")
}
