package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func newDeadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List the records that could not be read or delivered, and deliver them again",
		Example: `  eep-stream dead-letters list
  eep-stream dead-letters redrive --subscription orders`,
	}
	cmd.AddCommand(newDeadLettersListCommand(), newDeadLettersRedriveCommand())
	return cmd
}

// letterFlags select dead letters, in the same way for listing and redriving.
type letterFlags struct {
	filter manage.LetterFilter
	since  string
}

func addLetterFlags(cmd *cobra.Command) *letterFlags {
	f, flags := new(letterFlags), cmd.Flags()
	flags.StringVar(&f.filter.Subscription, "subscription", "", "only the letters of the subscription with this `id`")
	flags.StringVar(&f.filter.Code, "code", "", "only the letters with this `code`, such as delivery_exhausted or invalid_json")
	flags.StringVar(&f.since, "since", "", "only the letters since `when`: an RFC 3339 time, or how long ago, such as 90m")
	flags.Int64Var(&f.filter.FromOffset, "from-offset", 0, "only the letters from this `offset` on, as the list shows it")
	flags.Int64SliceVar(&f.filter.Offsets, "offset", nil, "only the letters at these `offsets`, with commas between")
	flags.BoolVar(&f.filter.Unresolved, "unresolved", false, "only the letters whose event has not been delivered by a redrive or a redelivery")
	return f
}

func (f *letterFlags) parse() (manage.LetterFilter, error) {
	if f.filter.FromOffset < 0 {
		return f.filter, usageErrorf("--from-offset must be 0 or more")
	}
	if f.since != "" {
		var ok bool
		if f.filter.Since, ok = parseMoment(f.since, time.Now()); !ok {
			return f.filter, usageErrorf("--since %q: use %s", f.since, momentForms)
		}
	}
	return f.filter, nil
}

func newDeadLettersListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List dead letters, oldest first; --json includes each record's value",
		Example: `  eep-stream dead-letters list --since 24h
  eep-stream dead-letters list --offset 41 --json`,
		Args: positional(),
	}
	connection, letters := addConnectionFlags(cmd), addLetterFlags(cmd)
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter, err := letters.parse()
		if err != nil {
			return err
		}
		return connection.asAdmin(cmd, func(ctx context.Context, caller manage.Caller) error {
			each := func(visit func(manage.Letter) error) error { return caller.EachLetter(ctx, filter, visit) }
			if asJSON {
				return printLettersJSON(cmd.OutOrStdout(), each)
			}
			return printLetters(cmd, each)
		})
	}
	return cmd
}

func printLetters(cmd *cobra.Command, each func(visit func(manage.Letter) error) error) error {
	table := newTextTable(cmd.OutOrStdout(), "OFFSET", "TIME", "CODE", "SUBSCRIPTION", "ORIGINAL", "RESOLVED", "REASON")
	reading := startProgress(cmd, "reading dead letters", 0)
	err := each(func(l manage.Letter) error {
		reading.add(1)
		original := fmt.Sprintf("%s/%d@%d", l.Record.Topic, l.Record.Partition, l.Record.Offset)
		resolved := "no"
		if l.Resolved {
			resolved = "yes"
		}
		table.row(strconv.FormatInt(l.Offset, 10), timeWords(l.Time), l.Code, l.Subscription, original, resolved, l.Reason)
		return nil
	})
	reading.stop()
	if reading.done.Load() > 0 {
		return cmp.Or(err, table.flush())
	}
	if err == nil {
		cmd.PrintErrln("no dead letters")
	}
	return err
}

type listedLetter struct {
	Offset         int64        `json:"offset"`
	Time           time.Time    `json:"time"`
	Code           string       `json:"code"`
	Reason         string       `json:"reason"`
	SubscriptionID string       `json:"subscription_id,omitempty"`
	Truncated      bool         `json:"truncated,omitempty"`
	Resolved       bool         `json:"resolved"`
	Original       listedRecord `json:"original"`
}

type listedRecord struct {
	Topic       string         `json:"topic"`
	Partition   int32          `json:"partition"`
	Offset      int64          `json:"offset"`
	Key         string         `json:"key,omitempty"`
	KeyBase64   []byte         `json:"key_base64,omitempty"`
	Headers     []listedHeader `json:"headers,omitempty"`
	listedValue                // the record's own
}

type listedHeader struct {
	Key string `json:"key"`
	listedValue
}

// listedValue uses base64 for bytes that a JSON string cannot hold.
type listedValue struct {
	Value       string `json:"value,omitempty"`
	ValueBase64 []byte `json:"value_base64,omitempty"`
}

func listValue(value []byte) listedValue {
	if utf8.Valid(value) {
		return listedValue{Value: string(value)}
	}
	return listedValue{ValueBase64: value}
}

func listLetter(l manage.Letter) listedLetter {
	key := listValue(l.Record.Key)
	original := listedRecord{
		Topic: l.Record.Topic, Partition: l.Record.Partition, Offset: l.Record.Offset,
		Key: key.Value, KeyBase64: key.ValueBase64, listedValue: listValue(l.Record.Value),
	}
	for _, h := range l.Record.Headers {
		original.Headers = append(original.Headers, listedHeader{Key: h.Key, listedValue: listValue(h.Value)})
	}
	return listedLetter{
		Offset: l.Offset, Time: l.Time.UTC(), Code: l.Code, Reason: l.Reason,
		SubscriptionID: l.Subscription, Truncated: l.Truncated, Resolved: l.Resolved, Original: original,
	}
}

// printLettersJSON writes an array one letter at a time, since the values may not fit in memory together.
func printLettersJSON(out io.Writer, each func(visit func(manage.Letter) error) error) error {
	lead, end := "[", "[]"
	err := each(func(l manage.Letter) error {
		fmt.Fprint(out, lead)
		lead, end = ",", "]"
		return printJSON(out, listLetter(l))
	})
	if err == nil {
		_, err = fmt.Fprintln(out, end)
	}
	return err
}
