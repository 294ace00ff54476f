package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	firstTopic  = "eep.events"
	secondTopic = "chaos.second"
)

// phase is a change to the group, followed by faults.
type phase struct {
	name string
	// until is the share of the run, in percent, after which the next phase begins.
	until time.Duration
	enter func(context.Context) error
}

// phases are more than the kinds of fault, and each has at least one, so even the shortest run has every kind.
func (s *system) phases() []phase {
	upgrade := func(place int) func(context.Context) error {
		return func(context.Context) error {
			s.binaries[place] = s.current
			return s.replace(place)
		}
	}
	restart := func(place int) func(context.Context) error {
		return func(context.Context) error { return s.replace(place) }
	}
	return []phase{
		{"no processor upgraded", 10, func(context.Context) error { return nil }},
		{"one processor upgraded", 20, upgrade(0)},
		{"two processors upgraded", 30, upgrade(1)},
		{"all processors upgraded", 45, upgrade(2)},
		{"one processor restarted with the second topic", 50, s.addTopic},
		{"two processors restarted with the second topic", 55, restart(1)},
		{"all processors restarted with the second topic", 100, restart(2)},
	}
}

func (s *system) goThroughPhases(ctx context.Context, span time.Duration, faults *storm) error {
	began := time.Now()
	for _, p := range s.phases() {
		err := p.enter(ctx)
		if err == nil {
			err = s.awaitService(ctx)
		}
		if err != nil {
			return fmt.Errorf("the phase %q was not reached: %w", p.name, err)
		}
		log.Printf("PHASE: %s", p.name)
		if err := faults.blow(ctx, s, began.Add(span*p.until/100)); err != nil {
			return fmt.Errorf("in the phase %q: %w", p.name, err)
		}
	}
	return nil
}

// addTopic restarts the first processor with a second topic, and produces to that as soon as it is served.
func (s *system) addTopic(ctx context.Context) error {
	second := &stream{topic: secondTopic, mark: "b", partitions: 5}
	if err := s.createTopic(ctx, second); err != nil {
		return fmt.Errorf("making topic %s: %w", secondTopic, err)
	}
	s.topicFlags = []string{"--events-topic", firstTopic + "," + secondTopic}
	if err := s.replace(0); err != nil {
		return err
	}
	p := s.processors[0]
	err := p.Await(ctx, patience, func() error {
		metrics, err := p.Metrics()
		for series := range metrics {
			if strings.HasPrefix(series, "eep_head_lag_events{") && strings.Contains(series, `topic="`+secondTopic+`"`) {
				return nil
			}
		}
		return cmp.Or(err, fmt.Errorf("processor %d does not serve %s", p.PID(), secondTopic))
	})
	if err == nil {
		s.load.add(ctx, second)
	}
	return err
}

// createTopic also writes events that nobody must get, since a topic is read from where it ends when it is added.
func (s *system) createTopic(ctx context.Context, st *stream) error {
	if err := s.kafka.AwaitInSync(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	settings := map[string]*string{"message.timestamp.type": new("LogAppendTime")}
	if _, err := kadm.NewClient(s.client).CreateTopic(ctx, int32(st.partitions), brokerCount, settings, st.topic); err != nil {
		return err
	}
	var old []*kgo.Record
	for n := range st.partitions * tenants {
		old = append(old, st.record("old"+strconv.Itoa(n), n))
	}
	return s.client.ProduceSync(ctx, old...).FirstErr()
}

// awaitService waits until every processor owns a partition, and every partition has delivered an event produced from now on.
func (s *system) awaitService(ctx context.Context) error {
	for _, p := range s.processors {
		err := p.Await(ctx, patience, func() error {
			metrics, err := p.Metrics()
			if err == nil && metrics.Sum("eep_partitions_owned") == 0 {
				return fmt.Errorf("processor %d owns no partition", p.PID())
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	steady := s.subscribers[slices.IndexFunc(s.subscribers, func(sub *subscriber) bool { return sub.steady })]
	for _, st := range s.load.streams {
		from := int(st.produced.Load())
		err := testbed.Await(ctx, patience, func() error {
			served := make([]bool, st.partitions)
			for _, id := range steady.Acknowledged() {
				if n, ok := st.number(id); ok && n >= from {
					served[n%st.partitions] = true
				}
			}
			if silent := slices.Index(served, false); silent >= 0 {
				return fmt.Errorf("partition %d of %s delivers no new event", silent, st.topic)
			}
			return nil
		})
		if err != nil {
			return errors.Join(err, s.checkProcessors())
		}
	}
	return nil
}
