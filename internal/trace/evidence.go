package trace

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// Evidence is what is still kept of one event and one subscription.
//
// Records, Statuses and Sightings are oldest first, and may each lack any number of their oldest items but no later
// one, since that is how compaction removes a key's records. Less evidence can only turn a verdict into Unknown.
type Evidence struct {
	Event Event
	// Created is when the subscription was created. Nothing here may be of an earlier one with the same id.
	Created time.Time
	// Records ends with the newest, and is never empty.
	Records []Record
	// Statuses ends with the newest, and is empty until the subscription has one.
	Statuses []Status
	// Sightings ends with the partition's latest checkpoint, if it has one.
	Sightings []Sighting

	// Attempts are the logged ones that held the event, oldest first.
	Attempts []deliverylog.Attempt
	// Overtaken is when the log first shows a later event of the partition delivered, or zero.
	Overtaken time.Time
	// LogCutShort means that the delivery log was not read to its end.
	LogCutShort bool
	// Letter is the event's latest dead letter for this subscription, and Refusal its latest for all.
	Letter, Refusal *Letter
	// LettersMissing means that a dead letter of the event may have expired, or lie where nobody looked.
	LettersMissing bool

	// Stall is what a processor says that the subscription waits for on the partition, or empty.
	Stall string
}

// Event is the event's place.
type Event struct {
	Topic string
	Place checkpoint.Place
	// Offset and LastOffset differ only for a removed event, of which the log may tell no more than its batch.
	Offset, LastOffset int64
	Time               time.Time
	// Misdated means that the producer's timestamp is not when the event arrived.
	Misdated bool
	// Removed means that only the delivery log or the dead letters still have it.
	Removed bool
	// Fault says why the record is no event, or is empty.
	Fault string
	// The epochs below AddedAt never got it, as it is older than the serving of its topic.
	AddedAt int64
	// The epochs below AdoptedAt read its topic from the beginning.
	AdoptedAt int64
}

// Record is a record of the subscription, tried on the event.
type Record struct {
	Offset int64
	Time   time.Time
	// Subscription is nil if the record is malformed.
	Subscription *state.Subscription
	Selects      bool
	// Why is the step or condition that the event fails.
	Why string
	// GateUnknown means that the processors may have applied a gate that Selects knows nothing of.
	GateUnknown bool
}

// Status is a record of the status topic.
type Status struct {
	Offset int64
	Time   time.Time
	*statusrecord.Record
}

// Sighting is what one checkpoint of the event's partition says of the subscription.
type Sighting struct {
	checkpoint.Entry
	StatusEnd, Resets int64
	Time              time.Time
	// Unbroken means that compaction has removed no checkpoint after this one.
	Unbroken bool
}

// Letter is a dead letter of the event.
type Letter struct {
	Time   time.Time
	Reason string
	// Resolved means that a redrive or a redelivery has delivered the event since.
	Resolved bool
}

// EpochAt returns the epoch that a checkpoint with that StatusEnd knew the subscription by, as far as the statuses tell.
func EpochAt(statuses []Status, statusEnd int64) (epoch int64, known bool) {
	for _, s := range statuses {
		if e, has := s.Epoch(); has && e < statusEnd {
			epoch, known = e, true
		}
	}
	return epoch, known
}

// Sight returns what the checkpoint says of the epoch, which is negative for none.
func Sight(c *checkpoint.Checkpoint, epoch int64, at time.Time, unbroken bool) Sighting {
	return Sighting{Entry: c.Find(epoch), StatusEnd: c.StatusEnd, Resets: c.Resets, Time: at, Unbroken: unbroken}
}
