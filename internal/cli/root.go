// Package cli holds the commands of eep-stream.
//
// A command is a function that returns a *cobra.Command with an Example and a RunE. It reads cmd.InOrStdin, writes
// results to cmd.OutOrStdout and progress to cmd.ErrOrStderr, and stops when cmd.Context ends. Execute does the rest:
// it fills each flag from its EEP_ variable, prints the error, and exits 2 for a usageErrorf and 1 for any other.
// The work is done by package manage or server. connection.go has the Kafka flags, and output.go the tables and JSON.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// version is set by the linker in a release build.
var version string

// Execute runs the command that args name and returns the exit status.
func Execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd(args...)
	started := false
	prepare(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil && errors.Unwrap(err) == nil {
		err = errors.New("interrupted")
	}
	for i, line := range strings.Split(strings.TrimRight(err.Error(), "\n"), "\n") {
		lead := "  "
		if i == 0 {
			lead = "eep-stream: "
		}
		fmt.Fprintln(stderr, lead+printable(line))
	}
	if _, wrongUsage := errors.AsType[usageError](err); wrongUsage || !started {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "eep-stream",
		Short: "Deliver events from Kafka to webhooks: filtered, batched and signed",
		Long: `eep-stream delivers events from Kafka to webhooks: filtered, batched and signed.

Every flag is also an environment variable: --brokers is EEP_BROKERS. The flag wins.`,
		Example: `  eep-stream dev --demo                  # see it work, with nothing else installed
  eep-stream run --brokers kafka:9092    # run a processor`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
	}
	root.SetVersionTemplate("eep-stream {{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(
		newRunCommand(),
		newDevCommand(),
		newTopicsCommand(),
		newSubscriptionsCommand(),
		newKeysCommand(),
		newEventsCommand(),
		newDeadLettersCommand(),
		newPublishCommand(),
		newMatchCommand(),
		newListenCommand(),
	)
	return root
}

// prepare makes every command note when it starts its work: whatever fails before that is wrong usage.
func prepare(cmd *cobra.Command, started *bool) {
	if work := cmd.RunE; work != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return work(cmd, args)
		}
	} else if cmd.HasSubCommands() {
		// Left alone, cobra answers a mistyped subcommand with help and exit status 0.
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		cmd.FParseErrWhitelist.UnknownFlags = true
	}
	for _, child := range cmd.Commands() {
		prepare(child, started)
	}
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
