// Package stall names everything that can keep an event from leaving, and is the stored form in which
// a processor tells the commands of it.
package stall

import (
	"maps"
	"slices"
)

// Reason is the label of a metric, and so never changes. It is empty where nothing waits.
type Reason string

// What a partition, the table or the registrar can wait for.
const (
	Starting        Reason = "starting"
	NoGroup         Reason = "no_group"
	Restoring       Reason = "restoring"
	Fetching        Reason = "fetching"
	BadBatch        Reason = "bad_batch"
	OpenTransaction Reason = "open_transaction"
	TableBehind     Reason = "table_behind"
	BufferFull      Reason = "buffer_full"
	DeadLetters     Reason = "dead_letters"
	Saving          Reason = "saving"
	Registrar       Reason = "registrar"
	NoCoordinator   Reason = "no_transaction_coordinator"
)

// What a lane can wait for, besides what its partition does.
const (
	SettingsDiffer  Reason = "settings_differ"
	Unanswered      Reason = "unanswered"
	Challenge       Reason = "challenge"
	StartLookup     Reason = "start_lookup"
	CatchUp         Reason = "catch_up"
	RetryBuffer     Reason = "retry_buffer"
	RequestSlots    Reason = "request_slots"
	OutOfResources  Reason = "out_of_resources"
	Handover        Reason = "handover"
	BatchFilling    Reason = "batch_filling"
	RateLimit       Reason = "rate_limit"
	RetryAfter      Reason = "retry_after"
	EndpointSlow    Reason = "endpoint_slow"
	EndpointFailing Reason = "endpoint_failing"
)

type meaning struct {
	cause, fix string
	// subscribers marks what a subscriber chose or caused, and the operator cannot fix.
	subscribers bool
}

var meanings = map[Reason]meaning{
	Starting: {
		cause: "the processor is still checking its topics and loading the subscriptions",
		fix:   "if that lasts, check that it can reach the brokers",
	},
	NoGroup: {
		cause: "the processor is not a member of its group",
		fix:   "check that the group's coordinator is up, and that no member is stuck in a rebalance",
	},
	Restoring: {
		cause: "the partition's positions are still being loaded",
		fix:   "check that the state topics and the group's coordinator are available",
	},
	Fetching: {
		cause: "Kafka does not deliver the next records",
		fix:   "check the partition's leader, the network and the client's quotas",
	},
	BadBatch: {
		cause: "the next record batch cannot be decoded",
		fix:   "move the partition's leadership to a sound replica, or skip the batch with an offset reset",
	},
	OpenTransaction: {
		cause: "a producer has left a transaction open, and nothing after its first record can be read",
		fix:   "end or restart that producer, or abort the transaction with kafka-transactions.sh",
	},
	TableBehind: {
		cause: "the processor cannot read the latest subscriptions and statuses, so it matches no newer event",
		fix:   "check the leaders of the subscriptions and status topics, and the network",
	},
	BufferFull: {
		cause: "the buffer has no room for the next event",
		fix:   "raise --max-buffer-bytes, or add processors",
	},
	DeadLetters: {
		cause: "dead letters cannot be written, and nothing is read or saved past them",
		fix:   "check that the dead-letters topic exists and takes writes",
	},
	Saving: {
		cause: "positions cannot be saved, so a restart would repeat deliveries and statuses miss failures",
		fix:   "check that the checkpoints topic takes writes, and that the group's coordinator is up",
	},
	Registrar: {
		cause: "statuses cannot be written, so new and changed subscriptions are not answered",
		fix:   "check that the status topic takes writes, and that the transaction coordinator is up",
	},
	NoCoordinator: {
		cause: "Kafka has no transaction coordinator, so no subscription is answered",
		fix: "set the brokers' transaction.state.log.replication.factor and transaction.state.log.min.isr " +
			"to no more than the number of brokers",
	},
	SettingsDiffer: {
		cause: "this processor does not serve a subscription that the group has accepted",
		fix:   "give every processor the same version, flags and gates",
	},
	Unanswered: {
		cause: "the subscription's newest record, or its pause, has no status yet",
		fix:   "see the log of the registrar, which runs in the owner of partition 0",
	},
	Challenge: {
		cause: "the endpoint has not passed the intent challenge", subscribers: true,
		fix: "make it answer the GET with 200 and the value of hub.challenge",
	},
	StartLookup: {
		cause: "Kafka has not said at which offset the subscription starts",
		fix:   "check the partition's leader, and its remote storage if it has any",
	},
	CatchUp: {
		cause: "the subscription is behind, and waits for its turn to read the log again",
		fix:   "raise --max-buffer-bytes, or add processors",
	},
	RetryBuffer: {
		cause: "a batch that is due waits for room in the buffer, which other retries hold",
		fix:   "raise --max-buffer-bytes, or pause the subscriptions that hang",
	},
	RequestSlots: {
		cause: "a request waits for a free slot",
		fix:   "raise --max-requests and the limit on open files, or pause the subscriptions that hang",
	},
	OutOfResources: {
		cause: "the processor is short of files, ports, memory or CPU for its requests",
		fix:   "give it more of what it lacks, or lower --max-requests",
	},
	Handover: {
		cause: "the partition is being handed to another processor", subscribers: true,
		fix: "wait up to 10 s for the open requests to end",
	},
	BatchFilling: {
		cause: "a batch waits to fill", subscribers: true,
		fix: "lower max_batch_wait_ms",
	},
	RateLimit: {
		cause: "requests are held to the subscription's max_requests_per_second", subscribers: true,
		fix: "raise it if the endpoint allows, or raise max_batch_size so that each request carries more",
	},
	RetryAfter: {
		cause: "the endpoint has answered 429, and its Retry-After has not passed", subscribers: true,
		fix: "set max_requests_per_second to what the endpoint allows; resuming the subscription ends the wait",
	},
	EndpointSlow: {
		cause: "the endpoint has not answered a request", subscribers: true,
		fix: "make it answer sooner, or lower max_batch_size",
	},
	EndpointFailing: {
		cause: "the endpoint is failing, and later events wait behind the failed ones", subscribers: true,
		fix: "fix the endpoint, and resume the subscription to retry at once",
	},
}

// Reasons lists all of them in order.
func Reasons() []Reason { return slices.Sorted(maps.Keys(meanings)) }

// Cause says in words what is being waited for. A later release may have stored a reason that this one does not know.
func (r Reason) Cause() string {
	if m, known := meanings[r]; known {
		return m.cause
	}
	return "the processor waits for " + string(r)
}

// Fix says what to do about it.
func (r Reason) Fix() string {
	if m, known := meanings[r]; known {
		return m.fix
	}
	return "see its log"
}

// Operators reports whether the fix is the operator's. Otherwise the wait is ordinary, or the subscriber's doing.
func (r Reason) Operators() bool { return !meanings[r].subscribers }
