// Package state holds the records that users exchange with eep-stream through Kafka: the
// [Subscription] that they write, and the [Status] that answers it.
//
// The processors' own copy of those topics, and their private formats, are under internal/state.
package state
