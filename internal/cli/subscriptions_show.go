package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/state"
)

// sideLookTimeout bounds the looks that only add to the picture.
const sideLookTimeout = 3 * time.Second

// subscriptionPicture is all that `show` knows.
type subscriptionPicture struct {
	registry.View
	// Processors is nil if the group could not be described.
	Processors  *int                 `json:"processors,omitempty"`
	LastAttempt *deliverylog.Attempt `json:"last_attempt,omitempty"`
	Diagnosis   string               `json:"diagnosis"`
}

func newSubscriptionsShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Say how a subscription is doing, and why it gets nothing",
		Example: `  eep-stream subscriptions show orders
  eep-stream listen --secret "$(eep-stream subscriptions show orders --print-secret)"`,
		Args: positional("ID"),
	}
	flags := addRegistryFlags(cmd)
	secretOnly := cmd.Flags().Bool("print-secret", false, "print the delivery secret and nothing else")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.withRegistry(cmd, func(ctx context.Context, r loadedRegistry) error {
			s, err := r.find(args[0])
			if err != nil {
				return err
			}
			if *secretOnly {
				return r.printSecret(s)
			}
			picture, err := r.picture(ctx, s)
			if err != nil {
				return err
			}
			if r.asJSON {
				return printJSON(cmd.OutOrStdout(), picture)
			}
			return picture.print(cmd.OutOrStdout(), statusWords(s))
		})
	}
	return cmd
}

func (r loadedRegistry) printSecret(s registry.Stored) error {
	secret := s.Fields().Text(registry.FieldSecret)
	if secret == "" {
		return fmt.Errorf("subscription %s has no secret: `eep-stream subscriptions apply` makes one", s.ID)
	}
	if r.asJSON {
		return printJSON(r.cmd.OutOrStdout(), map[string]string{registry.FieldSecret: secret})
	}
	_, err := fmt.Fprintln(r.cmd.OutOrStdout(), printable(secret))
	return err
}

func (r loadedRegistry) picture(ctx context.Context, s registry.Stored) (subscriptionPicture, error) {
	reading := startProgress(r.cmd, "reading the checkpoints", 0)
	defer reading.stop()
	p, names := subscriptionPicture{View: s.View()}, r.cluster.names
	if _, err := logio.Describe(ctx, r.Client(), logio.Topic{Name: names.Checkpoints}); err != nil {
		return p, kafkaconn.Explain(err, "reading the positions")
	}
	checkpoints, err := checkpoint.Load(ctx, r.cluster.opts, names.Checkpoints, r.log)
	if err != nil {
		return p, err
	}
	p.Processors = new(0)
	if identity := checkpoints.Identity(); identity != nil {
		// The positions are offsets of the processors' topic, whatever --events-topic says here.
		names.Events, p.Processors = identity.EventsTopic, r.countProcessors(ctx, identity.Group)
	}
	positions, err := checkpoints.Positions(ctx, r.Client(), names, s.Status)
	if err != nil {
		return p, kafkaconn.Explain(err, "reading the positions")
	}
	p.Lag = registry.LagOf(positions)
	registry.AwaitLog(ctx)
	if log, err := r.OwnAttempts(ctx, s, 1, sideLookTimeout); err != nil {
		r.cmd.PrintErrln("the last attempt is left out:", printable(err.Error()))
	} else if len(log.Attempts) > 0 {
		p.LastAttempt = &log.Attempts[0]
	}
	p.Diagnosis = p.diagnose()
	return p, nil
}

func (r loadedRegistry) countProcessors(ctx context.Context, group string) *int {
	ctx, cancel := context.WithTimeout(ctx, sideLookTimeout)
	defer cancel()
	described, err := kadm.NewClient(r.Client()).DescribeGroups(ctx, group)
	if g, found := described[group]; err == nil && found && g.Err == nil {
		return new(len(g.Members))
	}
	return nil
}

func (p subscriptionPicture) print(out io.Writer, status string) error {
	facts := newTextTable(out)
	fact := func(name, value string) {
		if value != "" {
			facts.row(name+":", value)
		}
	}
	fact("Subscription", p.ID)
	fact("Status", status)
	if p.Subscription != nil {
		describeSubscription(p.Subscription, fact)
	}
	fact("Headers", strings.Join(p.HeaderNames, ", "))
	fact("Updated", fmt.Sprintf("%s (revision %d)", timeWords(p.UpdatedAt), p.Revision))
	fact("Expires", timeWords(p.ExpiresAt))
	fact("Failing since", timeWords(p.FailingSince))
	fact("Last error", p.LastError)
	if p.FailureCount > 0 {
		fact("Failed deliveries", strconv.Itoa(p.FailureCount)+" in a row")
	}
	if a := p.LastAttempt; a != nil {
		fact("Last attempt", fmt.Sprintf("%s, %s (%s)", timeWords(a.Timestamp), a.Outcome, attemptResult(*a)))
	}
	fact("Next attempt", timeWords(p.NextAttemptAt))
	for _, gap := range p.Gaps {
		fact("Lost to retention", fmt.Sprintf("%s partition %d, offsets %s", gap.Topic, gap.Partition, offsetRange(gap.FirstOffset, gap.LastOffset)))
	}
	if err := facts.flush(); err != nil {
		return err
	}

	fmt.Fprintln(out)
	lags := newTextTable(out, "PARTITION", "POSITION", "END", "LAG")
	for _, l := range p.Partitions {
		position, behind := "not started", ""
		if l.Position != nil {
			position, behind = strconv.FormatInt(*l.Position, 10), strconv.FormatInt(*l.Records, 10)
		}
		lags.row(strconv.Itoa(int(l.Partition)), position, strconv.FormatInt(l.End, 10), behind)
	}
	if err := lags.flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\n%s\n", printable(p.Diagnosis))
	return err
}

func describeSubscription(s *state.Subscription, fact func(name, value string)) {
	fact("Owner", s.Owner)
	fact("URL", s.DeliveryURL)
	fact("Types", strings.Join(s.EventTypes, ", "))
	fact("Source", s.SourceDID)
	fact("Tier", s.Tier)
	if s.Filter != nil {
		fact("Filter", s.Filter.Describe())
	}
	fact("Format", s.DeliveryFormat)
	if s.MaxBatchSize > 1 {
		fact("Batches", fmt.Sprintf("up to %d events or %d ms", s.MaxBatchSize, *s.MaxBatchWaitMS))
	}
	fact("When exhausted", s.OnExhausted)
}
