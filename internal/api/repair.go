package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// repairRoutes are long calls, as they may search the log.
var repairRoutes = []route{
	{http.MethodPost, "/eep/subscriptions/{id}/redeliver", withParameters(redeliver, "from", "source")},
	{http.MethodGet, "/eep/subscriptions/{id}/dead-letters", withParameters(listDeadLetters, "unresolved", "code", "cursor", "limit")},
	{http.MethodPost, "/eep/subscriptions/{id}/dead-letters/redrive", withParameters(redriveDeadLetters)},
}

func redeliver(ctx context.Context, c call) error {
	q, err := parseRedelivery(c.body)
	if err != nil {
		return err
	}
	// A trace takes these two as parameters, so they are accepted in either place.
	for name, field := range map[string]*string{"from": &q.From, "source": &q.Source} {
		if value := c.URL.Query().Get(name); value != "" && *field != "" {
			return badParameter(name, "is in both the body and the query: leave one out")
		} else if value != "" {
			*field = value
		}
	}
	done, err := c.caller.Redeliver(ctx, c.PathValue("id"), q)
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusAccepted, done)
}

func listDeadLetters(ctx context.Context, c call) (err error) {
	get := c.URL.Query().Get
	q := manage.LettersQuery{Unresolved: get("unresolved") == "true", Code: get("code"), Cursor: get("cursor")}
	if text := get("unresolved"); text != "" && text != "false" && !q.Unresolved {
		return badParameter("unresolved", "must be true, or false for all letters")
	}
	if q.Limit, err = c.limit(); err != nil {
		return err
	}
	page, err := c.caller.DeadLetters(ctx, c.PathValue("id"), q)
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, page)
}

func redriveDeadLetters(ctx context.Context, c call) error {
	q, err := parseRedrive(c.body)
	if err != nil {
		return err
	}
	done, err := c.caller.RedriveLetters(ctx, c.PathValue("id"), q)
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusAccepted, done)
}

func parseRedelivery(body []byte) (q manage.RedeliveryQuery, err error) {
	err = readRepairBody(body, `{"event_ids": ["order-1234"]}`, map[string]repairField{
		"event_ids": repairFieldOf(&q.EventIDs, "an array of strings"),
		"from":      repairFieldOf(&q.From, "a string"),
		"source":    repairFieldOf(&q.Source, "a string"),
	})
	return q, err
}

func parseRedrive(body []byte) (q manage.RedriveQuery, err error) {
	var offsets []*int64
	err = readRepairBody(body, `{"unresolved": true}`, map[string]repairField{
		"offsets":    repairFieldOf(&offsets, "an array of whole numbers"),
		"unresolved": repairFieldOf(&q.Unresolved, "true or false"),
		"cursor":     repairFieldOf(&q.Cursor, "a string"),
	})
	if offsets != nil {
		q.Offsets = []int64{}
	}
	for _, offset := range offsets {
		if offset == nil { // it would be read as 0
			return q, badParameter("offsets", "must be an array of whole numbers")
		}
		q.Offsets = append(q.Offsets, *offset)
	}
	return q, err
}

type repairField func(json.RawMessage) error

// repairFieldOf refuses null too: a script's missing value must not redrive everything.
func repairFieldOf[T any](into *T, kind string) repairField {
	return func(value json.RawMessage) error {
		if string(value) == "null" || json.Unmarshal(value, into) != nil {
			return errors.New("must be " + kind)
		}
		return nil
	}
}

// readRepairBody takes no body for an empty object, and refuses an unknown field, since a misspelt one would select more.
func readRepairBody(body []byte, example string, known map[string]repairField) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	var members map[string]json.RawMessage
	if jsonscan.Check(body) != nil || json.Unmarshal(body, &members) != nil || members == nil {
		return refuse(http.StatusBadRequest, "the body must be a JSON object, such as %s", example)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		read := known[name]
		if read == nil {
			return refuse(http.StatusBadRequest, "unknown field %.32q: this route takes only %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if err := read(members[name]); err != nil {
			return badParameter(name, err.Error())
		}
	}
	return nil
}
