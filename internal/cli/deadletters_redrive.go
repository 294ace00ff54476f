package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/internal/errand"
	"github.com/eep-stream/eep-stream/internal/registry"
)

const (
	// Each subscription being redriven costs the processor one batch of memory.
	redrivesAtOnce = 64
	shownFailures  = 20

	notRedrivable = "a bad record belongs to no subscription, so it cannot be redriven: mend it and publish it again"
)

// redriveReport is what became of one subscription's letters.
type redriveReport struct {
	SubscriptionID string          `json:"subscription_id"`
	Delivered      int             `json:"delivered"`
	Failed         []redriveFailed `json:"failed"`
	NotTried       []int64         `json:"not_tried"`
	// Stopped says why some were not tried.
	Stopped string `json:"stopped,omitempty"`
}

type redriveFailed struct {
	Offset int64  `json:"offset"`
	Result string `json:"result"`
}

func newDeadLettersRedriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Deliver dead letters again, each to its own subscription",
		Long: `Have a processor deliver dead letters again: each once, to its own subscription only, which must be active.

The letters stay in their topic, so a second redrive sends them again. Narrow it with the flags, which select
what they do for "list". A record that was no valid event has no subscription, and cannot be redriven.`,
		Example: `  eep-stream dead-letters redrive --subscription orders --since 2h
  eep-stream dead-letters redrive --offset 41,42`,
		Args: positional(),
	}
	flags, letters := addRegistryFlags(cmd).addWait(cmd, reportWaitUsage), addLetterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter, err := letters.parse()
		if err != nil {
			return err
		}
		if flags.wait <= 0 {
			return usageErrorf("--wait must be above 0")
		}
		return flags.withRegistry(cmd, func(ctx context.Context, r loadedRegistry) error { return r.redrive(ctx, filter) })
	}
	return cmd
}

func (r loadedRegistry) redrive(ctx context.Context, filter registry.LetterFilter) error {
	if filter.Subscription != "" {
		if err := r.requireActive(filter.Subscription); err != nil {
			return err
		}
	}
	owed, total, badRecords, err := r.gatherLetters(ctx, filter)
	switch {
	case err != nil:
		return err
	case total == 0 && badRecords > 0:
		return fmt.Errorf("found only %s: %s", counted(badRecords, "bad record"), notRedrivable)
	case badRecords > 0:
		r.cmd.PrintErrf("passing over %s: %s\n", counted(badRecords, "bad record"), notRedrivable)
	}
	desk, err := errand.OpenDesk(ctx, r.Client(), r.cluster.names.Checkpoints, r.log)
	if err != nil {
		return err
	}
	defer desk.Close()

	sending := startProgress(r.cmd, "redriving", total)
	reports := make([]redriveReport, len(owed))
	var group errgroup.Group
	group.SetLimit(redrivesAtOnce)
	for i, id := range slices.Sorted(maps.Keys(owed)) {
		group.Go(func() error {
			reports[i] = r.redriveOne(ctx, desk, id, owed[id], sending)
			return nil
		})
	}
	_ = group.Wait() // each report holds its own failure
	sending.stop()
	if err := r.printRedrives(reports); err != nil {
		return err
	}
	return redriveVerdict(reports, total)
}

