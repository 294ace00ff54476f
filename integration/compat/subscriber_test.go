package compat

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// subscriber is a subscription and its endpoint.
type subscriber struct {
	*testbed.Receiver
	d      *deployment
	id     string
	fields fields
}

func (d *deployment) newReceiver() *testbed.Receiver {
	receiver := testbed.NewReceiver()
	d.t.Cleanup(receiver.Close)
	return receiver
}

// subscribe creates a subscription with that version's command line, and waits until it is active.
func (d *deployment) subscribe(v *version, id, eventType string, more fields) *subscriber {
	d.t.Helper()
	s := &subscriber{Receiver: d.newReceiver(), d: d, id: id}
	s.fields = fields{"subscription_id": id, "event_types": []string{eventType}, "delivery_url": s.URL + "/hook"}
	s.apply(v, more)
	d.await(func() error {
		if status := d.subscriptions(v)[id]["status"]; status != "active" {
			return fmt.Errorf("subscription %s is %v, want active", id, status)
		}
		return nil
	})
	return s
}

// apply changes the subscription. The command fails unless a processor answers and accepts it.
func (s *subscriber) apply(v *version, changes fields) {
	s.d.t.Helper()
	maps.Copy(s.fields, changes)
	s.d.cliAndWait(v, "subscriptions", "apply", writeFile(s.d.t, s.id+".json", s.fields.json()))
}

// subscriptions returns what that version's command line lists, by id.
func (d *deployment) subscriptions(v *version) map[string]fields {
	d.t.Helper()
	byID := map[string]fields{}
	for _, listed := range decode[[]fields](d.t, d.cli(v, "subscriptions", "list", "--json")) {
		byID[fmt.Sprint(listed["subscription_id"])] = listed
	}
	return byID
}

// awaitAcknowledged waits until the endpoint has acknowledged all the events.
func (s *subscriber) awaitAcknowledged(ids ...string) {
	s.d.t.Helper()
	s.d.await(func() error {
		acknowledged := map[string]bool{}
		for _, id := range s.Acknowledged() {
			acknowledged[id] = true
		}
		missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return acknowledged[id] })
		if len(missing) > 0 {
			return fmt.Errorf("subscriber %s lacks %d of %d events, first %s", s.id, len(missing), len(ids), missing[0])
		}
		return nil
	})
}

const letterType = "com.example.letter"

// subscribeForLetters creates a subscription that makeLetter can be called on.
func (d *deployment) subscribeForLetters(v *version) *subscriber {
	d.t.Helper()
	return d.subscribe(v, "letters", letterType, fields{"on_exhausted": "dead_letter"})
}

type letter struct {
	eventID string
	offset  int64
}

// makeLetter has the owner of partition 0 give up on an event, and waits until that version's command line lists it.
func (s *subscriber) makeLetter(v *version, eventID string) letter {
	d := s.d
	d.t.Helper()
	s.Answer(testbed.Always(http.StatusInternalServerError))
	defer s.Answer(testbed.Always(http.StatusOK))
	record := eventRecord(0, letterType, eventID)
	d.produce(record)
	type listed struct {
		Offset   int64
		Original struct{ Value string }
	}
	made := letter{eventID: eventID}
	d.await(func() error {
		for _, l := range decode[[]listed](d.t, d.cli(v, "dead-letters", "list", "--json", "--subscription="+s.id)) {
			if l.Original.Value == string(record.Value) {
				made.offset = l.Offset
				return nil
			}
		}
		return fmt.Errorf("the %s command line lists no dead letter for %s", v, eventID)
	})
	return made
}

// redrive demands that the letter's event, and no other, is delivered at that version's command.
func (s *subscriber) redrive(v *version, l letter) {
	s.d.t.Helper()
	before := len(s.Acknowledged())
	s.d.cliAndWait(v, "dead-letters", "redrive", "--offset="+strconv.FormatInt(l.offset, 10))
	if got := s.Acknowledged()[before:]; !slices.Equal(got, []string{l.eventID}) {
		s.d.t.Fatalf("the %s command line's redrive of %s delivered %q", v, l.eventID, got)
	}
}
