package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// eachAttempt visits the attempts to print, and returns how far back the search got if its time ran out.
type eachAttempt func(visit func(manage.Attempt) error) (time.Time, error)

func (op operator) printLog(ctx context.Context, id string, q manage.AttemptsQuery) error {
	each := func(visit func(manage.Attempt) error) (time.Time, error) {
		searching := startProgress(op.cmd, "searching the delivery log", 0)
		searchedBackTo, err := op.EachAttempt(ctx, id, q, visit)
		searching.stop()
		if !searchedBackTo.IsZero() {
			op.cmd.PrintErrf("searched back to %s: raise --wait to find older attempts\n", timeWords(searchedBackTo))
		}
		return searchedBackTo, err
	}
	if op.asJSON {
		return printAttemptsJSON(op.cmd.OutOrStdout(), id, each)
	}
	several, err := op.SeveralTopics(ctx)
	if err != nil {
		return err
	}
	found, err := printAttemptsTable(op.cmd.OutOrStdout(), several, each)
	if !found && err == nil {
		op.cmd.PrintErrln("no attempts are logged: nothing was sent, or the processors' --delivery-log leaves it out")
	}
	return err
}

// printAttemptsTable has a column for the topic only if asked, since scripts count the columns.
func printAttemptsTable(out io.Writer, withTopic bool, each eachAttempt) (found bool, err error) {
	shown := func(cells ...string) []string {
		const topicColumn = 3
		if withTopic {
			return cells
		}
		return slices.Delete(cells, topicColumn, topicColumn+1)
	}
	table := newTextTable(out, shown("TIME", "OUTCOME", "ATTEMPT", "TOPIC", "PARTITION", "OFFSETS", "EVENTS", "TOOK", "RESULT")...)
	_, err = each(func(a manage.Attempt) error {
		found = true
		var topic, partition, offsets string
		if a.Partition >= 0 { // a test event has none of them
			topic, partition, offsets = a.Topic, strconv.Itoa(int(a.Partition)), offsetRange(a.FirstOffset, a.LastOffset)
		}
		took := time.Duration(a.DurationMS) * time.Millisecond
		table.row(shown(timeWords(a.Timestamp), a.Outcome, strconv.Itoa(a.Attempt), topic, partition, offsets,
			firstAndCount(a.EventIDs), took.String(), a.Result())...)
		return nil
	})
	if found {
		err = cmp.Or(err, table.flush())
	}
	return found, err
}

// printAttemptsJSON writes what printJSON would of a manage.Log, one attempt at a time.
func printAttemptsJSON(to io.Writer, id string, each eachAttempt) error {
	quotedID, err := jsonText(id)
	if err != nil {
		return err
	}
	out, separator := bufio.NewWriter(to), ""
	fmt.Fprintf(out, `{"subscription_id":%s,"attempts":[`, quotedID)
	searchedBackTo, err := each(func(a manage.Attempt) error {
		text, err := jsonText(a)
		if err == nil {
			_, err = fmt.Fprint(out, separator, text)
		}
		separator = ","
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, "]")
	if !searchedBackTo.IsZero() {
		fmt.Fprintf(out, `,"searched_back_to":%q`, searchedBackTo.Format(time.RFC3339Nano))
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}
