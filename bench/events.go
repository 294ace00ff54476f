package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
)

// Every event is a copy of a template with these fixed-width places overwritten.
const (
	// idMark has no quote, so that the receiver also finds it in an event that was sent as an escaped string.
	idMark       = "~evt"
	idDigits     = 10
	tenantDigits = 7
	typePrefix   = "com.example.order."

	blankID     = idMark + "0000000000"
	blankTenant = "~tenant~"
	blankStatus = "~st~"

	syntheticBytes = 600
)

// A tenant is also the number of the subscriber that selects its events. Nobody selects a decoy.
const (
	decoyType int32 = -1 - iota
	decoyStatus
	decoyTenant
	decoyKinds = 3
)

// decoyTenantName is the tenant in an event of decoyTenant.
const decoyTenantName = "u0000000"

var selectedStatuses = []string{"paid", "sent"}

func tenantName(tenant int) string { return fmt.Sprintf("t%0*d", tenantDigits, tenant) }

type template struct {
	text                             []byte
	idAt, tenantAt, statusAt, typeAt int
	trimmedSize                      int
}

func newTemplate(text []byte) (template, error) {
	for _, place := range []string{idMark, blankTenant, blankStatus, typePrefix} {
		if bytes.Count(text, []byte(place)) != 1 {
			return template{}, fmt.Errorf("the event holds the text %q, which the benchmark needs for itself", place)
		}
	}
	at := func(place string) int { return bytes.Index(text, []byte(place)) }
	return template{text: text, idAt: at(idMark) + len(idMark), tenantAt: at(blankTenant), statusAt: at(blankStatus), typeAt: at(typePrefix)}, nil
}

// corpus makes events by number, from its templates in turn.
type corpus struct {
	name      string
	templates []template
	// fields are what a trimmed trial asks for.
	fields []string
}

func (c *corpus) size(number int, trimmed bool) int {
	t := &c.templates[number%len(c.templates)]
	if trimmed {
		return t.trimmedSize
	}
	return len(t.text)
}

func (c *corpus) meanSize() int {
	var sum int
	for _, t := range c.templates {
		sum += len(t.text)
	}
	return sum / len(c.templates)
}

func (c *corpus) event(number int, tenant int32) []byte {
	t := &c.templates[number%len(c.templates)]
	event := bytes.Clone(t.text)
	putDigits(event[t.idAt:][:idDigits], number)
	event[t.tenantAt] = 't'
	putDigits(event[t.tenantAt+1:][:tenantDigits], int(max(tenant, 0)))
	copy(event[t.statusAt:], selectedStatuses[number/len(c.templates)%len(selectedStatuses)])
	switch tenant {
	case decoyType:
		copy(event[t.typeAt:], "org")
	case decoyStatus:
		copy(event[t.statusAt:], "void")
	case decoyTenant:
		event[t.tenantAt] = 'u'
	}
	return event
}

func putDigits(place []byte, n int) {
	for i := len(place) - 1; i >= 0; i, n = i-1, n/10 {
		place[i] = byte('0' + n%10)
	}
}

// syntheticCorpus makes events of that size, which is at least syntheticBytes.
func syntheticCorpus(size int) (*corpus, error) {
	const form = `{"specversion":"1.0","id":%q,"source":"did:web:shop.example.com","type":"%s%s","subject":"order/%06d",` +
		`"time":"2026-03-14T09:%02d:00Z","datacontenttype":"application/json","eep_version":"0.1","data":{"order":%d,` +
		`"customer":{"id":%d,"name":"Ada Lovelace","email":"ada@example.com"},"items":[{"sku":"A-%04d","quantity":2,"price":19.99},` +
		`{"sku":"B-%04d","quantity":1,"price":5.25}],"total":45.23,"currency":"EUR","gift":false,"note":"%s","status":%q,"tenant":%q}}`
	random := rand.New(rand.NewPCG(1, 1))
	c := &corpus{name: fmt.Sprintf("synthetic events of %s bytes", grouped(size)), fields: syntheticFields}
	const note = "Please leave it at the door. "
	for i := range min(61, 1+(16<<20)/size) {
		verb, n := []string{"created", "updated", "shipped"}[i%3], 1000+random.IntN(9000)
		text := func(note string) []byte {
			return fmt.Appendf(nil, form, blankID, typePrefix, verb, n, i%60, n, 7*n, n, n/2, note, blankStatus, blankTenant)
		}
		t, err := newTemplate(text(strings.Repeat(note, size/len(note))[:size-len(text(""))]))
		if err != nil {
			return nil, err
		}
		c.templates = append(c.templates, t)
	}
	return c, c.noteTrimmedSizes()
}

// readCorpus reads one CloudEvent a line. Each gets an id, a type prefix, a status and a tenant, and keeps the rest.
func readCorpus(path string) (*corpus, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the events: %w", err)
	}
	c := &corpus{fields: gitHubFields}
	for i, line := range bytes.Split(file, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		t, err := adoptEvent(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
		c.templates = append(c.templates, t)
	}
	if len(c.templates) == 0 {
		return nil, fmt.Errorf("%s holds no event: give it one CloudEvent a line", path)
	}
	c.name = fmt.Sprintf("%d events from a file, of %s bytes on average", len(c.templates), grouped(c.meanSize()))
	return c, c.noteTrimmedSizes()
}

func adoptEvent(line []byte) (template, error) {
	var envelope, data members
	var eventType string
	if err := json.Unmarshal(line, &envelope); err != nil {
		return template{}, err
	}
	if json.Unmarshal(envelope["type"], &eventType) != nil || json.Unmarshal(envelope["data"], &data) != nil || data == nil {
		return template{}, errors.New("an event needs a string as its type and an object as its data")
	}
	envelope["id"] = []byte(`"` + blankID + `"`)
	envelope["type"] = append([]byte(`"`+typePrefix), bytes.TrimPrefix(envelope["type"], []byte(`"`))...)
	data["status"], data["tenant"] = []byte(`"`+blankStatus+`"`), []byte(`"`+blankTenant+`"`)
	var err error
	if envelope["data"], err = data.encode(); err != nil {
		return template{}, err
	}
	text, err := envelope.encode()
	if err != nil {
		return template{}, err
	}
	return newTemplate(text)
}

type members map[string]json.RawMessage

func (m members) encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(m)
	return bytes.TrimSpace(text.Bytes()), err
}
