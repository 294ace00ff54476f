package logio

import (
	"errors"
	"fmt"
)

// The faults of a record batch. Reading stops in front of such a batch, and nothing is skipped.
var (
	// ErrCorrupt means that a batch fails its checksum or is not in Kafka's format.
	ErrCorrupt = errors.New("the record batch is corrupt")
	// ErrOverLimit means that a batch cannot be read in bounded memory.
	ErrOverLimit = errors.New("the record batch is over a limit")
)

// What a batch may ask of a reader's memory. Its size once decompressed has no limit, as it is read as a stream.
const (
	// The window of zstd's highest level.
	mostZstdWindow = 128 << 20
	// A snappy block can only be decompressed whole.
	mostSnappyBlock = 128 << 20
	// So can a message set from before Kafka 0.11, whose offsets count back from its last message.
	mostMessageSet = 64 << 20
	// The key and headers of a record whose value has to be cut.
	mostBesideValue = 1 << 20
	// The longest value that a Tail or Scanner takes whole from a compressed batch.
	defaultValueBytes = 64 << 20
)

// CutHeader is added to a record whose value was too long to hold, and gives its real length.
const CutHeader = "eep-value-cut-from"

// BadBatch reports whether err is the fault of a record batch, and not of the way to it.
func BadBatch(err error) bool { return errors.Is(err, ErrCorrupt) || errors.Is(err, ErrOverLimit) }

func corrupt(why string) error {
	return fmt.Errorf("%w: %s: if that lasts, check the broker's disk and the producer", ErrCorrupt, why)
}

func overLimit(what string, got, limit uint64, fix string) error {
	return fmt.Errorf("%w: %s is %d, and the limit is %d: have the producer %s", ErrOverLimit, what, got, limit, fix)
}
