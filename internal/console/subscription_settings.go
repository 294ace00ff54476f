package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

// setting is one line of what a subscription is set to. Code is what a user wrote, and Text our own words.
type setting struct {
	Name, Text string
	Code       []string
}

type settings []setting

// text and code leave out what is not set.
func (s *settings) text(name, text string) {
	if text != "" {
		*s = append(*s, setting{Name: name, Text: text})
	}
}

func (s *settings) code(name string, values ...string) {
	if len(values) > 0 && values[0] != "" {
		*s = append(*s, setting{Name: name, Code: values})
	}
}

func (s *settings) time(name string, t time.Time) {
	if !t.IsZero() {
		s.text(name, utc(t))
	}
}

func settingsOf(v manage.View) (s settings) {
	if v.Subscription != nil {
		s.addSelection(v.Subscription)
		if v.Reading == nil {
			s.addSending(v.Subscription, v.HeaderNames)
		}
		for _, name := range slices.Sorted(maps.Keys(v.Metadata)) {
			s.code("Metadata", name+": "+v.Metadata[name])
		}
	}
	if v.Reading != nil {
		s.code("Stream at", v.StreamURL)
		s.code("Pages at", v.EventsURL)
	}
	s.text("Owner", v.Owner)
	s.time("Created", v.CreatedAt)
	s.time("Changed", v.UpdatedAt)
	s.time("Lease ends", v.ExpiresAt)
	return s
}

func (s *settings) addSelection(sub *state.Subscription) {
	s.code("Event types", sub.EventTypes...)
	if sub.AllOwners {
		s.text("Feed", "Notices of all owners")
	} else if sub.Feed == state.FeedNotices {
		s.text("Feed", "Notices")
	}
	s.code("Source", sub.SourceDID)
	s.code("Tier", sub.Tier)
	if sub.Filter != nil {
		s.code("Filter", sub.Filter.Describe())
	}
	if sub.Scope != nil {
		s.code("Scope", sub.Scope.Describe())
	}
	s.code("Fields", sub.Fields...)
	s.code("Template", string(sub.Template))
	s.position("Starts from", sub.StartFrom)
	if sub.Seek != nil {
		s.position("Last moved to", sub.Seek.To)
	}
}

func (s *settings) position(name, text string) {
	if t, isTime := manage.ParseTime(text); isTime {
		s.time(name, t)
	} else {
		s.code(name, text)
	}
}

func (s *settings) addSending(sub *state.Subscription, headerNames []string) {
	s.code("Endpoint", sub.DeliveryURL)
	s.code("Format", sub.DeliveryFormat)
	s.code("Headers", headerNames...)
	if sub.OAuth2 != nil {
		s.code("OAuth 2", sub.OAuth2.ClientID, sub.OAuth2.TokenURL)
	}
	if sub.TLS != nil && sub.TLS.CA != "" {
		s.text("Trusts", "A certificate authority of its own")
	}
	if sub.TLS != nil && sub.TLS.Cert != "" {
		s.text("Presents", "A client certificate")
	}
	batches := "One event a request"
	if sub.MaxBatchSize > 1 {
		batches = fmt.Sprintf("Up to %s or %s bytes", plural.Count(sub.MaxBatchSize, "event"), number(sub.MaxBatchBytes))
		if sub.MaxBatchWaitMS != nil {
			batches += ", gathered for up to " + milliseconds(int64(*sub.MaxBatchWaitMS))
		}
	}
	s.text("Batches", batches)
	if sub.MaxInFlightPerPartition > 1 {
		s.text("At once", plural.Count(sub.MaxInFlightPerPartition, "request")+" for each partition")
	}
	if sub.MaxRequestsPerSecond > 0 {
		s.text("Rate", fmt.Sprintf("At most %g a second", sub.MaxRequestsPerSecond))
	}
	if sub.TimeoutMS > 0 {
		s.text("Timeout", milliseconds(int64(sub.TimeoutMS)))
	}
	s.text("Splits a batch on", strings.Trim(fmt.Sprint(sub.SplitOn), "[]"))
	exhausted := map[string]string{state.DeadLetter: "Set the events aside as dead letters"}
	s.text("If retries run out", cmp.Or(exhausted[sub.OnExhausted], "Hold the events"))
	s.code("Webhook id", sub.WebhookID)
}
