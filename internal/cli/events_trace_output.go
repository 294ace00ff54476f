package cli

import (
	"encoding/json"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func placeWords(topic string, partition int32, offset int64) string {
	return fmt.Sprintf("%s partition %d, offset %d", topic, partition, offset)
}

func (op operator) printTrace(t manage.Trace) error {
	if op.asJSON {
		return printJSON(op.cmd.OutOrStdout(), t)
	}
	table := newTextTable(op.cmd.OutOrStdout())
	table.row("event", t.EventID)
	if t.Partition != nil && t.Offset != nil {
		table.row("record", placeWords(t.Topic, *t.Partition, *t.Offset))
	}
	if t.Event != nil {
		table.row("data", cell(jsonLine(dataOf(t.Event))))
	}
	table.row("subscription", t.SubscriptionID)
	for _, a := range t.Attempts {
		table.row(fmt.Sprint("attempt ", a.Attempt), fmt.Sprintf("%s %s: %s", timeWords(a.Timestamp), a.Outcome, a.Result()))
	}
	table.row("verdict", string(t.Verdict))
	table.row("detail", t.Detail)
	return table.flush()
}

// eventRecipients is the JSON of a trace without a subscription.
type eventRecipients struct {
	EventID   string          `json:"event_id"`
	Event     json.RawMessage `json:"event"`
	Topic     string          `json:"topic"`
	Partition int32           `json:"partition"`
	Offset    int64           `json:"offset"`
	manage.Recipients
}

func (op operator) printRecipients(e manage.Event, r manage.Recipients) error {
	out := op.cmd.OutOrStdout()
	if op.asJSON {
		r.Traces = append([]manage.Recipient{}, r.Traces...)
		return printJSON(out, eventRecipients{e.ID, e.Body, e.Topic, e.Partition, e.Offset, r})
	}
	if r.LogIncomplete {
		defer op.cmd.PrintErrln("the delivery log was not read to its end, so a subscription that no longer selects the event may be missing: ask about it with --subscription")
	}
	about := newTextTable(out)
	about.row("event", e.ID)
	about.row("type", cell(e.Type))
	about.row("record", timeWords(e.Time)+", "+placeWords(e.Topic, e.Partition, e.Offset))
	if len(r.Traces) == 0 {
		about.row("verdict", "No subscription selects it. --subscription says why one does not.")
		return about.flush()
	}
	if err := about.flush(); err != nil {
		return err
	}
	table := newTextTable(out, "SUBSCRIPTION", "VERDICT", "DETAIL")
	for _, t := range r.Traces {
		table.row(t.SubscriptionID, string(t.Verdict), t.Detail)
	}
	if r.More > 0 {
		table.row(fmt.Sprintf("and %d more", r.More), "", "ask about one with --subscription")
	}
	return table.flush()
}
