package api

import (
	"context"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func deliveryLog(ctx context.Context, c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	query := c.URL.Query()
	log, err := c.caller.Attempts(ctx, c.PathValue("id"), manage.AttemptsQuery{
		Limit: limit, SearchFor: logSearchTime, EventID: query.Get("event_id"), Outcome: query.Get("outcome"), Since: query.Get("since"),
	})
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, newLogReply(log))
}

const logSearchTime = 3 * time.Second

type logReply struct {
	manage.Log
	// Attempts hides the log's own.
	Attempts []attemptReply `json:"attempts"`
}

type attemptReply struct {
	manage.Attempt
	// EventID is the first of a batch.
	EventID        string `json:"event_id"`
	ResponseTimeMS int64  `json:"response_time_ms"`
	FinalStatus    string `json:"final_status"`
}

func newLogReply(log manage.Log) logReply {
	r := logReply{Log: log, Attempts: make([]attemptReply, len(log.Attempts))}
	for i, a := range log.Attempts {
		r.Attempts[i] = attemptReply{Attempt: a, ResponseTimeMS: a.DurationMS, FinalStatus: a.Outcome}
		if len(a.EventIDs) > 0 {
			r.Attempts[i].EventID = a.EventIDs[0]
		}
	}
	return r
}
