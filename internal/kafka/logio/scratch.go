package logio

import (
	"sync"

	"github.com/eep-stream/eep-stream/event"
)

const (
	mostKnownKeys   = 256
	longestKnownKey = 128
)

// scratch holds a chunk's records, and is used again for the next.
type scratch struct {
	records []event.Record
	headers []event.Header
	// So many of each may still point into a fetch.
	usedRecords, usedHeaders int

	// A header's key is a string, which must not point into memory that is used again. So that it is not
	// allocated for each record, lastKeys has the last record's keys by their place, and keys has more.
	lastKeys [32]string
	keys     map[string]string
}

var scratches = sync.Pool{New: func() any { return &scratch{keys: make(map[string]string)} }}

func newScratch() *scratch {
	s, _ := scratches.Get().(*scratch)
	return s
}

func (s *scratch) rewind() {
	s.usedRecords, s.usedHeaders = max(s.usedRecords, len(s.records)), max(s.usedHeaders, len(s.headers))
	s.records, s.headers = s.records[:0], s.headers[:0]
}

func (s *scratch) release() {
	if s == nil {
		return
	}
	s.rewind()
	clear(s.records[:s.usedRecords])
	clear(s.headers[:s.usedHeaders])
	s.usedRecords, s.usedHeaders = 0, 0
	if cap(s.headers) <= 2*chunkHeaders {
		scratches.Put(s)
	}
}

// key returns the key of a record's header in that place.
func (s *scratch) key(place int, text []byte) string {
	last := &s.lastKeys[place%len(s.lastKeys)]
	if *last == string(text) {
		return *last
	}
	if len(text) > longestKnownKey {
		return string(text)
	}
	key, known := s.keys[string(text)]
	if !known {
		if len(s.keys) == mostKnownKeys {
			clear(s.keys)
		}
		key = string(text)
		s.keys[key] = key
	}
	*last = key
	return key
}
