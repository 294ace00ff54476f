package store

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// site is a broker with the events topics a, b and c, on which each call stands for a new process.
type site struct {
	t      *testing.T
	broker *kfake.Cluster
	// noIDs plays a broker that has no topic ids.
	noIDs bool
}

func newSite(t *testing.T) *site {
	s := &site{t: t, broker: newBroker(t)}
	for _, name := range []string{"a", "b", "c"} {
		must(t, s.broker.CreateTopic(name, 1, nil))
	}
	return s
}

func (s *site) open(events string) *Store {
	store := New(Config{
		KafkaOptions: []kgo.Opt{kgo.SeedBrokers(s.broker.ListenAddrs()...)}, Names: topics.NamesFor("eep.", events), Logger: slog.New(slog.DiscardHandler),
	})
	must(s.t, store.Open())
	s.t.Cleanup(store.Close)
	return store
}

func (s *site) claim(events string) (*Store, error) {
	store := s.open(events)
	d, err := store.FindDeployment(s.t.Context(), "group")
	must(s.t, err)
	if s.noIDs {
		d.Subscriptions.ID, d.Status.ID = [16]byte{}, [16]byte{}
		for i := range d.Events {
			d.Events[i].ID = [16]byte{}
		}
	}
	_, err = store.Claim(s.t.Context(), d)
	return store, err
}

func (s *site) start(events string) *Store {
	s.t.Helper()
	store, err := s.claim(events)
	must(s.t, err)
	return store
}

func (s *site) requireRefusal(events, words string) {
	s.t.Helper()
	if _, err := s.claim(events); !kafkaconn.Permanent(err) || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("a start on %s gives %v, want %q", events, err, words)
	}
}

func (s *site) adopt(events string) {
	s.t.Helper()
	_, err := s.open(events).Adopt(s.t.Context(), "group")
	must(s.t, err)
}

func (s *site) remake(topic string) {
	must(s.t, s.broker.DeleteTopic(topic))
	must(s.t, s.broker.CreateTopic(topic, 1, nil))
}

func TestAZeroIDIsUnknownAndOneThatAppearsIsKept(t *testing.T) {
	for _, topic := range []string{"a", "b", names.Status} {
		s := newSite(t)
		s.noIDs = true
		running := s.start("a,b")
		serial := running.Checkpoints.Identity().Serial

		// The broker is upgraded under the running processor, and one that is not upgraded yet answers the next.
		found, err := running.Survey(t.Context())
		if err != nil || found[topic].Err != nil || running.Checkpoints.Identity().Serial != serial {
			t.Fatalf("with new ids, %s is %+v, %v", topic, found[topic], err)
		}
		s.start("a,b")
		s.noIDs = false
		s.start("a,b")

		s.remake(topic)
		if found, _ := running.Survey(t.Context()); !kafkaconn.Permanent(found[topic].Err) {
			t.Errorf("made again, %s is %+v", topic, found[topic])
		}
		s.requireRefusal("a,b", "topic "+topic+" was deleted and made again")
		s.adopt("a,b")
		s.start("a,b")
	}
}

func TestAnAddedTopicStartsWhereItWasFirstSeen(t *testing.T) {
	s := newSite(t)
	old := s.start("a")
	old.put(t, names.Status, "s", `{"tracking":{"v":1}}`)
	old.put(t, "b", "", "history")
	s.start("b,a")
	// That processor died before its first checkpoint.
	old.put(t, names.Status, "later", `{"tracking":{"v":1}}`)
	old.put(t, "b", "", "owed")

	served := s.start("a,b").Checkpoints.Served()
	if first := served[1].Added.First(0); served[0].Name != "a" || first.Served != 1 || first.StatusEnd != 1 {
		t.Errorf("served are %+v, and b begins with %+v", served, first)
	}
	s.requireRefusal("a", "events topic b is served, but left out")
	s.requireRefusal("b,c", "events topic a is served, but left out")
}

func TestAnAdoptionChangesOnlyWhatItMust(t *testing.T) {
	// standing is a served topic: under whose keys, in which generation, and where the subscriptions from before start.
	type standing struct {
		name                        string
		added                       bool
		generation, statusEnd, from int64
	}
	a, b := standing{name: "a"}, standing{name: "b", added: true}
	for name, c := range map[string]struct {
		remade, events string
		want           []standing
	}{
		"first made again":     {"a", "a,b", []standing{{"a", false, 1, 1, 0}, b}},
		"added made again":     {"b", "a,b", []standing{a, {"b", true, 1, 1, 0}}},
		"first left out":       {"", "b", []standing{b}},
		"added left out":       {"", "a", []standing{a}},
		"first replaced":       {"", "c,b", []standing{b, {"c", true, 0, 1, 0}}},
		"all replaced":         {"", "c", []standing{{"c", false, 1, 1, 0}}},
		"one more, at its end": {"", "a,b,c", []standing{a, b, {"c", true, 0, 1, 1}}},
		"status made again":    {names.Status, "a,b", []standing{{"a", false, 1, 0, 0}, {"b", true, 1, 0, 0}}},
	} {
		s := newSite(t)
		first := s.start("a,b")
		first.put(t, names.Status, "s", `{"tracking":{"v":1}}`)
		first.put(t, "c", "", "history")
		if c.remade != "" {
			s.remake(c.remade)
		}
		s.adopt(c.events)

		checkpoints := s.start(c.events).Checkpoints
		var got []standing
		for _, served := range checkpoints.Served() {
			if added, id := served.Added, checkpoints.Identity(); added != nil {
				got = append(got, standing{served.Name, true, added.Generation, added.StatusEnd, added.From[0]})
			} else {
				got = append(got, standing{served.Name, false, id.Generation, id.AdoptedAt, 0})
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: served are %+v, want %+v", name, got, c.want)
		}
	}
}

func TestATopicThatWasLeftOutComesBackWithoutItsOldPositions(t *testing.T) {
	s := newSite(t)
	first := s.start("a,b")
	for _, c := range []*checkpoint.Checkpoint{{}, {AddedTopic: "b"}} {
		first.put(t, names.Checkpoints, string(c.Key()), string(c.Encode()))
	}
	s.adopt("b")
	s.start("a,b")
	s.adopt("a")
	checkpoints := s.start("b,a").Checkpoints
	if places, _ := checkpoints.ChangedSince(0); len(places) > 0 || checkpoints.Served()[0].Name != "a" {
		t.Errorf("served are %+v, with checkpoints for %v", checkpoints.Served(), places)
	}
}

func TestAnAdoptionByTheFirstReleaseLeavesNoStaleEpochs(t *testing.T) {
	s := newSite(t)
	s.start("a,b")
	s.remake(names.Status)
	released := s.open("a")
	d, err := released.FindDeployment(t.Context(), "group")
	must(t, err)
	next := d.identity()
	next.Serial, next.Generation = 1, 1
	value, err := next.Encode()
	must(t, err)
	released.put(t, names.Checkpoints, checkpoint.IdentityKey, string(value))

	s.requireRefusal("a,b", "positions in events topic b")
	s.adopt("a,b")
	if c := s.start("a,b").Checkpoints; c.Identity().Generation != 1 || c.Served()[1].Added.Generation != 1 {
		t.Errorf("the identity is %+v, and served are %+v", c.Identity(), c.Served())
	}
}
