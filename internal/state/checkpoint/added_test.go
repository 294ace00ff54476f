package checkpoint

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

func (s *Set) put(t *testing.T, key string, value []byte) {
	t.Helper()
	if err := s.Apply([]event.Record{{Key: []byte(key), Value: value}}); err != nil {
		t.Fatal(err)
	}
}

func (s *Set) servedNames() (names []string) {
	for _, t := range s.Served() {
		names = append(names, t.Name)
	}
	return names
}

func TestTheSamplesOfSeveralTopicsOpenAndAreWrittenAlike(t *testing.T) {
	var s Set
	s.put(t, IdentityKey, released(t, "identity-v1.json"))
	requireStored := func(sample, wantKey string, key []byte, encode func() ([]byte, error)) {
		t.Helper()
		if value, err := encode(); err != nil || string(key) != wantKey || !bytes.Equal(value, bytes.TrimSpace(released(t, sample))) {
			t.Errorf("%s is written as %s under %s, %v", sample, value, key, err)
		}
		s.put(t, wantKey, released(t, sample))
	}

	added := &AddedTopic{
		Version: 1, Name: "orders", Generation: 2, Claim: "C", ID: "o", SubscriptionsID: "su", StatusID: "st", StatusEnd: 40, From: []int64{7, 0, 12},
	}
	requireStored("added-topic-v1.json", "added-topic/orders/generation/2/C", added.Key(), added.Encode)
	if want := []ServedTopic{{Name: "eep.events", ID: "e"}, {Name: "orders", ID: "o", Added: added}}; !reflect.DeepEqual(s.Served(), want) {
		t.Errorf("served are %+v", s.Served())
	}
	for partition, want := range map[int32]int64{2: 12, 3: 0} {
		if first := added.First(partition); first.Find(39).Offset != want || first.Find(40).Offset != Unstarted {
			t.Errorf("partition %d begins with %+v", partition, first)
		}
	}

	learned := LearnedID{Serial: 2, Topic: "orders", ID: "learned"}
	requireStored("learned-id-v1.json", "topic-id/orders/serial/2/learned", learned.Key(), learned.Encode)
	if s.BestID("orders", zeroID) != "learned" || s.BestID("orders", "o") != "o" {
		t.Error("a learned id must stand in for an unknown one, and for no other")
	}

	dropped := *s.Identity()
	dropped.Serial, dropped.Generation, dropped.EventsDropped = 3, 2, true
	requireStored("identity-dropped-v1.json", IdentityKey, []byte(IdentityKey), dropped.Encode)
	if !slices.Equal(s.servedNames(), []string{"orders"}) || s.BestID("orders", zeroID).Known() {
		t.Errorf("after an adoption, served are %+v", s.Served())
	}

	gone := &AddedTopic{Name: "orders", Generation: 3, Claim: "D", Dropped: true}
	requireStored("dropped-topic-v1.json", "added-topic/orders/generation/3/D", gone.Key(), gone.Encode)
	if len(s.Served()) > 0 || !s.WasAdded("orders") || s.WasAdded("eep.events") {
		t.Errorf("after both were dropped, served are %+v", s.Served())
	}
}

func TestEachTopicHasItsOwnKeysAndGeneration(t *testing.T) {
	var s Set
	s.put(t, IdentityKey, released(t, "identity-v1.json"))
	s.put(t, "added-topic/orders/generation/2/C", released(t, "added-topic-v1.json"))
	first, added := sample(), sample()
	added.AddedTopic, added.Generation, added.Resets, added.Served = "orders", 2, 0, first.Served+1
	if key := string(added.Key()); key != "topic/orders/partition/7/generation/2/resets/0" {
		t.Errorf("the key is %s", key)
	}
	stale := *added
	stale.Generation, stale.Served = 1, 5
	for _, c := range []*Checkpoint{first, added, &stale} {
		s.put(t, string(c.Key()), c.Encode())
	}
	for _, want := range []*Checkpoint{first, added} {
		if got, err := s.At(want.Place()).Decode(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}

	// The first release can adopt an added topic as its only one.
	s.put(t, IdentityKey, []byte(`{"v":1,"serial":9,"generation":2,"events_topic":"orders"}`))
	if served := s.Served(); len(served) != 1 || served[0].Added != nil || s.WasAdded("orders") || len(s.ChangedSince(0)) > 0 {
		t.Errorf("served are %+v, with checkpoints for %v", served, s.ChangedSince(0))
	}
}

func TestTheFirstRecordOfAnAddedTopicHoldsUnderItsOwnKey(t *testing.T) {
	var s Set
	winner, loser := &AddedTopic{Name: "b", Claim: "Z", From: []int64{3}}, &AddedTopic{Name: "b", Claim: "A", From: []int64{9}}
	for _, record := range []*AddedTopic{winner, loser} {
		value, err := record.Encode()
		if err != nil {
			t.Fatal(err)
		}
		s.put(t, string(record.Key()), value)
	}
	if got := s.Served()[0].Added; got.From[0] != 3 || bytes.Equal(winner.Key(), loser.Key()) {
		t.Errorf("%+v holds", got)
	}
	err := s.Apply([]event.Record{{Key: winner.Key(), Value: []byte(`{"v":1,"topic":"b","needs":["mirrors"]}`)}})
	if !errors.Is(err, format.ErrNewer) {
		t.Errorf("a needed feature gives %v", err)
	}
}
