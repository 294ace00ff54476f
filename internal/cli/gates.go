package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/state"
)

// gatesFile is the value of --gates.
type gatesFile string

func (g *gatesFile) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(g), "gates", "", "YAML or JSON `file` of the event types that each tier may receive")
}

// load returns nil, which means no gate, if no file is named.
func (g gatesFile) load() (*filter.Gates, error) {
	if g == "" {
		return nil, nil
	}
	document, err := userfile.ReadOne(string(g), nil, "set of gates")
	if err != nil {
		return nil, err
	}
	declared, err := userfile.Decode[struct {
		DefaultTier string              `json:"default_tier"`
		Tiers       map[string][]string `json:"tiers"`
	}](document)
	if err != nil {
		return nil, err
	}
	if err := checkTiers(document, declared.Tiers); err != nil {
		return nil, err
	}
	gates, err := filter.NewGates(declared.DefaultTier, declared.Tiers)
	if err != nil {
		return nil, &userfile.Error{File: document.File, Line: document.LineOf("/default_tier"), Cause: err.Error()}
	}
	return gates, nil
}

// checkTiers tries each pattern alone, to find the line of a bad one.
func checkTiers(document userfile.Document, tiers map[string][]string) error {
	for _, tier := range slices.Sorted(maps.Keys(tiers)) {
		for i, pattern := range tiers[tier] {
			if _, err := filter.NewGates(tier, map[string][]string{tier: {pattern}}); err != nil {
				line := document.LineOf(jsonscan.Pointer("tiers", tier, strconv.Itoa(i)))
				return &userfile.Error{File: document.File, Line: line, Cause: err.Error()}
			}
		}
	}
	return nil
}

// placeIn gives a validator's error the file and line of the field that it points at.
func placeIn(document userfile.Document, err error) error {
	if problem, ok := errors.AsType[*state.Problem](err); ok {
		return document.Errorf(problem.Pointer, "%s", problem.Detail)
	}
	if fault, ok := errors.AsType[*filter.Error](err); ok {
		return document.Errorf(fault.Pointer, "%s", fault.Detail)
	}
	return fmt.Errorf("%s:%d: %w", document.File, document.Line, err)
}
