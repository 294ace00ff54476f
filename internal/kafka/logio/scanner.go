package logio

import (
	"context"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const scanFetchBytes = 1 << 20

// Scanner serves one goroutine. Its fetches never wait, so it may share a client.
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
func (s *Scanner) Scan(ctx context.Context, from, to int64, visit func(*event.Record) error) error {
	defer s.decoder.Stop()
	for next := At(from); next.Offset < to; {
		var f *Fetch
		err := kafkaconn.Retry(ctx, s.log, "reading topic "+s.topic, func() (err error) {
			f, err = s.reader.Fetch(ctx, next, 0)
			return err
		})
		if err != nil {
			return err
		}
		if err := s.visitFetch(f, to, visit); err != nil || f.AtEnd || f.Truncated {
			return err
		}
		next = f.Next
	}
	return nil
}

func (s *Scanner) visitFetch(f *Fetch, to int64, visit func(*event.Record) error) error {
	for s.decoder.Start(f); s.decoder.More(); {
		chunk, err := s.decoder.Next()
		if err != nil {
			return err
		}
		for i := range chunk.Records {
			if chunk.Records[i].Offset >= to {
				return nil
			}
			if err := visit(&chunk.Records[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
