package main

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// A fault breaks something and fixes it again, but does not wait for the processors to recover:
// the next fault often comes while they still do.
type fault func(*system, context.Context, *rand.Rand) error

var faults = []fault{
	(*system).killProcessor, (*system).restartProcessor, (*system).freezeProcessor,
	(*system).restartBroker, (*system).killBroker, (*system).pauseSubscription,
}

// storm goes through the faults in shuffled rounds.
type storm struct {
	dice     *rand.Rand
	round    []int
	injected int
}

// blow injects the next fault, and then more until the end.
func (st *storm) blow(ctx context.Context, s *system, end time.Time) error {
	for first := true; first || time.Now().Before(end); first = false {
		if st.injected%len(faults) == 0 {
			st.round = st.dice.Perm(len(faults))
		}
		pause(ctx, between(st.dice, 2*time.Second, 10*time.Second))
		if err := errors.Join(ctx.Err(), s.checkProcessors()); err != nil {
			return err
		}
		if err := faults[st.round[st.injected%len(faults)]](s, ctx, st.dice); err != nil {
			return err
		}
		st.injected++
	}
	return nil
}

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

func (s *system) killProcessor(ctx context.Context, dice *rand.Rand) error {
	place := dice.IntN(processorCount)
	log.Printf("killing processor %d", s.processors[place].PID())
	s.processors[place].Kill()
	pause(ctx, between(dice, 0, 8*time.Second))
	return s.launch(place)
}

func (s *system) restartProcessor(_ context.Context, dice *rand.Rand) error {
	return s.replace(dice.IntN(processorCount))
}

func (s *system) freezeProcessor(ctx context.Context, dice *rand.Rand) error {
	p := s.processors[dice.IntN(processorCount)]
	span := testbed.MinSessionTimeout + between(dice, 4*time.Second, 10*time.Second)
	log.Printf("freezing processor %d for %s", p.PID(), span.Round(time.Second))
	p.Freeze()
	pause(ctx, span)
	p.Thaw()
	return nil
}

func (s *system) restartBroker(ctx context.Context, dice *rand.Rand) error {
	return s.bounceBroker(ctx, dice, "stopping", s.kafka.StopNode)
}

func (s *system) killBroker(ctx context.Context, dice *rand.Rand) error {
	return s.bounceBroker(ctx, dice, "killing", s.kafka.KillNode)
}

func (s *system) bounceBroker(ctx context.Context, dice *rand.Rand, verb string, end func(node int)) error {
	// With two replicas behind, Kafka itself could lose acknowledged records.
	if err := s.kafka.AwaitInSync(ctx); err != nil {
		return err
	}
	node := dice.IntN(brokerCount)
	log.Printf("%s broker %d", verb, node)
	end(node)
	pause(ctx, between(dice, 0, 5*time.Second))
	return s.kafka.StartNode(ctx, node)
}

func (s *system) pauseSubscription(ctx context.Context, dice *rand.Rand) error {
	sub := s.subscribers[dice.IntN(len(s.subscribers))]
	log.Printf("pausing subscription %s", sub.id)
	if err := sub.write(ctx, s.client, true); err != nil {
		return err
	}
	pause(ctx, between(dice, 0, 6*time.Second))
	return sub.write(ctx, s.client, false)
}
