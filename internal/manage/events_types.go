package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	mostSampleBytes    = 8 << 10
	mostCatalogueBytes = 256 << 10
	sampleTextBytes    = 100
	sampleElements     = 2
	// A filter's path has up to this many segments.
	sampleDepth = 8
)

// EventType is one type among the recent events.
type EventType struct {
	Type  string `json:"type"`
	Count int    `json:"count"`
	// Sample is the newest event of the type, with no fields or template applied.
	Sample json.RawMessage `json:"sample"`
	// Shortened means that the sample's long strings and arrays are cut, and perhaps its deepest objects emptied.
	Shortened bool `json:"shortened,omitempty"`
}

// EventTypes counts the types of the newest page of events that q selects, and returns the most common first.
// Of q it takes the selection, and MaxBytes for all samples together.
func (c Caller) EventTypes(ctx context.Context, q EventsQuery) (types []EventType, err error) {
	budget := cmp.Or(q.MaxBytes, mostCatalogueBytes)
	q.Cursor, q.From, q.Since, q.Until = "", "", "", ""
	q.Limit, q.MaxBytes, q.Wait, q.NewestFirst = MostPageEvents, MostPageBytes, 0, true
	err = c.read(ctx, q, func(ctx context.Context, r reading) error {
		r.query.Shape = nil
		ctx, cancel := context.WithTimeout(ctx, longestRead)
		defer cancel()
		return c.history.Read(ctx, r.query, func(p history.Page) error {
			types = catalogue(p.Events, budget)
			return c.requireKey(ctx)
		})
	})
	if err != nil {
		return nil, err
	}
	return types, nil
}

// catalogue takes events with the newest first, and keeps none of their bytes.
func catalogue(events []Event, budget int) []EventType {
	types, places := []EventType{}, make(map[string]int)
	for _, e := range events {
		place, known := places[e.Type]
		if !known {
			place = len(types)
			places[e.Type], types = place, append(types, EventType{Type: e.Type, Sample: e.Body})
		}
		types[place].Count++
	}
	for i := range types {
		types[i].Sample, types[i].Shortened = sampleOf(types[i].Sample, min(mostSampleBytes, budget/len(types)))
	}
	slices.SortFunc(types, func(a, b EventType) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Type, b.Type))
	})
	return types
}

// sampleOf copies an envelope, or as much of its outline as fits. A sample is for finding paths, so depth is given up last.
func sampleOf(envelope []byte, most int) (sample []byte, shortened bool) {
	if envelope = jsonscan.Trim(envelope); len(envelope) <= most {
		return slices.Clone(envelope), false
	}
	for depth := sampleDepth; depth > 0; depth-- {
		if sample = appendOutline(sample[:0], envelope, depth, most); len(sample) <= most {
			return sample, true
		}
	}
	return []byte("{}"), true
}

// appendOutline gives up once dst is longer than most.
func appendOutline(dst, value []byte, depth, most int) []byte {
	separate := func(dst []byte, first int) []byte {
		if len(dst) > first {
			return append(dst, ',')
		}
		return dst
	}
	switch first := len(dst) + 1; {
	case value[0] == '{':
		dst = append(dst, '{')
		for m := range jsonscan.Members(value) {
			if depth == 0 || len(dst) > most {
				break
			}
			dst = append(append(separate(dst, first), value[m.Start:m.NameEnd]...), ':')
			dst = appendOutline(dst, m.Value, depth-1, most)
		}
		return append(dst, '}')
	case value[0] == '[':
		dst = append(dst, '[')
		for i, element := range jsonscan.Elements(value) {
			if depth == 0 || i == sampleElements {
				break
			}
			dst = appendOutline(separate(dst, first), element, depth-1, most)
		}
		return append(dst, ']')
	case jsonscan.IsString(value):
		if text := jsonscan.Text(value); len(text) > sampleTextBytes {
			return jsonscan.AppendQuoted(dst, []byte(strings.ToValidUTF8(string(text[:sampleTextBytes]), "")+"…"))
		}
	}
	return append(dst, value...)
}
