package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/shape"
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
	// With fields or a template, a match has one of these two.
	Shaped     json.RawMessage `json:"shaped,omitempty"`
	DeadLetter string          `json:"dead_letter,omitempty"`
}

// matchWarnings is the first line of `match --json`, if there are any.
type matchWarnings struct {
	Warnings []state.Warning `json:"warnings"`
}

// matchSubscription is what match needs of a subscription.
type matchSubscription struct {
	document userfile.Document
	selector *filter.Selector
	shape    *shape.Shape
	shaper   shape.Shaper
}

func newMatchCommand() *cobra.Command {
	var m matchCommand
	cmd := &cobra.Command{
		Use:   "match SUBSCRIPTION [EVENTS]",
		Short: "Print the ids of the events that a subscription would receive",
		Long: `Print the id of each event that a subscription would receive, one a line. No broker is needed.

SUBSCRIPTION is a JSON or YAML file that needs only event_types and, if wanted, source_did, tier, filter and scope.
EVENTS is JSON, a JSON array, JSON Lines or YAML; without it, events are read from standard input.
With --json, each match also has what the subscription's fields or template make of it.`,
		Example: `  eep-stream match orders.yaml events.jsonl
  eep-stream match orders.yaml events.jsonl --explain --gates gates.yaml
  eep-stream match orders.yaml events.jsonl --json | jq .shaped`,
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
	s, err := m.subscription(cmd, args[0])
	if err != nil {
		return err
	}
	if err := m.warn(cmd, s.document); err != nil {
		return err
	}
	// A processor would pass over invalid events, so the valid ones are matched before those are reported.
	events, invalid := m.events.read(cmd, args[1:])

	out := bufio.NewWriter(cmd.OutOrStdout())
	for _, event := range events {
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		result, err := s.judge(event, m.events.maxBytes)
		switch {
		case err != nil:
			err = placeIn(event.Document, err)
		case !result.Matched && !m.explain:
		case m.asJSON:
			err = printJSON(out, result)
		case result.DeadLetter != "":
			err = out.Flush() // keeps the two streams in order on a terminal
			cmd.PrintErrf("%s: dead letter: %s\n", printable(event.id), result.DeadLetter)
		case result.Matched:
			_, err = fmt.Fprintln(out, printable(event.id))
		default:
			err = out.Flush()
			cmd.PrintErrf("%s: no match: %s\n", printable(event.id), printable(result.Why))
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(out.Flush(), invalid)
}

// judge returns a result that is valid until the next call.
func (s *matchSubscription) judge(event fileEvent, maxBytes int) (result matchResult, err error) {
	result = matchResult{ID: event.id, Line: event.Line}
	if result.Matched, result.Why, err = s.selector.Explain(event.JSON); !result.Matched || s.shape == nil {
		return result, err
	}
	if result.Shaped, err = s.shaper.Apply(s.shape, event.JSON, maxBytes); errors.Is(err, shape.ErrTooLarge) {
		result.DeadLetter = fmt.Sprintf("the filled template is over %d bytes: have it take less, or raise --max-event-bytes", maxBytes)
		return result, nil
	}
	return result, err
}

func (m *matchCommand) warn(cmd *cobra.Command, document userfile.Document) error {
	warnings := manage.WarningsIn(document.JSON)
	// A file for apply is right to have variables, so the warning of a placeholder is put in other words.
	for _, pointer := range manage.VariablesIn(document.JSON) {
		warnings = slices.DeleteFunc(warnings, func(w state.Warning) bool { return w.Pointer == pointer })
		warnings = append(warnings, state.Warning{Pointer: pointer, Detail: "has a placeholder, which only `subscriptions apply` fills in: " +
			"for the API or the topic, put the real value there"})
	}
	for _, w := range warnings {
		cmd.PrintErrln("warning:", printable(document.Errorf(w.Pointer, "%s", w.Detail).Error()))
	}
	if !m.asJSON || len(warnings) == 0 {
		return nil
	}
	return printJSON(cmd.OutOrStdout(), matchWarnings{warnings})
}

func (m *matchCommand) subscription(cmd *cobra.Command, path string) (*matchSubscription, error) {
	gates, err := m.gates.load()
	if err != nil {
		return nil, err
	}
	document, err := userfile.ReadOne(path, cmd.InOrStdin(), "subscription")
	if err != nil {
		return nil, err
	}
	selection, shaped, err := manage.SelectionIn(document.JSON)
	if err != nil {
		return nil, placeIn(document, err)
	}
	selector, err := filter.Compile(selection, gates)
	if err != nil {
		return nil, placeIn(document, err)
	}
	return &matchSubscription{document: document, selector: selector, shape: shaped}, nil
}
