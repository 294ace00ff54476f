package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/registry"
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

All are checked before any is written. Where a file has no delivery_secret, paused or seek, the stored one is kept;
a new subscription without a secret gets one, which is printed this once. A subscription that has not changed is not
written, unless it has a lease to renew or was rejected.`,
		Example: `  eep-stream subscriptions apply orders.yaml
  eep-stream subscriptions apply --dry-run subscriptions/*.json`,
		Args: positional("FILE..."),
	}
	flags := addRegistryFlags(cmd).addWait(cmd, waitUsage)
	cmd.ValidArgsFunction = nil
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would change, and write nothing")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		declared, err := readDeclarations(cmd, paths)
		if err != nil {
			return err
		}
		return flags.withRegistry(cmd, func(ctx context.Context, r loadedRegistry) error {
			changes := make([]subscriptionChange, len(declared))
			for i, d := range declared {
				if changes[i], err = d.plan(r.Get(d.id)); err != nil {
					return err
				}
			}
			if *dryRun {
				return r.printPlan(changes)
			}
			return r.commit(ctx, changes)
		})
	}
	return cmd
}

// declaration is one subscription in a user's file.
type declaration struct {
	document userfile.Document
	id       string
	fields   registry.Fields
}

func readDeclarations(cmd *cobra.Command, paths []string) ([]declaration, error) {
	var documents []userfile.Document
	for _, path := range paths {
		inFile, err := userfile.Read(path, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		if len(inFile) == 0 {
			return nil, &userfile.Error{File: userfile.Name(path), Cause: "the file holds no subscription"}
		}
		documents = append(documents, inFile...)
	}
	return declarationsIn(documents)
}

func declarationsIn(documents []userfile.Document) ([]declaration, error) {
	var (
		declared []declaration
		faults   []error
		first    = make(map[string]userfile.Document, len(documents))
	)
	for _, document := range documents {
		d, err := declarationIn(document)
		if earlier, repeated := first[d.id]; err == nil && repeated {
			err = document.Errorf("/"+registry.FieldID, "%q is also at %s:%d: keep one", d.id, earlier.File, earlier.Line)
		}
		if err != nil {
			faults = append(faults, err)
			continue
		}
		first[d.id], declared = document, append(declared, d)
	}
	if len(faults) == 0 {
		return declared, nil
	}
	if more := len(faults) - shownSubscriptionFaults; more > 0 {
		faults = append(faults[:shownSubscriptionFaults], fmt.Errorf("and %d more", more))
	}
	return nil, fmt.Errorf("%w\nnothing was applied", errors.Join(faults...))
}

func declarationIn(document userfile.Document) (declaration, error) {
	d := declaration{document: document}
	var err error
	if d.fields, err = registry.ParseFields(document.JSON); err != nil {
		return d, d.locate(err)
	}
	d.fields.SpellTimes()
	// This comes first so that a misspelt subscription_id is reported as that, not as a missing one.
	if err := d.fields.Check(); err != nil {
		return d, d.locate(err)
	}
	if d.id = d.fields.Text(registry.FieldID); d.id == "" {
		return d, document.Errorf("/"+registry.FieldID, "is required: give the subscription a name, such as \"orders\"")
	}
	if _, err := state.ParseSubscription(d.id, []byte(leastSubscription)); err != nil {
		return d, document.Errorf("/"+registry.FieldID, "must be 1 to 128 of A-Z a-z 0-9 . _ : -")
	}
	_, err = d.plan(registry.Stored{}, false)
	return d, err
}

// leastSubscription is valid under every valid id.
const leastSubscription = `{"event_types":["*"],"delivery_url":"https://example.com","delivery_secret":"0123456789abcdef"}`

func (d declaration) locate(err error) error {
	if problem, ok := errors.AsType[*state.Problem](err); ok {
		return d.document.Errorf(problem.Pointer, "%s", problem.Detail)
	}
	return err
}

// plan decides what to write, given what is stored.
func (d declaration) plan(stored registry.Stored, exists bool) (subscriptionChange, error) {
	c := subscriptionChange{id: d.id, action: "created", blame: func(p *state.Problem) error {
		return d.document.Errorf(p.Pointer, "subscription %s is rejected: %s", d.id, p.Detail)
	}}
	f := maps.Clone(d.fields)
	if exists {
		f.Keep(stored.Fields(), registry.FieldSecret, registry.FieldPaused, registry.FieldSeek)
	}
	if !f.Has(registry.FieldSecret) {
		c.madeSecret = state.NewSecret()
		f.SetText(registry.FieldSecret, c.madeSecret)
	}
	draft, err := f.Draft(d.id)
	if err != nil {
		return c, d.locate(err)
	}
	c.draft = &draft
	switch {
	case !exists:
	case !stored.Is(draft):
		c.action = "updated"
	case stored.Current().Status == state.Rejected:
		// The cause may have been the endpoint or the processors' settings, and a new record is judged anew.
		c.action = "resubmitted"
	case draft.Subscription.LeaseSeconds > 0:
		c.action = "renewed"
	default:
		c.action, c.draft = actionUnchanged, nil
	}
	return c, nil
}

func (r loadedRegistry) printPlan(changes []subscriptionChange) error {
	reports := make([]changeReport, len(changes))
	for i, c := range changes {
		reports[i] = changeReport{ID: c.id, Action: c.action}
		if s, exists := r.Get(c.id); exists {
			reports[i].statusWords = statusWords(s)
		}
	}
	r.cmd.PrintErrln("dry run: nothing is written")
	return r.printChanges(reports)
}
