package store

import (
	"context"
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/apikey"
)

const (
	// Two waits must fit well inside KeysFreshFor, as the topic counts as seen when the fetch was sent.
	keysWait = 300 * time.Millisecond
	// A reading that ended is followed by another no sooner than this.
	keysPause = 250 * time.Millisecond
	// A topic that is off is tried this often, and whenever it is wanted.
	keysOffPause = 30 * time.Second
	// A transaction that hides the topic's end for this long is named in the log.
	keysHiddenFor = 5 * time.Second
)

// readKeys returns only when ctx ends: the keys are optional, so no fault of their topic stops the process.
// Each reading starts from the beginning, which also covers a topic that was truncated or made again.
func (s *Store) readKeys(ctx context.Context) error {
	for k, told := s.Keys, ""; ; {
		err := s.readKeysOnce(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		off, _ := errors.AsType[KeysOffError](err)
		if kafkaconn.Permanent(err) {
			off.Reason = kafkaconn.Explain(err, "reading topic "+s.Names.Keys).Error()
		}
		k.update(func() {
			if k.loaded {
				told = ""
			}
			k.byID, k.loaded, k.off = nil, false, off.Reason
			k.edits++
			k.readings++
		})
		// A command says this in its error.
		if off.Reason != "" && off.Reason != told && s.Validator != nil {
			told = off.Reason
			s.Logger.Warn("a feature is off", "feature", "stored API keys", "topic", s.Names.Keys, "reason", off.Reason)
		}
		if err := kafkaconn.Sleep(ctx, keysPause); err != nil {
			return err
		}
		if off.Reason != "" {
			select {
			case <-k.wanted:
			case <-time.After(keysOffPause):
			case <-ctx.Done():
			}
		}
	}
}

func (s *Store) readKeysOnce(ctx context.Context) error {
	var off string
	err := kafkaconn.Ask(ctx, s.Logger, "looking up topic "+s.Names.Keys, func(ctx context.Context) (err error) {
		off, err = topics.KeysOff(ctx, s.client, s.Names)
		return err
	})
	if err != nil {
		return err
	} else if off != "" {
		return KeysOffError{off}
	}
	tail, err := logio.NewTail(s.KafkaOptions, s.Names.Keys, s.Logger)
	if err != nil {
		return err
	}
	defer tail.Close()

	s.Keys.update(func() { s.Keys.byID = make(map[string]*apikey.Record) })
	for wait, lastSeen, told := time.Duration(0), time.Now(), false; ; {
		// A tail would wait for ever for a topic that was deleted.
		reading, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
		f, err := tail.Read(reading, wait, s.applyKeys)
		cancel()
		if err != nil {
			return err
		}
		var seenAtEnd time.Time
		// What lies behind an open transaction may be a revocation.
		switch ends := tail.Trouble(); {
		case !f.AtEnd:
		case tail.Next() >= ends.End:
			seenAtEnd, lastSeen, told = f.Asked, f.Asked, false
		case !told && time.Since(lastSeen) > keysHiddenFor:
			told = true
			s.Logger.Warn("stored API keys cannot be checked", "cause", OpenTransaction{Topic: s.Names.Keys, Offset: ends.StableEnd}.Error())
		}
		if f.AtEnd {
			wait = keysWait
		}
		if wasOff := s.Keys.reached(tail.Next(), f.AtEnd, seenAtEnd); wasOff {
			s.Logger.Info("a feature is on again", "feature", "stored API keys", "topic", s.Names.Keys)
		}
	}
}

func (k *Keys) reached(next int64, atEnd bool, seenAtEnd time.Time) (wasOff bool) {
	k.update(func() {
		wasOff = k.off != ""
		k.next, k.loaded, k.off = next, k.loaded || atEnd, ""
		k.sawEnd(seenAtEnd)
	})
	return wasOff
}

func (s *Store) applyKeys(records []event.Record) error {
	decoded := make(map[string]*apikey.Record, len(records))
	for i := range records {
		r := &records[i]
		// The record's key is not logged unless it is an id: someone may have put a token there.
		switch id := string(r.Key); {
		case len(r.Value) == 0:
			decoded[id] = nil
		case !apikey.IsID(id):
			s.Logger.Warn("ignoring a foreign record in the keys topic", "topic", r.Topic, "offset", r.Offset)
		default:
			decoded[id] = apikey.Decode(id, r.Value)
			if cause := decoded[id].Unreadable; cause != nil {
				s.Logger.Warn("a stored API key cannot be read, and is refused", "key_id", id, "topic", r.Topic, "offset", r.Offset, "cause", cause)
			}
		}
	}
	s.Keys.update(func() {
		for id, r := range decoded {
			if r == nil {
				delete(s.Keys.byID, id)
			} else {
				s.Keys.byID[id] = r
			}
		}
		s.Keys.edits += len(decoded)
	})
	return nil
}
