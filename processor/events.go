package processor

import (
	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// eventsTopic is one of the topics that the group reads.
type eventsTopic struct {
	logio.Topic
	decoder event.Decoder
}
