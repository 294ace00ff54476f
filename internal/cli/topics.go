package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/processor"
)

// topicsTimeout leaves room for the brokers to create topics, and for adopt to read the checkpoints.
const topicsTimeout = 2 * time.Minute

func newTopicsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "topics",
		Short:   "Create and check the Kafka topics",
		Example: "  eep-stream topics apply --brokers kafka:9092",
	}
	cmd.AddCommand(
		withTopicsReport(manage.Caller.ApplyTopics, &cobra.Command{
			Use:     "apply",
			Short:   "Create the topics that are missing",
			Long:    "Create the topics that are missing, with the broker's default replication, and check the others. None is altered.",
			Example: "  eep-stream topics apply --brokers kafka:9092",
		}),
		withTopicsReport(manage.Caller.CheckTopics, &cobra.Command{
			Use:   "check",
			Short: "Compare the topics with topics.yaml",
			Long: `Compare the topics with the built-in topics.yaml, and change nothing.
It fails if a topic is missing or would stop a processor from starting; other differences are warnings.
The keys, notices and activity topics are optional: without one, its feature is reported as off.`,
			Example: "  eep-stream topics check --brokers kafka:9092 --events-topic orders",
		}),
		newAdoptCommand(),
	)
	return cmd
}

// onTopics runs an operation on the topics within topicsTimeout, and shows progress meanwhile.
func onTopics[T any](cmd *cobra.Command, c *connection, doing string, operation func(context.Context, manage.Caller) (T, error)) (result T, err error) {
	err = c.asAdmin(cmd, func(ctx context.Context, caller manage.Caller) (err error) {
		ctx, cancel := context.WithTimeout(ctx, topicsTimeout)
		defer cancel()
		defer startProgress(cmd, doing, 0).stop()
		result, err = operation(ctx, caller)
		return err
	})
	return result, err
}

// withTopicsReport makes cmd print what inspect finds.
func withTopicsReport(inspect func(manage.Caller, context.Context) ([]topics.Report, error), cmd *cobra.Command) *cobra.Command {
	connection := addConnectionFlags(cmd)
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	cmd.Args = positional()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reports, err := onTopics(cmd, connection, "waiting for Kafka", func(ctx context.Context, c manage.Caller) ([]topics.Report, error) {
			return inspect(c, ctx)
		})
		switch {
		case err != nil:
		case asJSON:
			err = printJSON(cmd.OutOrStdout(), reports)
		default:
			err = printTopicReports(cmd.OutOrStdout(), reports)
		}
		if err != nil {
			return err
		}
		return topics.Err(reports)
	}
	return cmd
}

func printTopicReports(out io.Writer, reports []topics.Report) error {
	rows := newTextTable(out, "TOPIC", "PARTITIONS", "STATE")
	var warnings string
	for _, report := range reports {
		partitions, state := strconv.Itoa(report.Partitions), "ok"
		switch {
		case report.Off != "":
			// Not "missing" or "unfit", which a script may take for a failure.
			if state = "off"; !report.Exists {
				partitions = ""
			}
			warnings += printable(fmt.Sprintf("warning: the feature %q is off: %s", report.Feature, report.Off)) + "\n"
		case !report.Exists:
			partitions, state = "", "missing"
		case report.Created:
			state = "created"
		case len(report.Differences) > 0:
			state = "differs"
		}
		for _, difference := range report.Differences {
			if difference.Fatal {
				state = "unfit"
			} else {
				warnings += printable(fmt.Sprintf("warning: topic %s: %s", report.Topic, difference)) + "\n"
			}
		}
		rows.row(report.Topic, partitions, state)
	}
	if err := rows.flush(); err != nil || warnings == "" {
		return err
	}
	_, err := fmt.Fprint(out, "\n", warnings)
	return err
}

func newAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Accept that a topic or the group was replaced or left out",
		Long: `Accept another group, a topic that was deleted and made again, or that --events-topic leaves out a topic that was served.
Stop every processor first, and give the --events-topic that they will have. Adding an events topic needs no adoption.

What subscriptions were still owed from a topic that is left out or made again is given up. They read a topic that was
made again, or that is new while another is left out, from its start. No position moves in the other events topics.`,
		Example: "  eep-stream topics adopt --brokers kafka:9092 --events-topic orders-v2",
		Args:    positional(),
	}
	connection := addConnectionFlags(cmd)
	group := cmd.Flags().String("group", processor.DefaultConfig().Group, "the processors' consumer `group`")
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		changes, err := onTopics(cmd, connection, "reading the checkpoints", func(ctx context.Context, c manage.Caller) ([]string, error) {
			return c.AdoptTopics(ctx, *group)
		})
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]string{"changes": append([]string{}, changes...)})
		}
		if len(changes) == 0 {
			changes = []string{"nothing to adopt: the stored positions already belong to these topics"}
		}
		lines := newTextTable(cmd.OutOrStdout())
		for _, change := range changes {
			lines.row(change)
		}
		return lines.flush()
	}
	return cmd
}
