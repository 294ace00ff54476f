package manage

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
)

// Outcomes lists what an AttemptsQuery may ask for.
func Outcomes() []string {
	return []string{deliverylog.Delivered, deliverylog.Failed, deliverylog.Undeliverable}
}

// attemptFilter selects attempts. A zero field selects all.
type attemptFilter struct {
	eventID, outcome string
	since            time.Time
	visible          func(Attempt) bool
	// mentions are texts that a selected record has, which spares decoding most others.
	mentions [][]byte
}

func (q AttemptsQuery) filter(now time.Time) (attemptFilter, error) {
	f := attemptFilter{eventID: q.EventID, outcome: q.Outcome}
	if q.EventID != "" {
		f.mentions = append(f.mentions, deliverylog.Mention(q.EventID))
	}
	if q.Outcome != "" {
		if !slices.Contains(Outcomes(), q.Outcome) {
			return f, invalidRead("/outcome", "must be delivered, failed or undeliverable")
		}
		f.mentions = append(f.mentions, []byte(`"`+q.Outcome+`"`))
	}
	if age, err := time.ParseDuration(q.Since); err == nil && age > 0 {
		f.since = now.Add(-age)
	} else if at, isTime := ParseTime(q.Since); isTime {
		f.since = at
	} else if q.Since != "" {
		return f, invalidRead("/since", "must be a time with its zone such as 2026-01-31T12:00:00Z, or how long ago such as 90m")
	}
	return f, nil
}

func (f attemptFilter) selects(record []byte) bool {
	if slices.ContainsFunc(f.mentions, func(text []byte) bool { return !bytes.Contains(record, text) }) {
		return false
	}
	if len(f.mentions) == 0 && f.since.IsZero() && f.visible == nil {
		return true
	}
	var a Attempt
	return json.Unmarshal(record, &a) == nil && !a.Timestamp.Before(f.since) && (f.eventID == "" || a.Names(f.eventID)) &&
		(f.outcome == "" || a.Outcome == f.outcome) && (f.visible == nil || f.visible(a))
}
