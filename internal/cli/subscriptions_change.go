package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

func newSubscriptionsPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause ID...",
		Short:   "Hold a subscription's deliveries, and keep its position",
		Example: "  eep-stream subscriptions pause orders",
		Args:    positional("ID..."),
	}
	flags := addManageFlags(cmd).addWait(cmd, waitUsage)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		return flags.patch(cmd, func(ctx context.Context, c manage.Caller) ([]manage.Change, error) { return c.PlanPause(ctx, ids) })
	}
	return cmd
}

func newSubscriptionsResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume ID...",
		Short:   "Go on from where a subscription was paused, or retry a failing one now",
		Example: "  eep-stream subscriptions resume orders",
		Args:    positional("ID..."),
	}
	flags := addManageFlags(cmd).addWait(cmd, waitUsage)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		return flags.patch(cmd, func(ctx context.Context, c manage.Caller) ([]manage.Change, error) { return c.PlanResume(ctx, ids) })
	}
	return cmd
}

func newSubscriptionsSeekCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "seek ID [TO]",
		Short: "Move a subscription's position: replay or skip",
		Long: `Move a subscription's position to "earliest", to "now", to an RFC 3339 time, or to a duration ago.

Going back delivers the events since then again. Going forward skips those that are still owed, for good.`,
		Example: `  eep-stream subscriptions seek orders 2h
  eep-stream subscriptions seek orders --to 2026-01-31T12:00:00Z
  eep-stream subscriptions seek orders now`,
		Args: positional("ID", "[TO]"),
	}
	flags := addManageFlags(cmd).addWait(cmd, waitUsage)
	to := cmd.Flags().String("to", "", "the `position`, in place of the argument TO")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 2) == (*to != "") {
			return usageErrorf("say once where to go: earliest, now, %s", momentForms)
		} else if len(args) == 2 {
			*to = args[1]
		}
		position, err := seekPosition(*to, time.Now())
		if err != nil {
			return err
		}
		return flags.patch(cmd, func(ctx context.Context, c manage.Caller) ([]manage.Change, error) {
			return c.PlanSeek(ctx, args[:1], position)
		})
	}
	return cmd
}

func seekPosition(text string, now time.Time) (string, error) {
	if text == state.Now || text == state.Earliest {
		return text, nil
	}
	moment, ok := parseMoment(text, now)
	if !ok {
		return "", usageErrorf("cannot seek to %q: use earliest, now, %s", text, momentForms)
	}
	return moment.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano), nil
}

// patch commits a plan that changes subscriptions which exist.
func (f *manageFlags) patch(cmd *cobra.Command, plan func(context.Context, manage.Caller) ([]manage.Change, error)) error {
	return f.withOperator(cmd, func(ctx context.Context, op operator) error {
		changes, err := plan(ctx, op.Caller)
		failed, isPlanError := errors.AsType[manage.PlanError](err)
		switch _, expired := errors.AsType[manage.ExpiredError](err); {
		case expired:
			return fmt.Errorf("%s: %w: renew it first with `eep-stream subscriptions apply`", failed.ID, failed.Err)
		case isPlanError:
			return fmt.Errorf("subscription %s is malformed, so fix it first with `eep-stream subscriptions apply`: %w", failed.ID, failed.Err)
		case err != nil:
			return err
		}
		return op.commit(ctx, changes, func(id string, p *state.Problem) error { return fmt.Errorf("subscription %s is rejected: %w", id, p) })
	})
}

func newSubscriptionsDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete ID...",
		Short:   "Delete subscriptions and their positions",
		Long:    "Delete subscriptions and their positions. If one of the ids is unknown, none is deleted.",
		Example: "  eep-stream subscriptions delete orders",
		Args:    positional("ID..."),
	}
	flags := addManageFlags(cmd)
	ignoreMissing := cmd.Flags().Bool("ignore-missing", false, "pass over an id that does not exist")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			changes, err := op.PlanDelete(ctx, ids, *ignoreMissing)
			if err != nil {
				return err
			}
			if err := op.Commit(ctx, changes, defaultWait); err != nil {
				return err
			}
			reports := make([]changeReport, len(changes))
			for i, c := range changes {
				reports[i] = changeReport{ID: c.ID, Action: c.Action}
			}
			return op.printChanges(reports)
		})
	}
	return cmd
}
