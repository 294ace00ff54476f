package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
)

type publishCommand struct {
	connection *connection
	events     *eventFile
	keyBy      []string
	asJSON     bool
}

func newPublishCommand() *cobra.Command {
	var p publishCommand
	cmd := &cobra.Command{
		Use:   "publish [FILE]",
		Short: "Produce events to the events topic",
		Long: `Produce the events of FILE, or of standard input, to the events topic. If --events-topic lists several, it is the last.

The input is JSON, a JSON array, JSON Lines or YAML. It is read to its end and checked before any event is produced.
Events with the same key go to the same partition, and so are delivered in order.`,
		Example: `  eep-stream publish events.jsonl
  echo '{"id":"1","source":"shop","type":"com.example.order.placed"}' | eep-stream publish`,
		Args: positional("[FILE]"),
		RunE: p.run,
	}
	p.connection = addConnectionFlags(cmd)
	p.events = addEnvelopeFileFlags(cmd)
	cmd.Flags().StringSliceVar(&p.keyBy, "key-by", []string{"partitionkey", "source"},
		"the record's key is the first of these `attributes` that the event has")
	addJSONFlag(cmd, &p.asJSON)
	return cmd
}

func (p *publishCommand) run(cmd *cobra.Command, args []string) error {
	if _, _, err := p.connection.settings(); err != nil { // before waiting for input
		return err
	}
	// Subscriptions get an event from any of a deployment's topics alike, so one of them will do.
	if listed := strings.Split(p.connection.eventsTopic, ","); len(listed) > 1 {
		p.connection.eventsTopic = listed[len(listed)-1]
	}
	events, err := p.events.read(cmd, args)
	if err != nil {
		return fmt.Errorf("%w\nnothing was published", err)
	}
	err = p.connection.asAdmin(cmd, func(ctx context.Context, caller manage.Caller) error { return p.publish(ctx, cmd, caller, events) })
	if err != nil {
		return err
	}
	topic := p.connection.names().Events
	if p.asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			Topic     string `json:"topic"`
			Published int    `json:"published"`
		}{topic, len(events)})
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "published %s to %s\n", plural.Count(len(events), "event"), topic)
	return err
}

func (p *publishCommand) publish(ctx context.Context, cmd *cobra.Command, caller manage.Caller, events []fileEvent) error {
	envelopes := make([][]byte, len(events))
	for i, event := range events {
		envelopes[i] = event.JSON
	}
	plan, err := caller.PlanPublish(ctx, envelopes, p.keyBy)
	if refused, ok := errors.AsType[manage.EventError](err); ok {
		err = events[refused.Index].Errorf("", "%s", refused.Detail)
	}
	if err != nil {
		return fmt.Errorf("%w\nnothing was published", err)
	}
	publishing := startProgress(cmd, "publishing", len(events))
	defer publishing.stop()
	return caller.Publish(ctx, plan, publishing.add)
}
