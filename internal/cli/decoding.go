package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/processor"
)

// decodingFlags lets a command read records as the processors do. It must be given their values.
type decodingFlags struct {
	maxBytes int
	wrap     bool
	wrapFrom []string
}

// addDecodingFlags adds --max-event-bytes, --wrap-events and --wrap-from.
func addDecodingFlags(cmd *cobra.Command) *decodingFlags {
	f := addEventSizeFlag(cmd)
	addWrapFlags(cmd, &f.wrap, &f.wrapFrom)
	return f
}

func addEventSizeFlag(cmd *cobra.Command) *decodingFlags {
	f := &decodingFlags{maxBytes: processor.DefaultConfig().MaxEventBytes}
	cmd.Flags().Var(byteSize[int]{&f.maxBytes}, "max-event-bytes", "the largest event that the processors accept")
	return f
}

func addWrapFlags(cmd *cobra.Command, wrap *bool, rules *[]string) {
	cmd.Flags().BoolVar(wrap, "wrap-events", *wrap, "read plain records as events")
	cmd.Flags().Var(wrapRules{rules}, "wrap-from", "fill a plain record's attribute, or data, from header:NAME, key or value:PATH (repeatable)")
}

// decoder returns a usage error if the flags do not go together.
func (f *decodingFlags) decoder() (event.Decoder, error) {
	if len(f.wrapFrom) > 0 && !f.wrap {
		return event.Decoder{}, usageErrorf("--wrap-from applies only to plain records: add --wrap-events")
	}
	mapping, err := event.ParseMapping(f.wrapFrom...)
	if err != nil {
		return event.Decoder{}, usageErrorf("--wrap-from: %w", err)
	}
	return event.Decoder{MaxBytes: f.maxBytes, Wrap: f.wrap, WrapFrom: mapping}, nil
}

// wrapRules is a repeatable flag value. It also takes commas, since a variable cannot be repeated.
type wrapRules struct{ list *[]string }

func (w wrapRules) Set(text string) error {
	list := slices.Concat(*w.list, strings.Split(text, ","))
	if _, err := event.ParseMapping(list...); err != nil {
		return err
	}
	*w.list = list
	return nil
}

func (w wrapRules) String() string { return strings.Join(*w.list, ",") }

func (wrapRules) Type() string { return "ATTRIBUTE=SOURCE" }
