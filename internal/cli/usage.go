package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eep-stream/eep-stream/internal/text/suggest"
)

// usageError is a mistake in the command line, as opposed to a failure of the work.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// positional checks the arguments against their names in the usage line: "FILE" is required, "[FILE]" optional,
// and a last name that ends in "..." or "...]" may repeat.
func positional(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return usageErrorf("missing argument %s", names[len(args)])
		}
		if repeats := len(names) > 0 && strings.Contains(names[len(names)-1], "..."); len(args) > len(names) && !repeats {
			extra := args[len(names)]
			if extra == "true" || extra == "false" {
				return usageErrorf("unexpected argument %q: a switch takes its value as in --flag=%s", extra, extra)
			}
			return usageErrorf("unexpected argument %q", extra)
		}
		return nil
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	if len(args) == 0 {
		cmd.SetOut(cmd.ErrOrStderr())
		cmd.HelpFunc()(cmd, nil)
		cmd.PrintErrln()
		return usageErrorf("missing command: use one of %s", strings.Join(names, ", "))
	}
	if nearest := suggest.Nearest(args[0], names); nearest != "" {
		return usageErrorf("unknown command %q: did you mean %q?", args[0], nearest)
	}
	return usageErrorf("unknown command %q: use one of %s", args[0], strings.Join(names, ", "))
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	typed := unknown.GetSpecifiedName()
	if word := unknown.GetSpecifiedShortnames(); word != "" {
		// "-brokers=x", as Go's own flags are written. The value is left out: it may be a password.
		typed, _, _ = strings.Cut(word, "=")
		err = fmt.Errorf("unknown flag: -%s", typed)
	}
	if nearest := suggest.Nearest(typed, names); nearest != "" {
		return fmt.Errorf("%w: did you mean --%s?", err, nearest)
	}
	return err
}

func environmentName(flag string) string {
	return "EEP_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// flagsFromEnvironment sets each flag that the command line left out from its variable, unless that is empty.
func flagsFromEnvironment(flags *pflag.FlagSet) error {
	var faults []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := environmentName(flag.Name)
		value := os.Getenv(name)
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			faults = append(faults, usageErrorf("%s: %w", name, err))
		}
	})
	return errors.Join(faults...)
}
