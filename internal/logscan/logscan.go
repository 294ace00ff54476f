// Package logscan reads a fixed range of a partition once.
package logscan

import (
	"context"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/logread"
	"github.com/eep-stream/eep-stream/internal/outage"
)

const fetchBytes = 1 << 20

// Scanner serves one goroutine. Its fetches never wait, so it may share a client.
type Scanner struct {
	topic   string
	reader  *logread.Reader
	decoder *logread.Decoder
	log     *slog.Logger
}

// New returns a scanner of one partition.
func New(cl *kgo.Client, topic string, partition int32, log *slog.Logger) *Scanner {
	reader := logread.NewReader(cl, logread.Topic{Name: topic}, partition, fetchBytes)
	return &Scanner{topic: topic, reader: reader, decoder: logread.NewDecoder(), log: log}
}

// Scan visits in order the records from the offset from up to, but without, the offset to.
// It passes over what retention has removed. A record is valid only during its visit.
func (s *Scanner) Scan(ctx context.Context, from, to int64, visit func(*event.Record) error) error {
	defer s.decoder.Stop()
	for next := logread.At(from); next.Offset < to; {
		var f *logread.Fetch
		err := outage.Retry(ctx, s.log, "reading topic "+s.topic, func() (err error) {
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

func (s *Scanner) visitFetch(f *logread.Fetch, to int64, visit func(*event.Record) error) error {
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
