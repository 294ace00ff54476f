package registrar

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	noticeSource     = "urn:eep-stream"
	noticeTypePrefix = "com.eep.subscription."
)

// The kinds of notice, as their types end.
const (
	failing   = "failing"
	recovered = "recovered"
	paused    = "paused"
	gap       = "gap"
	expiring  = "expiring"
	expired   = "expired"
)

// Notice is a CloudEvent for the notices topic.
type Notice struct {
	SpecVersion string     `json:"specversion"`
	ID          string     `json:"id"`
	Source      string     `json:"source"`
	Type        string     `json:"type"`
	Subject     string     `json:"subject"`
	Time        time.Time  `json:"time"`
	ContentType string     `json:"datacontenttype"`
	EEPVersion  string     `json:"eep_version"`
	Data        NoticeData `json:"data"`
}

// NoticeData has only what the status shows, so no secret and nothing of an event.
type NoticeData struct {
	SubscriptionID string `json:"subscription_id"`
	// Owner is written even if it is empty, as subscriptions to notices select by it.
	Owner        string            `json:"owner"`
	Cause        string            `json:"cause"`
	Reason       state.PauseReason `json:"reason,omitempty"`
	FailingSince time.Time         `json:"failing_since,omitzero"`
	ExpiresAt    time.Time         `json:"expires_at,omitzero"`
	Gaps         []state.Gap       `json:"gaps,omitempty"`
}

// newNotice takes as change a text that tells this notice from the subscription's others of its kind.
func newNotice(kind, change string, status *state.Status, data NoticeData, now time.Time) Notice {
	data.SubscriptionID, data.Owner = status.SubscriptionID, status.Owner
	return Notice{
		SpecVersion: "1.0", ID: kind + "-" + statusrecord.Digest(status.SubscriptionID, status.Owner+"\x00"+change),
		Source: noticeSource, Type: noticeTypePrefix + kind,
		Subject: status.SubscriptionID, Time: stamp(now), ContentType: "application/json", EEPVersion: "0.1", Data: data,
	}
}

// recollection is what the notices topic says of a subscription.
type recollection struct {
	// failingAt is the time of a failing notice that no recovered one follows.
	failingAt time.Time
	// expiresAt is that of the last expiring notice.
	expiresAt time.Time
	// These got those two notices. The id may be another owner's by now.
	failingOwner, expiringOwner string
}

// NeedsRecall must be asked before notices are turned on. It reports whether the first release has written statuses,
// and so has dropped what the notices had told. Recall should then be given the notices topic first, in order.
func (r *Registrar) NeedsRecall() bool {
	if r.noticesOn {
		return false
	}
	r.recalled = make(map[string]recollection)
	r.table.Read(func(v table.View) {
		for id := range v.IDs() {
			if s := v.Entry(id).Status; s != nil && (s.Tracking.Told == nil || s.Tracking.Told.Forgotten) {
				r.recalled[id] = recollection{}
			}
		}
	})
	return len(r.recalled) > 0
}

// Recall takes the value of a record in the notices topic.
func (r *Registrar) Recall(value []byte) {
	var n Notice
	if json.Unmarshal(value, &n) != nil {
		return
	}
	known, wanted := r.recalled[n.Subject]
	if !wanted {
		return
	}
	switch strings.TrimPrefix(n.Type, noticeTypePrefix) {
	case failing:
		known.failingAt, known.failingOwner = n.Time, n.Data.Owner
	case recovered:
		known.failingAt = time.Time{}
	case expiring:
		known.expiresAt, known.expiringOwner = n.Data.ExpiresAt, n.Data.Owner
	}
	r.recalled[n.Subject] = known
}
