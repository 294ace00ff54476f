package ondemand

import (
	"context"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

const (
	sweepInterval = time.Hour
	// Letters are stamped by several processors, so the first in the topic need not be the oldest.
	clockAllowance = time.Hour
)

// resolve notes that the events were delivered. The job's next report stores that.
func (j *job) resolve(events []whole) {
	if j.resolution.ID == "" {
		// It is not the request's id, since a successor must not overwrite it.
		j.resolution = request.NewResolution()
	}
	for _, w := range events {
		if w.settled {
			continue
		}
		at := time.Now()
		if w.lettered.After(at) {
			at = w.lettered
		}
		j.resolution.Add(w.delivery, at)
	}
}

func (j *job) saveResolution(ctx context.Context) error {
	if j.savedBytes == len(j.resolution.Deliveries) {
		return nil
	}
	err := j.Store.PutResolution(ctx, j.resolution)
	if err == nil {
		j.savedBytes = len(j.resolution.Deliveries)
	}
	return err
}

// sweepResolutions removes those whose letters retention has removed, as compaction would keep them for ever.
func (r Runner) sweepResolutions(ctx context.Context, now time.Time) {
	if len(r.Store.ResolutionsBefore(now.Add(-clockAllowance))) == 0 {
		return
	}
	oldest, err := r.oldestLetter(ctx, now)
	if err == nil {
		err = r.Store.DropResolutions(ctx, r.Store.ResolutionsBefore(oldest.Add(-clockAllowance)))
	}
	if err != nil && ctx.Err() == nil {
		r.Store.Logger.Warn("could not forget the resolved dead letters that have expired; trying again later", "error", err)
	}
}

// oldestLetter returns now if there is none.
func (r Runner) oldestLetter(ctx context.Context, now time.Time) (time.Time, error) {
	cl, topic := r.Store.Client(), r.Store.Names.DeadLetters
	described, err := logio.Describe(ctx, cl, logio.Topic{Name: topic})
	if err != nil {
		return now, err
	}
	firsts, err := logio.List(ctx, cl, topic, logio.Partitions(len(described.Partitions)), logio.FirstAt(0))
	oldest := now.UnixMilli()
	for _, first := range firsts {
		if first.Offset >= 0 {
			oldest = min(oldest, first.UnixMilli)
		}
	}
	return time.UnixMilli(oldest), err
}
