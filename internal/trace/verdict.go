// Package trace decides why a subscription did or did not get an event. It does no I/O: manage gathers the evidence,
// and the simulation checks the same function against its own account.
package trace

// Verdict is one word for what became of an event, for one subscription.
type Verdict string

// The verdicts are part of the API, and so never change.
const (
	Delivered    Verdict = "delivered"
	Owed         Verdict = "owed"
	Filtered     Verdict = "filtered"
	BeforeStart  Verdict = "before_start"
	Skipped      Verdict = "skipped"
	DeadLettered Verdict = "dead_lettered"
	Invalid      Verdict = "invalid"
	Gap          Verdict = "gap"
	NotFound     Verdict = "not_found"
	Unknown      Verdict = "unknown"
)
