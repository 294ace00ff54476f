package topics

import (
	"cmp"
	"strconv"
)

// The topic settings that topics.yaml uses.
const (
	cleanupPolicy = "cleanup.policy"
	retention     = "retention.ms"
	compactionLag = "min.compaction.lag.ms"
	messageBytes  = "max.message.bytes"
	segmentBytes  = "segment.bytes"
	segmentAge    = "segment.ms"
	timestampType = "message.timestamp.type"
)

// numericSetting says how a declared number is meant.
type numericSetting struct {
	// isCeiling means that less does as well. Otherwise more does.
	isCeiling bool
	// serviceLimit is the nearest value that managed services commonly allow, if there is one.
	serviceLimit string
}

var numericSettings = map[string]numericSetting{
	retention:     {},
	compactionLag: {},
	messageBytes:  {serviceLimit: "8388608"},
	segmentBytes:  {isCeiling: true, serviceLimit: "52428800"},
	segmentAge:    {isCeiling: true},
}

// suffices reports whether have does all that want would.
func suffices(setting, have, want string) bool {
	bound, numeric := numericSettings[setting]
	had, hadErr := strconv.ParseInt(have, 10, 64)
	wanted, wantedErr := strconv.ParseInt(want, 10, 64)
	switch {
	case !numeric:
		return have == want
	case hadErr != nil || wantedErr != nil:
		// A broker's own word, such as "infinite", may well mean more: a number in its place could delete records.
		return true
	case bound.isCeiling:
		return had <= wanted
	default:
		return had >= wanted || had < 0 // no limit
	}
}

const largerSegments = "more of the topic stays uncompacted, and a processor takes longer to start"

// effects says what it costs to fall short of a setting: in any topic, or in the one whose name goes first.
var effects = map[string]string{
	cleanupPolicy:                    "the broker may delete state that is still needed",
	segmentBytes:                     largerSegments,
	segmentAge:                       largerSegments,
	"events " + cleanupPolicy:        "compaction removes events that are still owed to a subscriber, and no gap is reported",
	"events " + retention:            "a subscriber that is behind for longer than that loses events",
	"events " + messageBytes:         "Kafka refuses an event that is larger than that with its key and headers",
	"events " + timestampType:        "a start_from or seek to a time goes by the producers' timestamps",
	"subscriptions " + compactionLag: "of several changes to a subscription while no processor runs, only the last may be seen",
	"subscriptions " + timestampType: "leases and starts go by the clock of whoever writes a subscription",
	"status " + compactionLag:        "a consumer of the topic may miss a status that was soon replaced",
	"checkpoints " + messageBytes:    "fewer subscriptions can be paused or behind at once before a partition's positions cannot be saved",
	"dead-letters " + cleanupPolicy:  "compaction removes dead letters that share a key, and Kafka refuses those that have none",
	"dead-letters " + retention:      "dead letters can be listed and redriven only for that long",
	"dead-letters " + messageBytes:   "a larger dead letter is cut, and cannot be redriven",
	"notices " + cleanupPolicy:       "compaction removes all but the last of a subscription's notices, and no gap is reported",
	"notices " + retention:           "a subscriber that is behind for longer than that loses notices",
	"notices " + timestampType:       "a start among the notices goes by the processors' clocks",
	"activity " + cleanupPolicy:      "a compacted topic refuses the counts, which have no key",
	"activity " + retention:          "with less than an hour, plots and rankings begin incomplete after a restart",
	"deliveries " + cleanupPolicy:    "compaction removes all but the last of a subscription's attempts",
	"deliveries " + retention:        "the delivery log reaches back only that far",
}

func (d declaration) effect(setting string) string {
	return cmp.Or(effects[d.role+" "+setting], effects[setting])
}
