package ondemand

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// A refusal may be about one event, so its batch is halved and the others are still tried. This many requests in a row
// that find the endpoint unavailable end the job.
const unavailableLimit = 3

const (
	// readingBytes is for a fetch, and the records that are decoded from it at a time.
	readingBytes = 3 << 19
	leastShare   = 2 << 20
)

// errShareFull ends a reading, so that the event which did not fit is not held while the others are sent.
var errShareFull = errors.New("the job's share of memory is full")

// costOf is the memory of a job whose events have those sizes, whole and as they are sent. Each exists twice: in its
// record and gathered, and shaped and in the request's body.
func costOf(wholeBytes int, sentBytes int64) int { return readingBytes + 2*(wholeBytes+int(sentBytes)) }

// sendAgain sends the letters or events that have no result yet.
func (j *job) sendAgain(ctx context.Context) error {
	r := &redriver{job: j, decoder: j.Store.Decoder, matcher: filter.NewMatcher(filter.NewIndex())}
	r.decoder.MaxBytes, r.grant.selecting = math.MaxInt, j.request.Kind == request.Redeliver
	for len(j.request.Results) < j.request.Size() {
		if err := r.readAll(ctx, j.request.Places()[len(j.request.Results):]); err != nil && !errors.Is(err, errShareFull) {
			return err
		}
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readAll reads each run of nearby places in one pass.
func (r *redriver) readAll(ctx context.Context, left []request.Place) error {
	for len(left) > 0 {
		run := 1
		for run < len(left) && follows(left[run], left[run-1]) {
			run++
		}
		if err := r.readRun(ctx, left[:run]); err != nil {
			return err
		}
		left = left[run:]
	}
	return nil
}

// follows reports whether reading on from before is cheaper than a fetch of next's own.
func follows(next, before request.Place) bool {
	const nearby = 1000
	return next.Topic == before.Topic && next.Partition == before.Partition && next.Offset > before.Offset && next.Offset-before.Offset <= nearby
}

// redriver gathers dead letters, or the events of a redelivery, into batches within the subscription's limits.
type redriver struct {
	*job
	decoder event.Decoder
	matcher *filter.Matcher
	grant   grantCheck

	// gathered is for the next request, and all from one partition.
	gathered   []whole
	topic      string
	partition  int32
	sentBytes  int64
	wholeBytes int
}

func (r *redriver) readRun(ctx context.Context, places []request.Place) error {
	topic, open, gone := r.Store.Names.DeadLetters, r.openLetter, errLetterGone
	if r.request.Kind == request.Redeliver {
		topic, open, gone = places[0].Topic, r.openEvent, errEventGone
		if err := r.requireFeed(ctx, topic); err != nil {
			return err
		}
	}
	// passTo accounts for the places below the offset, which the scan did not find.
	passTo := func(offset int64) error {
		for ; len(places) > 0 && places[0].Offset < offset; places = places[1:] {
			if err := r.skip(ctx, gone); err != nil {
				return err
			}
		}
		return nil
	}
	end := places[len(places)-1].Offset + 1
	scanner := logio.NewScanner(r.Store.Client(), topic, places[0].Partition, r.Store.Logger)
	err := scanner.Scan(ctx, places[0].Offset, end, func(record *event.Record) error {
		if err := passTo(record.Offset); err != nil || places[0].Offset != record.Offset {
			return err
		}
		original, e, err := open(record, places[0])
		places = places[1:]
		if err != nil {
			return r.skip(ctx, err)
		}
		return r.add(ctx, original.Topic, original.Partition, e)
	})
	if err != nil {
		return err
	}
	return passTo(end)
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

func (r *redriver) add(ctx context.Context, topic string, partition int32, w whole) error {
	route, err := r.route(ctx)
	if err != nil {
		return err
	}
	// One that cannot be shaped counts as nothing here, and deliver says why.
	e, _ := r.shaped(route, w)
	size := int64(len(e.Envelope))
	if needed := costOf(r.wholeBytes+len(w.envelope), r.sentBytes+size); !r.share.covers(needed) {
		if len(r.gathered) == 0 {
			return needsShare(needed)
		}
		return errShareFull
	}
	if n := len(r.gathered); n > 0 {
		continues := topic == r.topic && partition == r.partition && w.offset > r.gathered[n-1].offset
		if !continues || !route.Limits.Allows(n+1, r.sentBytes+size) {
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
	}
	r.topic, r.partition, r.gathered = topic, partition, append(r.gathered, w)
	r.sentBytes, r.wholeBytes = r.sentBytes+size, r.wholeBytes+len(w.envelope)
	return nil
}

func (r *redriver) flush(ctx context.Context) error {
	err := r.deliver(ctx, r.gathered)
	r.gathered, r.sentBytes, r.wholeBytes = nil, 0, 0
	return err
}

// cut returns the leading events that may go in one request. If there is none, it says why the first may not.
func (r *redriver) cut(route *table.Route, events []whole) (batch []outbound.Event, refusal error) {
	var size int64
	for _, w := range events[:min(len(events), route.Limits.Events)] {
		var e outbound.Event
		if refusal = r.grant.refusal(w.envelope); refusal == nil {
			e, refusal = r.shaped(route, w)
		}
		if size += int64(len(e.Envelope)); refusal != nil || !route.Limits.Allows(len(batch)+1, size) {
			break
		}
		// An update may have made the shape larger than it was counted.
		if !r.share.covers(costOf(r.wholeBytes, size)) {
			return batch, needsShare(costOf(len(w.envelope), size))
		}
		batch = append(batch, e)
	}
	return batch, refusal
}

// deliver gives each event its result. It goes by the subscription as it is at each request, since an update
// after the events were gathered may have changed the shape, lowered the batch size or narrowed the grant.
func (r *redriver) deliver(ctx context.Context, events []whole) error {
	for len(events) > 0 {
		route, err := r.route(ctx)
		if err != nil {
			return err
		}
		if err := r.grant.follow(r.Store.Table, route); err != nil {
			return err
		}
		batch, refusal := r.cut(route, events)
		n := len(batch)
		if n == 0 {
			if _, tooLarge := errors.AsType[needsShare](refusal); tooLarge {
				return refusal
			}
			r.notSent(refusal)
			events = events[1:]
			continue
		}
		result, err := r.send(ctx, route, outbound.Batch{
			Endpoint: &route.Endpoint, Topic: r.topic, Partition: r.partition, Epoch: route.Epoch, Events: batch,
		})
		unavailable := isUnavailable(result) && !slices.Contains(route.SplitOn, result.StatusCode)
		switch {
		case errors.Is(err, errUpdated):
			continue
		case err != nil:
		case n > 1 && !unavailable && result.StatusCode >= http.StatusBadRequest:
			r.unavailable = 0
			if err = r.deliver(ctx, events[:n/2]); err == nil {
				err = r.deliver(ctx, events[n/2:n])
			}
		default:
			r.record(result, n)
			if result.Delivered() {
				r.resolve(events[:n])
			}
			if err = r.judge(result, unavailable); err == nil {
				err = r.report(ctx)
			}
			if err == nil && len(r.request.Results) < r.request.Size() && r.share.wanted() {
				return needsShare(leastShare)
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
func (r *redriver) judge(result outbound.Result, unavailable bool) error {
	if !unavailable {
		r.unavailable = 0
	} else if r.unavailable++; r.unavailable == unavailableLimit {
		return plainf("the endpoint is unavailable (%s)", result.Summary())
	}
	return nil
}

// isUnavailable reports a result that says nothing about the events that were sent.
func isUnavailable(result outbound.Result) bool {
	switch result.StatusCode {
	case 0, http.StatusGone, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}
