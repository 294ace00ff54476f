package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/state"
)

// More faults than this are counted and not shown.
const shownSubscriptionFaults = 20

type applyOptions struct {
	dryRun, prune bool
	owner         string
}

// requireOwnerName refuses --owner "$UNSET", which would otherwise stand for all owners or none.
func requireOwnerName(cmd *cobra.Command, owner string) error {
	if cmd.Flags().Changed("owner") && strings.TrimSpace(owner) == "" {
		return usageErrorf("--owner is empty: give a name, or leave the flag out")
	}
	return nil
}

func newSubscriptionsApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply PATH...",
		Short: "Create or update subscriptions from JSON or YAML files, or folders of them",
		Long: `Create or update the subscriptions in the files and folders; "-" is standard input. Each needs its subscription_id.
${NAME} in a URL, a secret, a header, oauth2 or tls is filled in from the environment; $${ is the text ${.

All are checked before any is written. Where a file has no delivery_secret, paused, seek, scope or webhook_id, the
stored one is kept; a new webhook without a secret gets one, which is printed this once. A subscription that has
not changed is not written, unless it has a lease to renew, was rejected or is to be sealed.`,
		Example: `  eep-stream subscriptions apply orders.yaml
  eep-stream subscriptions apply subscriptions/ --prune --owner git --dry-run`,
		Args: positional("PATH..."),
	}
	flags := addManageFlags(cmd).addWait(cmd, waitUsage)
	cmd.ValidArgsFunction = nil
	var options applyOptions
	cmd.Flags().BoolVar(&options.dryRun, "dry-run", false, "show what would change, without secrets, and write nothing")
	cmd.Flags().StringVar(&options.owner, "owner", "", "give the subscriptions the owner `NAME`, and replace none of another owner")
	cmd.Flags().BoolVar(&options.prune, "prune", false, "delete that owner's subscriptions that are in none of the files")
	var webhookID string
	addWebhookIDFlag(cmd, &webhookID)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := requireOwnerName(cmd, options.owner); err != nil {
			return err
		}
		if options.prune && options.owner == "" {
			return usageErrorf("--prune needs --owner NAME, which says whose subscriptions these files are all of")
		}
		declared, err := readDeclarations(cmd, paths, options.owner)
		if err != nil {
			return err
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			op.WithWebhookID(webhookID)
			return op.apply(ctx, declared, options)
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

func readDeclarations(cmd *cobra.Command, paths []string, owner string) (declarations, error) {
	var files []string
	for _, path := range paths {
		found, err := userfile.Files(path)
		if err != nil {
			return declarations{}, err
		}
		files = append(files, found...)
	}
	var documents []userfile.Document
	for _, path := range files {
		inFile, err := readDocuments(cmd, path)
		if err != nil {
			return declarations{}, err
		}
		if len(inFile) == 0 {
			return declarations{}, &userfile.Error{File: userfile.Name(path), Cause: "the file holds no subscription"}
		}
		documents = append(documents, inFile...)
	}
	return declarationsIn(documents, owner)
}

func declarationsIn(documents []userfile.Document, owner string) (declarations, error) {
	declared := declarations{documents: make(map[string]userfile.Document, len(documents))}
	var faults []error
	for _, document := range documents {
		filled, unfilled := manage.FillVariables(document.JSON, os.LookupEnv)
		for _, problem := range unfilled {
			faults = append(faults, placeIn(document, problem))
		}
		if len(unfilled) > 0 {
			continue
		}
		d, err := manage.Declare(filled)
		if err == nil && owner != "" {
			d, err = d.OwnedBy(owner)
		}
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

func (op operator) apply(ctx context.Context, declared declarations, options applyOptions) error {
	changes, err := op.PlanApply(ctx, declared.all)
	switch failed, isPlanError := errors.AsType[manage.PlanError](err); {
	case isPlanError:
		return placeIn(declared.documents[failed.ID], failed.Err)
	case err != nil:
		return err
	}
	op.printWarnings(declared, changes)
	if options.dryRun {
		deletions, err := op.planPrune(ctx, declared, options)
		if err != nil {
			return err
		}
		return op.printPlan(append(changes, deletions...))
	}
	reports, err := op.carryOut(ctx, changes, func(id string, p *state.Problem) error {
		return declared.documents[id].Errorf(p.Pointer, "subscription %s is rejected: %s", id, p.Detail)
	})
	if err != nil {
		// What is to be deleted may be what a rejected one was to replace.
		if options.prune {
			err = fmt.Errorf("%w\nnothing was pruned", err)
		}
		return op.printOutcome(reports, err)
	}
	deletions, err := op.planPrune(ctx, declared, options)
	if err == nil {
		err = op.Commit(ctx, deletions, op.wait)
	}
	if err != nil {
		return op.printOutcome(reports, fmt.Errorf("pruning: %w\nit is safe to run the command again", err))
	}
	for _, c := range deletions {
		reports = append(reports, changeReport{ID: c.ID, Action: c.Action})
	}
	return op.printChanges(reports)
}

func (op operator) planPrune(ctx context.Context, declared declarations, options applyOptions) ([]manage.Change, error) {
	if !options.prune {
		return nil, nil
	}
	return op.PlanPrune(ctx, options.owner, declared.all)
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

// printPlan shows a status only where nothing would be written: only the processors can judge a new record.
func (op operator) printPlan(changes []manage.Change) error {
	op.cmd.PrintErrln("dry run: nothing is written, and only the processors can judge a target, a tier or a challenge")
	reports := make([]changeReport, len(changes))
	for i, c := range changes {
		reports[i] = changeReport{ID: c.ID, Action: c.Action, Warnings: c.Warnings, Diff: c.Diff()}
		if !c.Writes() {
			reports[i].statusWords = statusWords(c)
		}
	}
	if !op.asJSON {
		if _, err := io.WriteString(op.cmd.OutOrStdout(), diffWords(reports)); err != nil {
			return fmt.Errorf("writing the result: %w", err)
		}
	}
	return op.printChanges(reports)
}

func diffWords(reports []changeReport) string {
	var text strings.Builder
	line := func(sign, pointer string, value []byte) {
		if value != nil {
			fmt.Fprintln(&text, printable(fmt.Sprintf("%s %s: %s", sign, pointer, value)))
		}
	}
	for _, r := range reports {
		if len(r.Diff) == 0 {
			continue
		}
		fmt.Fprintf(&text, "@@ %s (%s)\n", r.ID, r.Action)
		for _, d := range r.Diff {
			line("-", d.Pointer, d.Old)
			line("+", d.Pointer, d.New)
		}
		text.WriteByte('\n')
	}
	return text.String()
}
