package ondemand

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/deadletter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

// A refusal may be about one event, so the others are still tried. This many requests in a row
// that find the endpoint unavailable end the job.
const unavailableLimit = 3

// redrive sends the letters that have no result yet, reading each run of nearby letters in one pass.
func (j *job) redrive(ctx context.Context) error {
	r := &redriver{job: j, decoder: j.Store.Decoder, matcher: filter.NewMatcher(filter.NewIndex())}
	r.decoder.MaxBytes = math.MaxInt
	for r.left = j.request.Letters[len(j.request.Results):]; len(r.left) > 0; {
		run := 1
		for run < len(r.left) && follows(r.left[run], r.left[run-1]) {
			run++
		}
		if err := r.readRun(ctx, r.left[:run]); err != nil {
			return err
		}
		r.left = r.left[run:]
	}
	return r.flush(ctx)
}

// follows reports whether reading on from before is cheaper than a fetch of next's own.
func follows(next, before request.Place) bool {
	const nearby = 1000
	return next.Partition == before.Partition && next.Offset > before.Offset && next.Offset-before.Offset <= nearby
}

// redriver gathers dead letters into batches within the subscription's limits.
type redriver struct {
	*job
	decoder event.Decoder
	matcher *filter.Matcher
	scope   scopeCheck
	left    []request.Place

	batch         outbound.Batch
	envelopeBytes int64
	unavailable   int
}

func (r *redriver) readRun(ctx context.Context, places []request.Place) error {
	// passTo accounts for the letters below the offset, which the scan did not find.
	passTo := func(offset int64) error {
		for ; len(places) > 0 && places[0].Offset < offset; places = places[1:] {
			if err := r.skip(ctx, errors.New("it is no longer in the dead-letters topic")); err != nil {
				return err
			}
		}
		return nil
	}
	end := places[len(places)-1].Offset + 1
	scanner := logio.NewScanner(r.Store.Client(), r.Store.Names.DeadLetters, places[0].Partition, r.Store.Logger)
	err := scanner.Scan(ctx, places[0].Offset, end, func(record *event.Record) error {
		if err := passTo(record.Offset); err != nil || places[0].Offset != record.Offset {
			return err
		}
		places = places[1:]
		letter, e, err := r.open(record)
		if err != nil {
			return r.skip(ctx, err)
		}
		return r.add(ctx, letter.Record.Topic, letter.Record.Partition, e)
	})
	if err != nil {
		return err
	}
	return passTo(end)
}

// open returns the event in a dead letter, or why it must not be sent.
func (r *redriver) open(record *event.Record) (deadletter.Stored, outbound.Event, error) {
	letter, err := deadletter.Parse(record)
	switch {
	case err != nil:
		return letter, outbound.Event{}, err
	case letter.Subscription != r.request.Subscription:
		return letter, outbound.Event{}, errors.New("it is not this subscription's dead letter")
	case letter.Truncated:
		return letter, outbound.Event{}, errors.New("it was cut to fit the dead-letters topic: seek to deliver the original")
	}
	r.decoder.TopicInID = r.Store.Checkpoints.WasAdded(letter.Record.Topic)
	envelope, err := r.decoder.Envelope(&letter.Record)
	if err == nil {
		_, err = r.matcher.Match(envelope)
	}
	if err != nil {
		return letter, outbound.Event{}, fmt.Errorf("it is not an event: %w", err)
	}
	return letter, outbound.Event{Offset: letter.Record.Offset, ID: bytes.Clone(r.matcher.EventID()), Envelope: bytes.Clone(envelope)}, nil
}

// skip sends the open batch first, because results go in the order of the letters.
func (r *redriver) skip(ctx context.Context, why error) error {
	if err := r.flush(ctx); err != nil {
		return err
	}
	r.notSent(why)
	return nil
}

func (r *redriver) notSent(why error) {
	r.request.Results = append(r.request.Results, request.Result{Summary: "not sent: " + why.Error()})
}

func (r *redriver) add(ctx context.Context, topic string, partition int32, e outbound.Event) error {
	route, err := r.route(ctx)
	if err != nil {
		return err
	}
	size := int64(len(e.Envelope))
	if n := len(r.batch.Events); n > 0 {
		continues := topic == r.batch.Topic && partition == r.batch.Partition && e.Offset > r.batch.Events[n-1].Offset
		if !continues || !route.Limits.Allows(n+1, r.envelopeBytes+size) {
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
	}
	r.batch.Topic, r.batch.Partition, r.batch.Events = topic, partition, append(r.batch.Events, e)
	r.envelopeBytes += size
	return nil
}

func (r *redriver) flush(ctx context.Context) error {
	events := r.batch.Events
	r.batch.Events, r.envelopeBytes = nil, 0
	return r.deliver(ctx, events)
}

// deliver gives each event its result. It goes by the subscription as it is at each request, since an update
// after the events were gathered may have lowered the batch size or narrowed the scope.
func (r *redriver) deliver(ctx context.Context, events []outbound.Event) error {
	for len(events) > 0 {
		route, err := r.route(ctx)
		if err != nil {
			return err
		}
		n, err := r.scope.leading(route, events[:min(len(events), route.Limits.Events)])
		if err != nil {
			return err
		}
		if n == 0 {
			r.notSent(errors.New("it is outside the subscription's scope"))
			events = events[1:]
			continue
		}
		result, err := r.send(ctx, route, outbound.Batch{
			Endpoint: &route.Endpoint, Topic: r.batch.Topic, Partition: r.batch.Partition, Epoch: route.Epoch, Events: events[:n],
		})
		switch refused := slices.Contains(route.SplitOn, result.StatusCode); {
		case errors.Is(err, errUpdated):
			continue
		case err != nil:
		case refused && n > 1:
			if err = r.deliver(ctx, events[:n/2]); err == nil {
				err = r.deliver(ctx, events[n/2:n])
			}
		default:
			r.record(result, n)
			if err = r.judge(result, refused); err == nil {
				err = r.report(ctx)
			}
		}
		if err != nil {
			return err
		}
		events = events[n:]
	}
	return nil
}

// judge returns an error once it is useless to go on.
func (r *redriver) judge(result outbound.Result, refused bool) error {
	if refused {
		r.unavailable = 0
		return nil
	}
	switch result.StatusCode {
	case 0, http.StatusGone, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		if r.unavailable++; r.unavailable == unavailableLimit {
			return fmt.Errorf("the endpoint is unavailable (%s)", result.Summary())
		}
	default:
		r.unavailable = 0
	}
	return nil
}
