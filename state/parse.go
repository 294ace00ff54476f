package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	feedEvents         = "events"
	defaultBatchWaitMS = 1000
	defaultBatchBytes  = 1 << 20
	maxIDBytes         = 128
)

// ParseSubscription reads a record of the subscriptions topic and fills in every default.
//
// It is strict, since an ignored field could widen a subscription: an unknown or repeated field, a
// wrong type or a value out of range is an error, always a [*Problem] and always safe to log. What
// depends on a processor's settings is not checked: whether the tier exists and the target is allowed.
// A sealed record is not opened, and so has no URL or secret. Its seal does not count towards [MaxSubscriptionBytes].
func ParseSubscription(key string, value []byte) (*Subscription, error) {
	if !validID(key) {
		return nil, invalid("", "the record's key is the subscription's id, which must be 1 to %d of A-Z a-z 0-9 . _ : -", maxIDBytes)
	}
	s, problem := parseRecord(value)
	if problem == nil {
		problem = s.checkComplete(key)
	}
	if problem != nil {
		return nil, problem
	}
	s.ID = key
	return s, nil
}

// ParseSelection reads the part of a subscription that selects events. It needs no other field, but
// checks those that are there as [ParseSubscription] does.
func ParseSelection(value []byte) (filter.Selection, error) {
	s, problem := parseRecord(value)
	if problem != nil {
		return filter.Selection{}, problem
	}
	return s.Selection, nil
}

// tooLong leaves a seal out of the count: it is longer than what it hides, which is counted once it is opened.
func tooLong(value []byte) bool {
	size := len(value)
	if object := jsonscan.Trim(value); size > MaxSubscriptionBytes && size <= 2*MaxSubscriptionBytes && jsonscan.Check(object) == nil && object[0] == '{' {
		for m := range jsonscan.Members(object) {
			if string(m.Name) == "sealed" && jsonscan.IsString(m.Value) {
				size -= len(m.Value)
			}
		}
	}
	return size > MaxSubscriptionBytes
}

func parseRecord(value []byte) (*Subscription, *Problem) {
	if tooLong(value) {
		return nil, invalid("", "the record has %d bytes, and at most %d are allowed", len(value), MaxSubscriptionBytes)
	}
	value = bytes.TrimPrefix(value, []byte("\uFEFF"))
	if fault := jsonscan.Check(value); fault != nil {
		return nil, syntaxProblem(value, fault)
	}
	s := &Subscription{
		DeliveryMethod:          MethodWebhook,
		DeliveryFormat:          FormatStructured,
		MaxBatchSize:            1,
		MaxBatchWaitMS:          new(defaultBatchWaitMS),
		MaxBatchBytes:           defaultBatchBytes,
		MaxInFlightPerPartition: 1,
		StartFrom:               Now,
		OnExhausted:             Hold,
		VerifyIntent:            new(true),
	}
	if problem := jsonValue(bytes.TrimSpace(value)).fields(recordFields, s.setField); problem != nil {
		return nil, problem
	}
	if s.EventTypes == nil {
		return nil, invalid("/event_types", `is required: list the types to receive, such as ["com.example.entity.*"]`)
	}
	if err := s.Validate(); err != nil {
		if refusal, ok := errors.AsType[*filter.Error](err); ok {
			return nil, invalid(refusal.Pointer, "%s", refusal.Detail)
		}
		return nil, invalid("", "%v", err)
	}
	if problem := cmp.Or(s.checkSaved(), s.checkShape(), s.checkAgreement()); problem != nil {
		return nil, problem
	}
	return s, nil
}

// checkAgreement refuses fields that are valid alone but not together.
func (s *Subscription) checkAgreement() *Problem {
	switch {
	case s.DeliveryFormat == FormatBinary && s.MaxBatchSize > 1:
		return invalid("/max_batch_size", "must be 1 with the binary format, which has no batches: use %q to batch", FormatStrict)
	case s.AllOwners && s.Feed != FeedNotices:
		return invalid("/all_owners", `is only for notices: add "feed": "notices", or leave it out`)
	case s.Sealed != "" && s.clearField() != "":
		return invalid("/"+s.clearField(), `must not stand beside "sealed": change a sealed subscription with --seal-keys, or write it wholly in the clear`)
	case s.TLS != nil && hasScheme(s.DeliveryURL, "http://") && (s.OAuth2 == nil || hasScheme(s.OAuth2.TokenURL, "http://")):
		return invalid("/tls", "has no effect on an http:// URL: use https://, or leave it out")
	}
	for name := range s.Headers {
		if s.OAuth2 != nil && strings.EqualFold(name, "Authorization") {
			return invalid("", `is set by "oauth2": leave one of them out`).under(name).under("headers")
		}
	}
	return nil
}

func hasScheme(url, scheme string) bool {
	return strings.EqualFold(url[:min(len(url), len(scheme))], scheme)
}

// clearField names one of the fields that belong in a seal, if any is set.
func (s *Subscription) clearField() string {
	switch {
	case s.DeliveryURL != "":
		return "delivery_url"
	case s.DeliverySecret != "":
		return "delivery_secret"
	case s.PreviousDeliverySecret != "":
		return "previous_delivery_secret"
	case s.Headers != nil:
		return "headers"
	case s.OAuth2 != nil:
		return "oauth2"
	case s.TLS != nil:
		return "tls"
	}
	return ""
}

func (s *Subscription) checkComplete(key string) *Problem {
	switch {
	case s.ID != "" && s.ID != key:
		return invalid("/subscription_id", "must equal the record's key %q, or be left out", key)
	case s.Sealed != "" || s.DeliveryMethod == MethodSSE:
	case s.DeliveryURL == "":
		return invalid("/delivery_url", `is required: give the https:// URL to deliver to, or "delivery_method": "sse" to read without one`)
	case s.DeliverySecret == "":
		return invalid("/delivery_secret", "is required: give %d or more characters to sign requests with", minSecretLength)
	}
	return nil
}

// syntaxProblem says where value is broken but not what stands there, which may be part of a secret.
func syntaxProblem(value []byte, fault *jsonscan.Fault) *Problem {
	read := value[:min(fault.Offset, len(value))]
	place := fmt.Sprintf("line %d, column %d", bytes.Count(read, []byte("\n"))+1, len(read)-bytes.LastIndexByte(read, '\n'))
	switch fault.Cause {
	case jsonscan.InvalidUTF8:
		return invalid("", "the record is not UTF-8 at %s: write it as JSON in UTF-8", place)
	case jsonscan.TooDeep:
		return invalid("", "the record is nested more than %d deep at %s", jsonscan.MaxDepth, place)
	}
	return invalid("", "the record is not valid JSON at %s", place)
}

func validID(id string) bool {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:-"
	return id != "" && len(id) <= maxIDBytes && strings.Trim(id, allowed) == ""
}

func invalid(pointer, format string, args ...any) *Problem {
	return &Problem{Status: 400, Title: "invalid subscription", Pointer: pointer, Detail: fmt.Sprintf(format, args...)}
}
