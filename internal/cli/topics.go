package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/topics"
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
		withTopicsReport(topics.Apply, &cobra.Command{
			Use:     "apply",
			Short:   "Create the topics that are missing",
			Long:    "Create the topics that are missing, with the broker's default replication, and check the others. None is altered.",
			Example: "  eep-stream topics apply --brokers kafka:9092",
		}),
		withTopicsReport(topics.Check, &cobra.Command{
			Use:   "check",
			Short: "Compare the topics with topics.yaml",
			Long: `Compare the topics with the built-in topics.yaml, and change nothing.
It fails if a topic is missing or would stop a processor from starting; other differences are warnings.`,
			Example: "  eep-stream topics check --brokers kafka:9092 --events-topic orders",
		}),
		newAdoptCommand(),
	)
	return cmd
}

// withTopicsReport makes cmd print what inspect finds.
func withTopicsReport(inspect func(context.Context, *kgo.Client, topics.Names) ([]topics.Report, error), cmd *cobra.Command) *cobra.Command {
	connection := addConnectionFlags(cmd)
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	cmd.Args = positional()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), topicsTimeout)
		defer cancel()
		kafka, err := connection.connect(ctx, cmd)
		if err != nil {
			return err
		}
		defer kafka.Close()
		progress := startProgress(cmd, "waiting for Kafka", 0)
		reports, err := inspect(ctx, kafka.Client(), kafka.Names)
		progress.stop()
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
		Short: "Accept a new events topic, from its start",
		Long: `Accept another events topic, another group, or a topic that was deleted and made again. Stop every processor first.
Subscriptions read a new events topic from its start; what they were still owed from the old one is given up.`,
		Example: "  eep-stream topics adopt --brokers kafka:9092 --events-topic orders-v2",
		Args:    positional(),
	}
	connection := addConnectionFlags(cmd)
	group := cmd.Flags().String("group", processor.DefaultConfig().Group, "the processors' consumer `group`")
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), topicsTimeout)
		defer cancel()
		kafka, err := connection.connect(ctx, cmd)
		if err != nil {
			return err
		}
		defer kafka.Close()
		reports, err := topics.Check(ctx, kafka.Client(), kafka.Names)
		if err == nil {
			err = topics.Err(reports)
		}
		if err != nil {
			return err
		}
		progress := startProgress(cmd, "reading the checkpoints", 0)
		changes, err := kafka.Adopt(ctx, *group)
		progress.stop()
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
