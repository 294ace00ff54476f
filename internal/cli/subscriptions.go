package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

func newSubscriptionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "subscriptions",
		Short: "Create, inspect and change subscriptions",
		Example: `  eep-stream subscriptions apply orders.yaml
  eep-stream subscriptions show orders`,
	}
	cmd.AddCommand(
		newSubscriptionsApplyCommand(), newSubscriptionsListCommand(), newSubscriptionsShowCommand(),
		newSubscriptionsPauseCommand(), newSubscriptionsResumeCommand(), newSubscriptionsSeekCommand(),
		newSubscriptionsTestCommand(), newSubscriptionsLogCommand(), newSubscriptionsDeleteCommand(),
		newSubscriptionsResealCommand(), newSubscriptionsRedeliverCommand(), newSubscriptionsTopCommand(),
		newSubscriptionsExportCommand(),
	)
	return cmd
}

// timeWords is empty for the zero time.
func timeWords(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// parseMoment reads an RFC 3339 time, or a duration that stands for so long before now.
func parseMoment(text string, now time.Time) (time.Time, bool) {
	span := strings.TrimSuffix(text, " ago")
	if ago, err := time.ParseDuration(span); err == nil && ago > 0 {
		return now.Add(-ago), true
	}
	if digits, inDays := strings.CutSuffix(span, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 16)
		return now.UTC().AddDate(0, 0, -int(days)), err == nil && days > 0
	}
	return manage.ParseTime(text)
}

const momentForms = "a time with its zone such as 2026-01-31T12:00:00Z, or how long ago such as 90m or 2d"

func addWebhookIDFlag(cmd *cobra.Command, chosen *string) {
	*chosen = state.WebhookIDEvent
	addChoiceFlag(cmd, chosen, "webhook-id", "the webhook_id of new subscriptions that do not say", state.WebhookIDEvent, state.WebhookIDUnique)
}
