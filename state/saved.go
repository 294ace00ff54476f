package state

// checkSaved refuses in a saved selection what only a webhook has.
func (s *Subscription) checkSaved() *Problem {
	if s.DeliveryMethod != MethodSSE {
		return nil
	}
	if name := s.webhookField(); name != "" {
		return invalid("/"+name, `is only for a webhook, and with "delivery_method": "sse" nothing is sent: leave one of them out`)
	}
	return nil
}

// webhookField names a field that says how to send, if any is set. A default does not count: EEP's clients write
// delivery_format into every subscription, and a parsed record has all defaults when it is written again.
func (s *Subscription) webhookField() string {
	switch {
	case s.clearField() != "":
		return s.clearField()
	case s.Sealed != "":
		return "sealed"
	case s.DeliveryFormat != FormatStructured:
		return "delivery_format"
	case s.WebhookID != "":
		return "webhook_id"
	case s.TimeoutMS != 0:
		return "timeout_ms"
	case s.MaxRequestsPerSecond != 0:
		return "max_requests_per_second"
	case s.SplitOn != nil:
		return "split_on"
	case s.MaxBatchSize != 1:
		return "max_batch_size"
	case *s.MaxBatchWaitMS != defaultBatchWaitMS:
		return "max_batch_wait_ms"
	case s.MaxBatchBytes != defaultBatchBytes:
		return "max_batch_bytes"
	case s.MaxInFlightPerPartition != 1:
		return "max_in_flight_per_partition"
	case s.OnExhausted != Hold:
		return "on_exhausted"
	case !*s.VerifyIntent:
		return "verify_intent"
	}
	return ""
}
