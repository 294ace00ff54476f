package stall

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

const (
	// RenewEvery is how often a report is written again while it holds. One that has not been for
	// ExpiresAfter is that of a processor that died.
	RenewEvery   = 10 * time.Second
	ExpiresAfter = 3*RenewEvery + 5*time.Second

	keyPrefix = "stalls/"
)

// Report is one processor's stalls, as a record of the checkpoints topic. It has none while nothing waits.
type Report struct {
	Version int `json:"v"`
	// Run is random, and tells this run of the processor from any other.
	Run string `json:"run"`
	// Host tells the operator which processor it is.
	Host   string    `json:"host"`
	At     time.Time `json:"at"`
	Stalls []Stall   `json:"stalls"`
}

// Key returns the key of the report's record.
func (r *Report) Key() []byte { return []byte(keyPrefix + r.Run) }

// Encode returns the value of the report's record, which is nil for one without stalls.
func (r *Report) Encode() ([]byte, error) {
	if len(r.Stalls) == 0 {
		return nil, nil
	}
	versioned := *r
	versioned.Version = format.Version
	value, err := json.Marshal(versioned)
	if err != nil {
		return nil, fmt.Errorf("encoding the report of stalls: %w", err)
	}
	return value, nil
}

// Decode reports false for a record of another kind. Nothing rests on a report, so one that was withdrawn
// or cannot be read is simply one without stalls.
func Decode(record *event.Record) (r Report, isReport bool) {
	run, isReport := bytes.CutPrefix(record.Key, []byte(keyPrefix))
	if !isReport {
		return r, false
	}
	if json.Unmarshal(record.Value, &r) != nil {
		r = Report{}
	}
	r.Run = string(run)
	return r, true
}
