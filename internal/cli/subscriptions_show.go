package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

func newSubscriptionsShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Say how a subscription is doing, and why it gets nothing",
		Example: `  eep-stream subscriptions show orders
  eep-stream listen --secret "$(eep-stream subscriptions show orders --print-secret)"`,
		Args: positional("ID"),
	}
	flags := addManageFlags(cmd)
	secretOnly := cmd.Flags().Bool("print-secret", false, "print the delivery secret and nothing else")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			if *secretOnly {
				return op.printSecret(ctx, args[0])
			}
			return op.show(ctx, args[0])
		})
	}
	return cmd
}

func (op operator) show(ctx context.Context, id string) error {
	reading := startProgress(op.cmd, "reading the checkpoints", 0)
	d, err := op.Diagnose(ctx, id)
	reading.stop()
	if err != nil {
		return err
	}
	if d.LastAttemptErr != nil {
		op.cmd.PrintErrln("the last attempt is left out:", printable(d.LastAttemptErr.Error()))
	}
	if op.asJSON {
		return printJSON(op.cmd.OutOrStdout(), d)
	}
	return printDiagnosis(op.cmd.OutOrStdout(), d)
}

func (op operator) printSecret(ctx context.Context, id string) error {
	secret, err := op.Secret(ctx, id)
	if err != nil {
		return err
	}
	if secret == "" {
		return fmt.Errorf("subscription %s has no secret: `eep-stream subscriptions apply` makes one", id)
	}
	if op.asJSON {
		return printJSON(op.cmd.OutOrStdout(), map[string]string{"delivery_secret": secret})
	}
	_, err = fmt.Fprintln(op.cmd.OutOrStdout(), printable(secret))
	return err
}

func printDiagnosis(out io.Writer, d manage.Diagnosis) error {
	facts := newTextTable(out)
	fact := func(name, value string) {
		if value != "" {
			facts.row(name+":", value)
		}
	}
	fact("Subscription", d.ID)
	fact("Status", manage.StatusWords(d.Status, d.Answered))
	if d.Subscription != nil {
		describeSubscription(d.Subscription, fact)
	}
	fact("Headers", strings.Join(d.HeaderNames, ", "))
	fact("Secrets", d.StoredWords())
	fact("Created", timeWords(d.CreatedAt))
	fact("Updated", fmt.Sprintf("%s (revision %d)", timeWords(d.UpdatedAt), d.Revision))
	fact("Expires", timeWords(d.ExpiresAt))
	fact("Failing since", timeWords(d.FailingSince))
	fact("Last error", d.LastError)
	if d.FailureCount > 0 {
		fact("Failed deliveries", strconv.Itoa(d.FailureCount)+" in a row")
	}
	if a := d.LastAttempt; a != nil {
		fact("Last attempt", fmt.Sprintf("%s, %s (%s)", timeWords(a.Timestamp), a.Outcome, a.Result()))
	}
	fact("Next attempt", timeWords(d.NextAttemptAt))
	for _, gap := range d.Gaps {
		fact("Lost to retention", fmt.Sprintf("%s partition %d, offsets %s", gap.Topic, gap.Partition, offsetRange(gap.FirstOffset, gap.LastOffset)))
	}
	if d.Reading != nil {
		fact("Reads from", d.ReadsFrom)
	}
	for _, w := range d.Warnings {
		fact("Warning", w.Pointer+": "+w.Detail)
	}
	if err := facts.flush(); err != nil {
		return err
	}
	if d.Lag != nil {
		if err := printLag(out, d.Lag); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(out, "\n%s\n", printable(d.Explanation))
	return err
}

func printLag(out io.Writer, lag *manage.Lag) error {
	fmt.Fprintln(out)
	lags := newTextTable(out, "PARTITION", "POSITION", "END", "LAG", "TOPIC")
	for _, l := range lag.Partitions {
		position, behind := "not started", ""
		if l.Position != nil {
			position, behind = strconv.FormatInt(*l.Position, 10), strconv.FormatInt(*l.Records, 10)
		}
		lags.row(strconv.Itoa(int(l.Partition)), position, strconv.FormatInt(l.End, 10), behind, l.Topic)
	}
	return lags.flush()
}

func describeSubscription(s *state.Subscription, fact func(name, value string)) {
	fact("Owner", s.Owner)
	fact("URL", s.DeliveryURL)
	if fact("Feed", s.Feed); s.AllOwners {
		fact("Notices of", "all owners")
	}
	fact("Types", strings.Join(s.EventTypes, ", "))
	fact("Source", s.SourceDID)
	fact("Tier", s.Tier)
	if s.Scope != nil {
		fact("Scope", s.Scope.Describe())
	}
	if s.Filter != nil {
		fact("Filter", s.Filter.Describe())
	}
	fact("Fields", strings.Join(s.Fields, ", "))
	if fact("Template", string(s.Template)); s.Template == nil {
		fact("Format", s.DeliveryFormat)
	}
	if s.MaxBatchSize > 1 {
		fact("Batches", fmt.Sprintf("up to %d events or %d ms", s.MaxBatchSize, *s.MaxBatchWaitMS))
	}
	fact("When exhausted", s.OnExhausted)
	describeEndpoint(s, fact)
}

func describeEndpoint(s *state.Subscription, fact func(name, value string)) {
	fact("Webhook id", s.WebhookID)
	if s.TimeoutMS > 0 {
		fact("Timeout", (time.Duration(s.TimeoutMS) * time.Millisecond).String())
	}
	if s.MaxRequestsPerSecond > 0 {
		fact("Rate", fmt.Sprintf("at most %g requests a second", s.MaxRequestsPerSecond))
	}
	fact("Splits on", strings.Trim(fmt.Sprint(s.SplitOn), "[]"))
	if s.OAuth2 != nil {
		fact("OAuth2", fmt.Sprintf("client %s at %s", s.OAuth2.ClientID, s.OAuth2.TokenURL))
	}
	if s.TLS != nil && s.TLS.CA != "" {
		fact("TLS authority", "its own")
	}
	if s.TLS != nil && s.TLS.Cert != "" {
		fact("TLS client", "has a certificate")
	}
}
