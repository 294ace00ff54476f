package cli

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/state"
)

type matchCommand struct {
	gates           gatesFile
	events          *eventFile
	explain, asJSON bool
}

// matchResult is one line of `match --json`.
type matchResult struct {
	ID      string `json:"id"`
	Line    int    `json:"line"`
	Matched bool   `json:"matched"`
	Why     string `json:"why,omitempty"`
}

func newMatchCommand() *cobra.Command {
	var m matchCommand
	cmd := &cobra.Command{
		Use:   "match SUBSCRIPTION [EVENTS]",
		Short: "Print the ids of the events that a subscription would receive",
		Long: `Print the id of each event that a subscription would receive, one a line. No broker is needed.

SUBSCRIPTION is a JSON or YAML file that needs only event_types and, if wanted, source_did, tier, filter and scope.
EVENTS is JSON, a JSON array, JSON Lines or YAML; without it, events are read from standard input.`,
		Example: `  eep-stream match orders.yaml events.jsonl
  eep-stream match orders.yaml events.jsonl --explain --gates gates.yaml`,
		Args: positional("SUBSCRIPTION", "[EVENTS]"),
		RunE: m.run,
	}
	m.gates.addFlag(cmd)
	m.events = addEventFileFlags(cmd)
	cmd.Flags().BoolVar(&m.explain, "explain", false, "say on standard error why each other event fails")
	addJSONFlag(cmd, &m.asJSON)
	return cmd
}

func (m *matchCommand) run(cmd *cobra.Command, args []string) error {
	if args[0] == userfile.Stdin && (len(args) == 1 || args[1] == userfile.Stdin) {
		return usageErrorf("the subscription and the events cannot both come from standard input: name a file for one")
	}
	selector, err := m.selector(cmd, args[0])
	if err != nil {
		return err
	}
	// A processor would pass over invalid events, so the valid ones are matched before those are reported.
	events, invalid := m.events.read(cmd, args[1:])

	out := bufio.NewWriter(cmd.OutOrStdout())
	for _, event := range events {
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		matched, why, err := selector.Explain(event.JSON)
		switch {
		case err != nil:
			err = placeIn(event.Document, err)
		case !matched && !m.explain:
		case m.asJSON:
			err = printJSON(out, matchResult{ID: event.id, Line: event.Line, Matched: matched, Why: why})
		case matched:
			_, err = fmt.Fprintln(out, printable(event.id))
		default:
			err = out.Flush() // keeps the two streams in order on a terminal
			cmd.PrintErrf("%s: no match: %s\n", printable(event.id), printable(why))
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(out.Flush(), invalid)
}

func (m *matchCommand) selector(cmd *cobra.Command, path string) (*filter.Selector, error) {
	gates, err := m.gates.load()
	if err != nil {
		return nil, err
	}
	document, err := userfile.ReadOne(path, cmd.InOrStdin(), "subscription")
	if err != nil {
		return nil, err
	}
	selection, err := state.ParseSelection(document.JSON)
	if err != nil {
		return nil, placeIn(document, err)
	}
	selector, err := filter.Compile(selection, gates)
	if err != nil {
		return nil, placeIn(document, err)
	}
	return selector, nil
}
