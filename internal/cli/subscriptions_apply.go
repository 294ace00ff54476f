package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/state"
)

// More faults than this are counted and not shown.
const shownSubscriptionFaults = 20

func newSubscriptionsApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Create or update subscriptions from JSON or YAML files",
		Long: `Create or update the subscriptions in the files; "-" is standard input. Each needs its subscription_id.

All are checked before any is written. Where a file has no delivery_secret, paused, seek, scope or webhook_id, the
stored one is kept; a new webhook without a secret gets one, which is printed this once. A subscription that has
not changed is not written, unless it has a lease to renew, was rejected or is to be sealed.`,
		Example: `  eep-stream subscriptions apply orders.yaml
  eep-stream subscriptions apply --dry-run subscriptions/*.json`,
		Args: positional("FILE..."),
	}
	flags := addManageFlags(cmd).addWait(cmd, waitUsage)
	cmd.ValidArgsFunction = nil
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would change, and write nothing")
	var webhookID string
	addWebhookIDFlag(cmd, &webhookID)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		declared, err := readDeclarations(cmd, paths)
		if err != nil {
			return err
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			op.WithWebhookID(webhookID)
			return op.apply(ctx, declared, *dryRun)
		})
	}
	return cmd
}

// declarations is the subscriptions in a user's files.
type declarations struct {
	all []manage.Declaration
	// documents says, by id, where each is declared.
	documents map[string]userfile.Document
}

func readDeclarations(cmd *cobra.Command, paths []string) (declarations, error) {
	var documents []userfile.Document
	for _, path := range paths {
		inFile, err := userfile.Read(path, cmd.InOrStdin())
		if err != nil {
			return declarations{}, err
		}
		if len(inFile) == 0 {
			return declarations{}, &userfile.Error{File: userfile.Name(path), Cause: "the file holds no subscription"}
		}
		documents = append(documents, inFile...)
	}
	return declarationsIn(documents)
}

func declarationsIn(documents []userfile.Document) (declarations, error) {
	declared := declarations{documents: make(map[string]userfile.Document, len(documents))}
	var faults []error
	for _, document := range documents {
		d, err := manage.Declare(document.JSON)
		earlier, repeated := declared.documents[d.ID]
		switch {
		case err != nil:
			faults = append(faults, placeIn(document, err))
		case repeated:
			faults = append(faults, document.Errorf("/subscription_id", "%q is also at %s:%d: keep one", d.ID, earlier.File, earlier.Line))
		default:
			declared.all, declared.documents[d.ID] = append(declared.all, d), document
		}
	}
	if len(faults) == 0 {
		return declared, nil
	}
	if more := len(faults) - shownSubscriptionFaults; more > 0 {
		faults = append(faults[:shownSubscriptionFaults], fmt.Errorf("and %d more", more))
	}
	return declarations{}, fmt.Errorf("%w\nnothing was applied", errors.Join(faults...))
}

func (op operator) apply(ctx context.Context, declared declarations, dryRun bool) error {
	changes, err := op.PlanApply(ctx, declared.all)
	switch failed, isPlanError := errors.AsType[manage.PlanError](err); {
	case isPlanError:
		return placeIn(declared.documents[failed.ID], failed.Err)
	case err != nil:
		return err
	}
	op.printWarnings(declared, changes)
	if dryRun {
		return op.printPlan(changes)
	}
	return op.commit(ctx, changes, func(id string, p *state.Problem) error {
		return declared.documents[id].Errorf(p.Pointer, "subscription %s is rejected: %s", id, p.Detail)
	})
}

// printWarnings places each in its file. With --json they are in the reports.
func (op operator) printWarnings(declared declarations, changes []manage.Change) {
	if op.asJSON {
		return
	}
	count := 0
	for _, c := range changes {
		for _, w := range c.Warnings {
			if count++; count <= shownSubscriptionFaults {
				op.cmd.PrintErrln("warning:", printable(declared.documents[c.ID].Errorf(w.Pointer, "%s", w.Detail).Error()))
			}
		}
	}
	if more := count - shownSubscriptionFaults; more > 0 {
		op.cmd.PrintErrf("and %d more: --json has all warnings\n", more)
	}
}

func (op operator) printPlan(changes []manage.Change) error {
	reports := make([]changeReport, len(changes))
	for i, c := range changes {
		reports[i] = changeReport{ID: c.ID, Action: c.Action, Warnings: c.Warnings, statusWords: statusWords(c)}
	}
	op.cmd.PrintErrln("dry run: nothing is written")
	return op.printChanges(reports)
}
