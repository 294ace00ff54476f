package manage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
)

// Stall is something that a processor says keeps a subscription's events waiting.
type Stall struct {
	Reason     stall.Reason `json:"reason"`
	Host       string       `json:"host"`
	Topic      string       `json:"topic,omitempty"`
	Partitions []int32      `json:"partitions,omitempty"`
	Since      time.Time    `json:"since"`
	Cause      string       `json:"cause"`
	Detail     string       `json:"detail,omitempty"`
	Fix        string       `json:"fix"`
	// Uncertain means that so many subscriptions wait for this reason that the report does not name them all.
	Uncertain bool `json:"uncertain,omitempty"`
}

// stallsOf picks what concerns the subscription, and leaves out the details of any other.
func stallsOf(id string, reports []stall.Report, now time.Time) (stalls []Stall) {
	for _, r := range reports {
		if now.Sub(r.At) > stall.ExpiresAfter {
			continue
		}
		for _, s := range r.Stalls {
			detail, named := s.Subscriptions[id]
			if s.Lanes == 0 {
				detail, named = s.Detail, true
			}
			if named || s.More && s.Reason.Operators() {
				stalls = append(stalls, Stall{
					Reason: s.Reason, Host: r.Host, Topic: s.Topic, Partitions: s.Partitions, Since: s.Since,
					Cause: s.Reason.Cause(), Detail: detail, Fix: s.Reason.Fix(), Uncertain: !named,
				})
			}
		}
	}
	slices.SortStableFunc(stalls, func(a, b Stall) int { return a.Since.Compare(b.Since) })
	return stalls
}

// stallsOnFeed is stallsOf without those of topics that the subscription does not read.
func (c Caller) stallsOnFeed(s stored, reports []stall.Report, now time.Time) []Stall {
	return slices.DeleteFunc(stallsOf(s.ID, reports, now), func(other Stall) bool {
		return other.Topic != "" && (other.Topic == c.names.Notices) != s.followsNotices()
	})
}

// ours holds if the subscription surely waits for something that only the operator can fix.
func (s Stall) ours() bool { return s.Reason.Operators() && !s.Uncertain }

// explainStalls has a sentence for each reason.
func (d Diagnosis) explainStalls() string {
	var sentences []string
	told := make(map[stall.Reason]bool)
	for _, s := range d.Stalls {
		if !told[s.Reason] {
			told[s.Reason] = true
			sentences = append(sentences, s.sentence())
		}
	}
	return strings.Join(sentences, " ")
}

func (s Stall) sentence() string {
	subject := "It waits"
	if s.Uncertain {
		subject = "Many subscriptions, perhaps this one too, wait"
	}
	if s.Topic != "" {
		subject += " on topic " + s.Topic
	}
	cause := s.Cause
	if s.Detail != "" {
		cause += " (" + s.Detail + ")"
	}
	return fmt.Sprintf("%s in the processor on %s: %s. To fix that, %s.", subject, s.Host, cause, s.Fix)
}
