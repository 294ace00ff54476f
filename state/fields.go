package state

import (
	"bytes"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const maxMetadata = 10

var (
	recordFields = []string{
		"event_types", "delivery_url", "delivery_secret", "previous_delivery_secret", "source_did", "filter", "tier",
		"delivery_method", "delivery_format", "max_batch_size", "max_batch_wait_ms", "max_batch_bytes",
		"max_in_flight_per_partition", "headers", "lease_seconds", "paused", "start_from", "seek", "on_exhausted",
		"verify_intent", "metadata", "gate_proofs", "owner", "subscription_id", "scope", "feed", "all_owners",
		"timeout_ms", "max_requests_per_second", "oauth2", "tls", "split_on", "webhook_id", "sealed", "fields", "template",
	}
	seekFields = []string{"id", "to"}
)

// setField reads one of recordFields. The problem's pointer is relative to the field.
func (s *Subscription) setField(name string, v jsonValue) (problem *Problem) {
	if v.isNull() {
		return nil
	}
	switch name {
	case "subscription_id":
		s.ID, problem = v.nonEmptyText()
	case "event_types":
		s.EventTypes, problem = list(v, jsonValue.text)
	case "source_did":
		s.SourceDID, problem = v.nonEmptyText()
	case "tier":
		s.Tier, problem = v.nonEmptyText()
	case "filter":
		s.Filter, problem = parseFilter(v)
	case "fields":
		s.Fields, problem = list(v, jsonValue.text)
	case "template":
		s.Template = parseTemplate(v)
	case "delivery_url":
		s.DeliveryURL, problem = parseURL(v, `send them with "headers"`)
	case "delivery_secret":
		s.DeliverySecret, problem = parseSecret(v)
	case "previous_delivery_secret":
		s.PreviousDeliverySecret, problem = parseSecret(v)
	case "delivery_method":
		s.DeliveryMethod, problem = v.oneOf(MethodWebhook, MethodSSE)
	case "delivery_format":
		s.DeliveryFormat, problem = v.oneOf(FormatStructured, FormatStrict, FormatBinary)
	case "headers":
		s.Headers, problem = parseHeaders(v)
	case "max_batch_size":
		s.MaxBatchSize, problem = v.wholeNumber(1, 1000)
	case "max_batch_wait_ms":
		*s.MaxBatchWaitMS, problem = v.wholeNumber(0, 60_000)
	case "max_batch_bytes":
		s.MaxBatchBytes, problem = v.wholeNumber(1<<10, 16<<20)
	case "max_in_flight_per_partition":
		s.MaxInFlightPerPartition, problem = v.wholeNumber(1, 64)
	case "lease_seconds":
		s.LeaseSeconds, problem = parseLease(v)
	case "paused":
		s.Paused, problem = v.boolean()
	case "start_from":
		s.StartFrom, problem = parseStart(v)
	case "seek":
		s.Seek, problem = parseSeek(v)
	case "on_exhausted":
		s.OnExhausted, problem = v.oneOf(Hold, DeadLetter)
	case "verify_intent":
		*s.VerifyIntent, problem = v.boolean()
	case "metadata":
		s.Metadata, problem = v.textsByName(maxMetadata, nil)
	case "gate_proofs":
		s.GateProofs = bytes.Clone(v)
	case "owner":
		s.Owner, problem = v.text()
	case "scope":
		s.Scope, problem = parseFilter(v)
	case "feed":
		if s.Feed, problem = v.oneOf(feedEvents, FeedNotices); s.Feed == feedEvents {
			s.Feed = ""
		}
	case "all_owners":
		s.AllOwners, problem = v.boolean()
	case "timeout_ms":
		s.TimeoutMS, problem = v.wholeNumber(100, 120_000)
	case "max_requests_per_second":
		s.MaxRequestsPerSecond, problem = parseRate(v)
	case "oauth2":
		s.OAuth2, problem = parseOAuth2(v)
	case "tls":
		s.TLS, problem = parseTLS(v)
	case "split_on":
		s.SplitOn, problem = parseSplitOn(v)
	case "webhook_id":
		s.WebhookID, problem = v.oneOf(WebhookIDEvent, WebhookIDUnique)
	case "sealed":
		s.Sealed, problem = v.nonEmptyText()
	}
	return problem
}

func list[T any](v jsonValue, parse func(jsonValue) (T, *Problem)) ([]T, *Problem) {
	if v[0] != '[' {
		return nil, v.wrongType("an array")
	}
	items := []T{}
	for i, element := range jsonscan.Elements(v) {
		item, problem := parse(element)
		if problem != nil {
			return nil, problem.under(strconv.Itoa(i))
		}
		items = append(items, item)
	}
	return items, nil
}

func parseStart(v jsonValue) (string, *Problem) {
	start, problem := v.text()
	if problem != nil || start == Now || start == Earliest {
		return start, problem
	}
	if _, err := time.Parse(time.RFC3339, start); err != nil {
		return "", invalid("", "must be %q, %q or an RFC 3339 time such as 2026-01-31T12:00:00Z, not %q", Now, Earliest, excerpt(start))
	}
	return start, nil
}

func parseSeek(v jsonValue) (*Seek, *Problem) {
	var seek Seek
	problem := v.fields(seekFields, func(name string, v jsonValue) (problem *Problem) {
		if name == "id" {
			seek.ID, problem = v.text()
		} else {
			seek.To, problem = parseStart(v)
		}
		return problem
	})
	switch {
	case problem != nil:
		return nil, problem
	case seek.ID == "":
		return nil, invalid("/id", "is required: give any text that no earlier seek of this subscription had")
	case seek.To == "":
		return nil, invalid("/to", "is required: give %q, %q or an RFC 3339 time", Now, Earliest)
	}
	return &seek, nil
}
