package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/state"
)

func newSubscriptionsPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause ID...",
		Short:   "Hold a subscription's deliveries, and keep its position",
		Example: "  eep-stream subscriptions pause orders",
		Args:    positional("ID..."),
	}
	flags := addRegistryFlags(cmd).addWait(cmd, waitUsage)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		return flags.patchEach(cmd, ids, "paused", registry.PausePatch(true), func(_ context.Context, _ loadedRegistry, s registry.Stored) bool {
			return !s.PauseRequested()
		})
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
	flags := addRegistryFlags(cmd).addWait(cmd, waitUsage)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		return flags.patchEach(cmd, ids, "resumed", registry.PausePatch(false), func(ctx context.Context, r loadedRegistry, s registry.Stored) bool {
			// A rejected one is judged anew, and an expired one must get its refusal.
			return r.Resumable(ctx, s) || s.Current().Status == state.Rejected || s.Current().Status == state.Expired
		})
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
	flags := addRegistryFlags(cmd).addWait(cmd, waitUsage)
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
		return flags.patchEach(cmd, args[:1], "moved to "+position, registry.SeekPatch(position), nil)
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

// needsPatch reports whether a patch would do anything. Nil stands for always.
type needsPatch func(context.Context, loadedRegistry, registry.Stored) bool

// patchEach patches those of the subscriptions that need it, or none if any cannot be patched.
func (f *registryFlags) patchEach(cmd *cobra.Command, ids []string, action string, patch registry.Fields, needs needsPatch) error {
	return f.withRegistry(cmd, func(ctx context.Context, r loadedRegistry) error {
		var changes []subscriptionChange
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			s, err := r.find(id)
			if err != nil {
				return err
			}
			if needs != nil && !needs(ctx, r, s) {
				changes = append(changes, subscriptionChange{id: id, action: actionUnchanged})
				continue
			}
			draft, err := s.Patch(patch, time.Now())
			if _, expired := errors.AsType[registry.ExpiredError](err); expired {
				return fmt.Errorf("%s: %w: renew it first with `eep-stream subscriptions apply`", id, err)
			} else if err != nil {
				return fmt.Errorf("subscription %s is malformed, so mend it first with `eep-stream subscriptions apply`: %w", id, err)
			}
			changes = append(changes, subscriptionChange{id: id, action: action, draft: &draft})
		}
		return r.commit(ctx, changes)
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
	flags := addRegistryFlags(cmd)
	ignoreMissing := cmd.Flags().Bool("ignore-missing", false, "pass over an id that does not exist")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		return flags.withRegistry(cmd, func(ctx context.Context, r loadedRegistry) error {
			var (
				existing []string
				reports  []changeReport
			)
			for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
				report := changeReport{ID: id, Action: actionUnchanged}
				if _, exists := r.Get(id); exists {
					existing, report.Action = append(existing, id), actionDeleted
				} else if !*ignoreMissing {
					_, err := r.find(id)
					return err
				}
				reports = append(reports, report)
			}
			if err := r.Delete(ctx, existing...); err != nil {
				return err
			}
			return r.printChanges(reports)
		})
	}
	return cmd
}
