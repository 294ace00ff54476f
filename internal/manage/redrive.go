package manage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/internal/state/request"
)

// Each subscription being redriven costs the processor one batch of memory.
const redrivesAtOnce = 64

// RedrivePlan is the dead letters to send again.
type RedrivePlan struct {
	// Letters counts those to send. An event that was dead-lettered twice for a subscription counts once.
	Letters int
	// BadRecords counts the selected letters that belong to no subscription.
	BadRecords int
	// Earlier counts those left out because they are older than the present subscription of their id.
	Earlier int

	places map[string][]request.Place
}

// RedriveReport is what became of one subscription's letters.
type RedriveReport struct {
	SubscriptionID string           `json:"subscription_id"`
	Delivered      int              `json:"delivered"`
	Failed         []RedriveFailure `json:"failed"`
	NotTried       []int64          `json:"not_tried"`
	// Stopped says why some were not tried.
	Stopped string `json:"stopped,omitempty"`
}

// RedriveFailure is a letter that was not delivered.
type RedriveFailure struct {
	Offset int64  `json:"offset"`
	Result string `json:"result"`
}

// PlanRedrive finds the letters that the filter selects.
func (c Caller) PlanRedrive(ctx context.Context, filter LetterFilter, read Progress) (RedrivePlan, error) {
	if err := c.requireAdmin(); err != nil {
		return RedrivePlan{}, err
	}
	if err := c.store.SyncTable(ctx); err != nil {
		return RedrivePlan{}, err
	}
	if filter.Subscription != "" {
		if err := c.requireActive(filter.Subscription); err != nil {
			return RedrivePlan{}, err
		}
	}
	plan := RedrivePlan{places: make(map[string][]request.Place)}
	seen, created := make(map[request.Delivery]struct{}), make(creationTimes)
	err := c.EachLetter(ctx, filter, func(l Letter) error {
		read(1)
		d := l.delivery()
		_, repeated := seen[d]
		since, err := created.of(ctx, c, l.Subscription)
		switch {
		case err != nil:
			return err
		case l.Subscription == "":
			plan.BadRecords++
		case l.Time.Before(since) && len(filter.Offsets) == 0:
			plan.Earlier++
		case !repeated:
			seen[d] = struct{}{}
			plan.places[l.Subscription] = append(plan.places[l.Subscription], request.Place{Partition: l.Partition, Offset: l.Offset})
		}
		return nil
	})
	plan.Letters = len(seen)
	return plan, err
}

func (c Caller) requireActive(id string) error {
	s, err := c.get(id)
	if err != nil {
		return err
	}
	return cmp.Or(s.requireWebhook(), s.requireActive())
}

// creationTimes remembers when subscriptions were created. The time of one that does not exist is zero.
type creationTimes map[string]time.Time

func (times creationTimes) of(ctx context.Context, c Caller, id string) (time.Time, error) {
	var err error
	if _, known := times[id]; !known {
		if s, missing := c.get(id); missing == nil {
			times[id], err = c.createdAt(ctx, s)
		}
	}
	return times[id], err
}

// Redrive has the plan's letters sent, without retries. It gives up on a subscription when no processor has
// reported on it for the length of wait. The reports are in the order of the ids, and hold each one's failures.
func (c Caller) Redrive(ctx context.Context, plan RedrivePlan, wait time.Duration, sent Progress) ([]RedriveReport, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	if err := c.loadCheckpoints(ctx, "reading topic "+c.names.Checkpoints); err != nil {
		return nil, err
	}
	reports := make([]RedriveReport, len(plan.places))
	var group errgroup.Group
	group.SetLimit(redrivesAtOnce)
	for i, id := range slices.Sorted(maps.Keys(plan.places)) {
		group.Go(func() error {
			reports[i] = c.redriveOne(ctx, id, plan.places[id], wait, sent)
			return nil
		})
	}
	return reports, group.Wait()
}

// redriveOne has one request open at a time, so that an interrupted caller leaves no work behind.
func (c Caller) redriveOne(ctx context.Context, id string, letters []request.Place, wait time.Duration, sent Progress) RedriveReport {
	report := RedriveReport{SubscriptionID: id, Failed: []RedriveFailure{}, NotTried: []int64{}}
	err := c.requireActive(id)
	if isNotFound(err) {
		err = errors.New("the subscription no longer exists")
	}
	for err == nil && len(letters) > 0 {
		var done request.Request
		asked := letters[:min(len(letters), request.MaxLetters)]
		err = c.store.Do(ctx, func(ctx context.Context) (err error) {
			done, err = c.run(ctx, request.NewRedrive(id, asked), wait, sent)
			return err
		})
		for i, result := range done.Results {
			if result.Delivered {
				report.Delivered++
			} else {
				report.Failed = append(report.Failed, RedriveFailure{Offset: asked[i].Offset, Result: result.Summary})
			}
		}
		if letters = letters[len(done.Results):]; err == nil && (done.Stopped != "" || len(done.Results) < len(asked)) {
			err = errors.New(done.Stopped)
		}
	}
	for _, l := range letters {
		report.NotTried, report.Stopped = append(report.NotTried, l.Offset), err.Error()
	}
	if len(letters) > 0 && errors.Is(err, context.Canceled) {
		report.Stopped = "interrupted"
	}
	return report
}
