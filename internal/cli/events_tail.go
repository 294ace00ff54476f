package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// tailQuiet is how often a tail without events looks whether its output is still read.
const tailQuiet = 500 * time.Millisecond

func newEventsTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print events as they arrive",
		Long: `Print events as they arrive: a table on a terminal, and otherwise a line of JSON for each.
It starts now, unless told otherwise. Ctrl-C ends it, and prints the cursor to go on from to standard error.`,
		Example: `  eep-stream events tail --events 'com.example.order.*'
  eep-stream events tail --subscription orders --from 10m | jq .data`,
		Args: positional(),
	}
	flags := addEventFlags(cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		err := flags.read(cmd, func(ctx context.Context, caller manage.Caller, out *eventPrinter) error {
			return caller.FollowEvents(ctx, flags.query, func(ctx context.Context, stream *manage.Stream) error {
				cmd.PrintErrln("waiting for events; Ctrl-C stops it")
				return follow(ctx, stream, flags.limit, out)
			})
		})
		if errors.Is(err, context.Canceled) && cmd.Context().Err() != nil {
			return nil
		}
		return err
	}
	return cmd
}

// eventSource is what follow needs of a manage.Stream.
type eventSource interface {
	Next(ctx context.Context, quiet time.Duration, visit func(e manage.Event, cursor string) error) error
	Cursor() string
}

// follow prints the stream until it ends, or limit events have been printed.
func follow(ctx context.Context, stream eventSource, limit int, out *eventPrinter) error {
	for out.cursor = stream.Cursor(); ; {
		reached := out.cursor
		err := stream.Next(ctx, tailQuiet, func(e manage.Event, cursor string) error {
			out.add(e)
			if reached = cursor; out.count == limit {
				return io.EOF
			}
			return nil
		})
		if err == nil {
			reached = stream.Cursor()
		}
		if err := out.flush(reached); err != nil {
			return err
		}
		switch {
		case err == io.EOF: //nolint:errorlint // one that is wrapped is a broken connection to Kafka
			return nil
		case err != nil:
			return err
		case readerHasLeft(out.to):
			return errOutputClosed
		}
	}
}
