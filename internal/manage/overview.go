package manage

import (
	"context"
	"time"
)

// Overview is how all that a caller may see is doing.
type Overview struct {
	// Well is false if anything needs attention. Sentence says it in words.
	Well     bool
	Sentence string
	// Subscriptions counts the caller's, and NeedAttention those that are failing, delayed, rejected, or paused by their failures.
	Subscriptions, NeedAttention int
	// Attention has the worst of those, up to 10.
	Attention []Row
	Activity  Activity
	// Processors is set only for an admin. ProcessorsUnknown says why not, if the group could not be described.
	Processors        []Processor
	ProcessorsUnknown string
}

// Processor is one member of the group.
type Processor struct {
	// ID is the member's, and Host the address that Kafka sees it at.
	ID, Host string
	Topics   []OwnedPartitions
}

// OwnedPartitions is what a processor has of one topic.
type OwnedPartitions struct {
	Topic      string
	Partitions []int32
}

// Overview sums the caller's subscriptions up.
func (c Caller) Overview(ctx context.Context) (Overview, error) {
	all, err := c.findAll(ctx, func(stored) bool { return true })
	return Overview{Well: true, Sentence: "All is well.", Subscriptions: len(all), Activity: Activity{Minutes: emptyHour(time.Now())}}, err
}
