package main

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
)

func requireVerdict(t *testing.T, l *ledger, complaint string) {
	t.Helper()
	if err := l.read().verdict(); (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
		t.Fatalf("the verdict is %v, want %q", err, complaint)
	}
}

func smallCorpus(t *testing.T) *corpus {
	t.Helper()
	events, err := syntheticCorpus(syntheticBytes)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func TestStrictLedgerWantsEachEventOnceAndInOrder(t *testing.T) {
	events := smallCorpus(t)
	for _, test := range []struct {
		name      string
		numbers   []int // the even ones are on one partition, and the odd ones on the other
		complaint string
	}{
		{"one partition ahead of the other", []int{11, 13, 10, 12}, ""},
		{"a repeat", []int{10, 11, 12, 13, 13}, "twice, or out of order"},
		{"two swapped", []int{12, 11, 10, 13}, "twice, or out of order"},
		{"one of earlier traffic", []int{9, 10, 11, 12, 13}, "not its own"},
		{"one lost", []int{10, 11, 13}, "1 deliveries are missing"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := newLedger(spreadTraffic(events, 10, 4, 2, 1), 0, 1, false)
			l.order = newOrder()
			for _, number := range test.numbers {
				l.enter(0, events.event(number, 0), time.Now())
			}
			requireVerdict(t, l, test.complaint)
		})
	}
}

func TestTrimmedEventsMustHaveJustTheirFields(t *testing.T) {
	events := smallCorpus(t)
	whole := [][]byte{events.event(0, 0), events.event(1, 0)}
	var trimmed [][]byte
	for _, event := range whole {
		text, err := events.trim(event)
		if err != nil {
			t.Fatal(err)
		}
		trimmed = append(trimmed, text)
	}
	if want := `"data":{"customer":{"email":"ada@example.com"},"order":`; !bytes.Contains(trimmed[0], []byte(want)) {
		t.Fatalf("the trimmed event is %s, want it to have %s", trimmed[0], want)
	}
	changed := func(from, to string) [][]byte {
		return [][]byte{trimmed[0], bytes.Replace(trimmed[1], []byte(from), []byte(to), 1)}
	}
	for _, test := range []struct {
		name      string
		batch     [][]byte
		complaint string
	}{
		{"correct", trimmed, ""},
		{"whole", whole, "has the data"},
		{"a field short", changed(`,"total":45.23`, ""), "bytes for events of"},
		{"another value", changed("45.23", "45.24"), "has the data"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := newLedger(spreadTraffic(events, 0, 2, 1, 1), 0, 2, false)
			l.trimmed = true
			l.enter(0, slices.Concat([]byte("["), bytes.Join(test.batch, []byte(",")), []byte("]")), time.Now())
			requireVerdict(t, l, test.complaint)
		})
	}
}

func TestStreamKeepsTheCursorOfItsLastWholeMessage(t *testing.T) {
	const sent = ": hello\n\nevent: a\nid: 1\ndata: {\"n\":1}\n\nid: 2\n\nid: 3\ndata: {\"n\""
	st := &stream{lines: bufio.NewScanner(strings.NewReader(sent))}
	var got []string
	err := st.read(func(_ int, data []byte) { got = append(got, string(data)) })
	if err == nil || !slices.Equal(got, []string{`{"n":1}`}) || string(st.cursor) != "2" {
		t.Fatalf("it read %q up to the cursor %q, and ended with %v", got, st.cursor, err)
	}
}
