package logio

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	scanFetchBytes = 1 << 20
	badBatchTries  = 4
)

var errScanned = errors.New("the scan has reached its end")

// Scanner serves one goroutine. It never waits for new records, so it may share a client.
type Scanner struct {
	topic   string
	reader  *Reader
	decoder *Decoder
	log     *slog.Logger
}

// NewScanner returns a scanner of one partition.
func NewScanner(cl *kgo.Client, topic string, partition int32, log *slog.Logger) *Scanner {
	reader := NewReader(cl, Topic{Name: topic}, partition, scanFetchBytes)
	return &Scanner{topic: topic, reader: reader, decoder: NewDecoder(), log: log}
}

// Scan visits in order the records from the offset from up to, but without, the offset to.
// It passes over what retention has removed. A record is valid only during its visit.
// Since somebody waits for the result, a BadBatch that stays bad is an error.
func (s *Scanner) Scan(ctx context.Context, from, to int64, visit func(*event.Record) error) error {
	visitAll := func(records []event.Record) error {
		for i := 0; i < len(records) && records[i].Offset < to; i++ {
			if err := visit(&records[i]); err != nil {
				return err
			}
		}
		if len(records) > 0 && records[len(records)-1].Offset >= to-1 {
			return errScanned
		}
		return nil
	}
	for next := At(from); next.Offset < to; {
		var (
			f       *Fetch
			refusal error
			tries   int
		)
		err := kafkaconn.Retry(ctx, s.log, "reading topic "+s.topic, func() (err error) {
			if f, err = s.reader.Fetch(ctx, next, 0); err == nil {
				refusal, err = s.reader.decode(s.decoder, f, &next, visitAll)
			}
			if BadBatch(err) {
				if next.Offset >= to {
					return nil
				}
				if tries++; tries == badBatchTries {
					return kafkaconn.Final(err)
				}
			}
			return err
		})
		if errors.Is(refusal, errScanned) {
			return nil
		}
		if err = cmp.Or(err, refusal); err != nil || f.AtEnd || f.Truncated {
			return err
		}
	}
	return nil
}