// gatherLetters returns each subscription's letters. An event that was dead-lettered twice counts once.
func (r loadedRegistry) gatherLetters(ctx context.Context, filter registry.LetterFilter) (owed map[string][]errand.Place, total, badRecords int, err error) {
	type delivery struct {
		subscription, topic string
		partition           int32
		offset, unixMilli   int64 // the time tells apart the lives of a topic that was made again
	}
	owed, seen := make(map[string][]errand.Place), make(map[delivery]bool)
	created, earlier := make(creationTimes), 0
	reading := startProgress(r.cmd, "reading dead letters", 0)
	err = registry.EachLetter(ctx, r.Client(), r.cluster.names.DeadLetters, filter, r.log, func(l registry.Letter) error {
		reading.add(1)
		d := delivery{l.Subscription, l.Record.Topic, l.Record.Partition, l.Record.Offset, l.Record.Time.UnixMilli()}
		since, err := created.of(ctx, r, l.Subscription)
		switch {
		case err != nil:
			return err
		case l.Subscription == "":
			badRecords++
		case l.Time.Before(since) && len(filter.Offsets) == 0:
			earlier++
		case !seen[d]:
			seen[d] = true
			owed[l.Subscription] = append(owed[l.Subscription], errand.Place{Partition: l.Partition, Offset: l.Offset})
		}
		return nil
	})
	reading.stop()
	if earlier > 0 {
		r.cmd.PrintErrf("passing over %s older than the present subscription of that id, which may be somebody else's: --offset sends them anyway\n",
			counted(earlier, "dead letter"))
	}
	return owed, len(seen), badRecords, err
}

// creationTimes remembers when subscriptions were created. The time of one that does not exist is zero.
type creationTimes map[string]time.Time

func (c creationTimes) of(ctx context.Context, r loadedRegistry, id string) (time.Time, error) {
	var err error
	if _, known := c[id]; !known {
		if s, exists := r.Get(id); exists {
			c[id], err = r.CreatedAt(ctx, s)
		}
	}
	return c[id], err
}

// redriveOne asks for one errand at a time, so that an interrupted command leaves no work behind.
func (r loadedRegistry) redriveOne(ctx context.Context, desk *errand.Desk, id string, letters []errand.Place, sending *progress) redriveReport {
	report := redriveReport{SubscriptionID: id, Failed: []redriveFailed{}, NotTried: []int64{}}
	var err error
	if _, exists := r.Get(id); !exists {
		err = errors.New("the subscription no longer exists")
	} else {
		err = r.requireActive(id)
	}
	for err == nil && len(letters) > 0 {
		var done errand.Errand
		asked := letters[:min(len(letters), errand.MaxLetters)]
		done, err = desk.Run(ctx, errand.NewRedrive(id, asked), r.wait, sending.add)
		for i, result := range done.Results {
			if result.Delivered {
				report.Delivered++
			} else {
				report.Failed = append(report.Failed, redriveFailed{Offset: asked[i].Offset, Result: result.Summary})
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

func (r loadedRegistry) printRedrives(reports []redriveReport) error {
	if r.asJSON {
		return printJSON(r.cmd.OutOrStdout(), reports)
	}
	if len(reports) == 0 {
		r.cmd.PrintErrln("no dead letters")
		return nil
	}
	table := newTextTable(r.cmd.OutOrStdout(), "SUBSCRIPTION", "DELIVERED", "FAILED", "NOT TRIED")
	for _, report := range reports {
		table.row(report.SubscriptionID, strconv.Itoa(report.Delivered), strconv.Itoa(len(report.Failed)), strconv.Itoa(len(report.NotTried)))
	}
	return table.flush()
}

func redriveVerdict(reports []redriveReport, total int) error {
	var stops, failures []error
	delivered := 0
	for _, report := range reports {
		delivered += report.Delivered
		for _, failed := range report.Failed {
			failures = append(failures, fmt.Errorf("%s: offset %d: %s", report.SubscriptionID, failed.Offset, failed.Result))
		}
		if len(report.NotTried) > 0 {
			stops = append(stops, fmt.Errorf("%s: not tried from offset %d on: %s", report.SubscriptionID, report.NotTried[0], report.Stopped))
		}
	}
	if delivered == total {
		return nil
	}
	if more := len(failures) - shownFailures; more > 0 {
		failures = append(failures[:shownFailures], fmt.Errorf("and %d more, which --json lists", more))
	}
	return fmt.Errorf("%d of %s not delivered; --offset or --from-offset redrives just those\n%w",
		total-delivered, counted(total, "dead letter"), errors.Join(append(failures, stops...)...))
}
