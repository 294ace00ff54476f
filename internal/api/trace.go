package api

import (
	"context"
	"net/http"

	"github.com/eep-stream/eep-stream/internal/manage"
)

var traceRoutes = []route{
	{http.MethodGet, "/eep/subscriptions/{id}/events/{event_id}", withParameters(traceEvent, "source", "from")},
}

func traceEvent(ctx context.Context, c call) error {
	get := c.URL.Query().Get
	trace, err := c.caller.Trace(ctx, manage.TraceQuery{
		SubscriptionID: c.PathValue("id"), EventID: c.PathValue("event_id"), Source: get("source"), From: get("from"),
	})
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, traceReply{Trace: trace, Attempts: newLogReply(manage.Log{Attempts: trace.Attempts}).Attempts})
}

type traceReply struct {
	manage.Trace
	// Attempts hides the trace's own.
	Attempts []attemptReply `json:"attempts"`
}
