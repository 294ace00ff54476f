package stall

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A stall names no more subscriptions than this, so that its record stays small.
const mostNamed = 200

// Stall is everything on one topic that a processor has found waiting for one reason.
type Stall struct {
	Reason Reason `json:"reason"`
	// Topic is empty if the stall is the whole processor's.
	Topic      string  `json:"topic,omitempty"`
	Partitions []int32 `json:"partitions,omitempty"`
	// Since and Detail are those of the oldest wait. Detail is safe to log.
	Since  time.Time `json:"since"`
	Detail string    `json:"detail,omitempty"`

	// Lanes counts the lanes that wait. If it is zero, every subscription does.
	Lanes int `json:"lanes,omitempty"`
	// Subscriptions has the details by id. More means that some are left out.
	Subscriptions map[string]string `json:"subscriptions,omitempty"`
	More          bool              `json:"more,omitempty"`
}

// Kind is what the waits of one Stall have in common.
type Kind struct {
	Reason Reason
	Topic  string
	Lanes  bool
}

// Kind tells the stall from the processor's others.
func (s *Stall) Kind() Kind { return Kind{s.Reason, s.Topic, s.Lanes > 0} }

// Count is how many lanes or partitions wait, and 1 for a whole processor.
func (s *Stall) Count() int { return cmp.Or(s.Lanes, len(s.Partitions), 1) }

func (s *Stall) name(subscription, detail string) {
	if _, named := s.Subscriptions[subscription]; named {
		return
	}
	if len(s.Subscriptions) == mostNamed {
		s.More = true
		return
	}
	if s.Subscriptions == nil {
		s.Subscriptions = make(map[string]string)
	}
	s.Subscriptions[subscription] = detail
}

// Tally adds up waits. The zero Tally is empty.
type Tally struct{ stalls map[Kind]*Stall }

func (t *Tally) of(kind Kind, since time.Time, detail string) *Stall {
	s := t.stalls[kind]
	if s == nil {
		if t.stalls == nil {
			t.stalls = make(map[Kind]*Stall)
		}
		s = &Stall{Reason: kind.Reason, Topic: kind.Topic, Since: since, Detail: detail}
		t.stalls[kind] = s
	} else if since.Before(s.Since) {
		s.Since, s.Detail = since, detail
	}
	return s
}

// AddLane counts one subscription's lane on a partition.
func (t *Tally) AddLane(reason Reason, topic string, partition int32, subscription string, since time.Time, detail string) {
	s := t.of(Kind{reason, topic, true}, since, detail)
	s.Lanes++
	s.name(subscription, detail)
	if n := len(s.Partitions); n == 0 || s.Partitions[n-1] != partition {
		s.Partitions = append(s.Partitions, partition)
	}
}

// Add counts a stall, and keeps none of its memory.
func (t *Tally) Add(more Stall) {
	s := t.of(more.Kind(), more.Since, more.Detail)
	s.Lanes, s.More, s.Partitions = s.Lanes+more.Lanes, s.More || more.More, append(s.Partitions, more.Partitions...)
	for subscription, detail := range more.Subscriptions {
		s.name(subscription, detail)
	}
}

// Stalls returns the sums, oldest first.
func (t *Tally) Stalls() []Stall {
	stalls := make([]Stall, 0, len(t.stalls))
	for s := range maps.Values(t.stalls) {
		slices.Sort(s.Partitions)
		s.Partitions = slices.Compact(s.Partitions)
		stalls = append(stalls, *s)
	}
	slices.SortFunc(stalls, func(a, b Stall) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Lanes, b.Lanes))
	})
	return stalls
}
