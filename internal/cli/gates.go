package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/userfile"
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
	gates, err := filter.NewGates(declared.DefaultTier, declared.Tiers)
	if err != nil {
		return nil, placeIn(document, err)
	}
	return gates, nil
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
