package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

func newEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Read, follow and trace events",
		Example: `  eep-stream events list --order desc --limit 10
  eep-stream events tail --events 'com.example.order.*'`,
	}
	cmd.AddCommand(newEventsListCommand(), newEventsTailCommand(), newEventsTraceCommand())
	return cmd
}

// eventFlags select events and a position, in the same way for listing and following. They have the names of the
// API's parameters, so that a problem's pointer names its flag.
type eventFlags struct {
	*manageFlags
	decoding     *decodingFlags
	gatesFile    gatesFile
	query        manage.EventsQuery
	filter, from string
	limit        int
}

func addEventFlags(cmd *cobra.Command, limit int) *eventFlags {
	f := &eventFlags{manageFlags: addManageFlags(cmd), decoding: addDecodingFlags(cmd)}
	f.gatesFile.addFlag(cmd)
	q, flags := &f.query, cmd.Flags()
	flags.Lookup("json").Usage = "print each event as a line of JSON, as is the default unless the output is a terminal"
	flags.StringVar(&q.SubscriptionID, "subscription", "", "select and shape as the subscription with this `id` does")
	flags.StringVar(&q.Source, "source", "", "only the events of this `source`")
	flags.StringSliceVar(&q.Types, "events", nil, "only the types that match these `patterns`, with commas between")
	flags.StringVar(&f.filter, "filter", "", "only the events that pass this filter, as `JSON`")
	flags.StringSliceVar(&q.Fields, "fields", nil, "of each event's data, only these `paths`, with commas between")
	flags.StringVar(&q.Tier, "tier", "", "only what this `tier` of --gates may receive")
	flags.StringVar(&q.ID, "id", "", "only the events with this `id`")
	flags.StringVar(&q.Subject, "subject", "", "only the events with this `subject`")
	flags.StringVar(&q.Cursor, "cursor", "", "go on from the `cursor` that an earlier reading printed")
	flags.StringVar(&f.from, "from", "", "`where` to start: now, earliest, an RFC 3339 time, or how long ago, such as 90m")
	flags.StringVar(&q.Since, "since", "", "start after the event with this `id`")
	flags.StringVar(&q.Until, "until", "", "end with the event with this `id`")
	flags.IntVar(&f.limit, "limit", limit, "end after this `many` events; 0 is no limit")
	return f
}

// parse finds what is wrong without Kafka.
func (f *eventFlags) parse(cmd *cobra.Command) (err error) {
	if err := refuseEmptyFlags(cmd, "subscription source events filter fields tier id subject cursor from since until"); err != nil {
		return err
	}
	if f.limit < 0 {
		return usageErrorf("--limit must be 0 or more")
	}
	if f.query.Tier != "" && f.gatesFile == "" {
		return usageErrorf("--tier needs the processors' --gates, which define the tiers")
	}
	f.query.Filter, f.query.From = json.RawMessage(f.filter), f.from
	if at, ok := parseMoment(f.from, time.Now()); ok {
		f.query.From = at.Format(time.RFC3339Nano)
	} else if f.from != "" && f.from != state.Now && f.from != state.Earliest {
		return usageErrorf("--from %q: use now, earliest, %s", f.from, momentForms)
	}
	if f.decoder, err = f.decoding.decoder(); err != nil {
		return err
	}
	f.gates, err = f.gatesFile.load()
	return err
}

// refuseEmptyFlags keeps a script's unset variable from selecting everything, or starting over.
func refuseEmptyFlags(cmd *cobra.Command, names string) error {
	for name := range strings.FieldsSeq(names) {
		if flag := cmd.Flags().Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), "[]") == "" {
			return usageErrorf("--%s is empty: give a value, or leave it out", name)
		}
	}
	return nil
}

// read connects and calls work. However that ends, it then says where to go on.
func (f *eventFlags) read(cmd *cobra.Command, work func(context.Context, manage.Caller, *eventPrinter) error) error {
	if err := f.parse(cmd); err != nil {
		return err
	}
	defer surviveClosedPipes()()
	out := newEventPrinter(cmd.OutOrStdout(), f.asJSON || !cmd.Flags().Changed("json") && !isTerminal(cmd.OutOrStdout()))
	var err error
	if f.query.SubscriptionID != "" {
		err = f.withOperator(cmd, func(ctx context.Context, op operator) error { return work(ctx, op.Caller, out) })
	} else {
		err = f.asAdmin(cmd, func(ctx context.Context, caller manage.Caller) error { return work(ctx, caller, out) })
	}
	// Nobody knows how much of a pipe was read before it was closed, so no cursor would be true.
	if errors.Is(err, errOutputClosed) {
		return nil
	}
	if out.cursor != "" {
		cmd.PrintErrf("%s; go on with --cursor %s\n", out.summary(), out.cursor)
	}
	return explainWithFlags(err, f.query)
}

func explainWithFlags(err error, q manage.EventsQuery) error {
	if _, gone := errors.AsType[manage.GoneError](err); gone && q.Cursor == "" {
		if _, isMoment := parseMoment(q.Since, time.Now()); isMoment {
			return fmt.Errorf("%w\nfor a time, write --from %s", err, q.Since)
		}
	}
	problem, is := errors.AsType[*state.Problem](err)
	if !is || problem.Status != http.StatusBadRequest || problem.Pointer == "" {
		return err
	}
	return usageErrorf("%s: %s", flagAt(problem.Pointer), problem.Detail)
}

// flagAt turns a pointer such as /filter/match into "--filter, at /match".
func flagAt(pointer string) string {
	name, within, deep := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
	if name = "--" + strings.TrimSuffix(name, "_id"); deep {
		return name + ", at /" + within
	}
	return name
}
