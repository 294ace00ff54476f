package api

import (
	"context"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// toolAttempts is how many of the latest attempts a trace shows a model.
const toolAttempts = 3

// toolTrace leaves the event out, which read_events gives with just the fields that are wanted.
type toolTrace struct {
	Verdict      manage.Verdict `json:"verdict"`
	Detail       string         `json:"detail"`
	AttemptCount int            `json:"attempt_count,omitempty"`
	LastAttempts []toolAttempt  `json:"last_attempts,omitempty"`
}

type toolAttempt struct {
	Time    time.Time `json:"time"`
	Outcome string    `json:"outcome"`
	Result  string    `json:"result"`
}

func traceEventTool(ctx context.Context, caller manage.Caller, a *toolArguments) (string, error) {
	q := manage.TraceQuery{SubscriptionID: a.text("subscription_id"), EventID: a.text("event_id"), Source: a.text("source_did"), From: a.text("from")}
	if a.err != nil {
		return "", a.err
	}
	trace, err := caller.Trace(ctx, q)
	if err != nil {
		return "", asArgument(err)
	}
	brief := toolTrace{Verdict: trace.Verdict, Detail: trace.Detail, AttemptCount: len(trace.Attempts)}
	for _, attempt := range trace.Attempts[max(0, len(trace.Attempts)-toolAttempts):] {
		brief.LastAttempts = append(brief.LastAttempts, toolAttempt{attempt.Timestamp.Truncate(time.Second), attempt.Outcome, attempt.Result()})
	}
	return toolJSON(brief)
}
