package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

func (r *round) fourFields() []row {
	t := r.standard(restart, backlogEvents)
	t.strict = true
	how := fmt.Sprintf("backlog, events of %s bytes", grouped(t.corpus.meanSize()))
	whole := r.run(how+", whole", t)
	t.trimmed = true
	trimmed := r.run(how+", four fields", t)
	g := atLeast(1)
	if t.corpus == r.syntheticCorpus { // most of a small event is its attributes, which are always sent
		g = goal{}
	}
	return []row{
		whole.row(),
		trimmed.row().with("÷ whole, per CPU-second", trimmed.perCPUSecond()/whole.perCPUSecond(), g),
		figure("bytes sent ÷ whole", trimmed.figure(float64(trimmed.bodyBytes))/whole.figure(float64(whole.bodyBytes)), goal{}),
	}
}

// In both lists the tenant is the last member of data, or nearly, so that trimming cannot stop early.
var (
	syntheticFields = []string{"data.order", "data.customer.email", "data.total", "data.tenant"}
	gitHubFields    = []string{"data.action", "data.repository.full_name", "data.sender.login", "data.tenant"}
)

// trimmedCheck is how many requests there are for each that is parsed and compared with trim's events.
const trimmedCheck = 64

// trim is what the corpus's fields should make of an event, done the slow way.
func (c *corpus) trim(event []byte) ([]byte, error) {
	var envelope members
	if err := json.Unmarshal(event, &envelope); err != nil {
		return nil, err
	}
	kept, err := keep(envelope, c.fields)
	if err != nil {
		return nil, err
	}
	envelope["data"] = kept["data"]
	return envelope.encode()
}

// keep returns the members that the paths reach. No path may be the beginning of another.
func keep(object members, paths []string) (members, error) {
	kept, deeper := members{}, map[string][]string{}
	for _, path := range paths {
		if name, rest, nested := strings.Cut(path, "."); nested {
			deeper[name] = append(deeper[name], rest)
		} else if value, ok := object[name]; ok {
			kept[name] = value
		}
	}
	for name, paths := range deeper {
		var inner members
		if json.Unmarshal(object[name], &inner) != nil {
			continue // it is missing, or no object
		}
		inner, err := keep(inner, paths)
		if err == nil && len(inner) > 0 {
			kept[name], err = inner.encode()
		}
		if err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// noteTrimmedSizes completes a corpus.
func (c *corpus) noteTrimmedSizes() error {
	for i := range c.templates {
		trimmed, err := c.trim(c.templates[i].text)
		if err != nil {
			return fmt.Errorf("trimming event %d: %w", i+1, err)
		}
		c.templates[i].trimmedSize = len(trimmed)
	}
	return nil
}

// checkTrimmed compares the data of each event in a batch with what it should be. The ledger has booked them all.
func (l *ledger) checkTrimmed(body []byte) error {
	type parsed struct {
		ID   json.RawMessage
		Data map[string]any
	}
	var batch []parsed
	if err := json.Unmarshal(body, &batch); err != nil {
		return fmt.Errorf("a batch of trimmed events is not an array of envelopes: %w", err)
	}
	for _, got := range batch {
		number, _ := readDigits(bytes.TrimPrefix(got.ID, []byte(`"`+idMark)))
		if number < l.first || number >= l.first+len(l.tenants) {
			return fmt.Errorf("a trimmed event has the id %s", got.ID)
		}
		text, err := l.corpus.trim(l.corpus.event(number, l.tenants[number-l.first]))
		if err != nil {
			return err
		}
		var want parsed
		if err := json.Unmarshal(text, &want); err != nil {
			return err
		}
		if !reflect.DeepEqual(got.Data, want.Data) {
			return fmt.Errorf("event %d has the data %.300s, want %s", number, encoded(got.Data), encoded(want.Data))
		}
	}
	return nil
}
