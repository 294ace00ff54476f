// Command chaos runs three processors on three Apache Kafka brokers under steady load, while it kills and freezes
// processors, restarts brokers and breaks endpoints. It begins on the released binary, upgrades one processor at a
// time, and then adds a second events topic. It fails if an event is lost or first delivered out of order.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

func main() {
	span := flag.Duration("time", 2*time.Minute, "how long to inject faults; each phase has one, and each kind comes at least once")
	rate := flag.Int("rate", 300, "events a second, to each topic")
	released := flag.String("released", "", "the `commit` whose build the group begins on")
	seed := flag.Uint64("seed", rand.Uint64(), "chooses the faults and their victims, but cannot fix their timing")
	flag.Parse()
	log.SetFlags(log.Ltime)
	log.SetOutput(os.Stdout)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *span, *rate, *seed, *released)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, span time.Duration, rate int, seed uint64, released string) (err error) {
	if rate < 1 {
		return errors.New("-rate must be 1 or more")
	}
	if released == "" {
		return errors.New("-released must name the commit to begin on, as `make chaos` does")
	}
	log.Printf("seed %d, %s at %d events a second for each topic; starting Kafka", seed, span, rate)
	s := &system{}
	defer func() { s.close(err != nil) }()
	if err := s.start(ctx, released); err != nil {
		return err
	}

	stormCtx, calm := context.WithCancel(ctx)
	defer calm()
	s.load = &load{client: s.client, rate: rate, done: stormCtx.Done()}
	s.load.add(ctx, &stream{topic: firstTopic, mark: "a", partitions: 8})
	var endpoints sync.WaitGroup
	for i, sub := range s.subscribers {
		endpoints.Go(func() { sub.misbehave(stormCtx, rand.New(rand.NewPCG(seed, uint64(i+1)))) })
	}
	began, faults := time.Now(), &storm{dice: rand.New(rand.NewPCG(seed, 0))}
	phasesErr := s.goThroughPhases(ctx, span, faults)
	calm()
	endpoints.Wait()
	if err := errors.Join(phasesErr, s.load.wait()); err != nil {
		return err
	}

	log.Printf("%d faults in %s; waiting for what is still owed", faults.injected, time.Since(began).Round(time.Second))
	total := s.drain(ctx)
	fmt.Println()
	for _, st := range s.load.streams {
		fmt.Printf("produced      %d (to %s)\n", st.produced.Load(), st.topic)
	}
	fmt.Printf("owed          %d (to %d subscriptions)\nlost          %d\nout of order  %d\nmisdelivered  %d\nrepeated      %d\n",
		total.owed, len(s.subscribers), total.lost, total.outOfOrder, total.misdelivered, total.repeated)
	if s.released == "" {
		fmt.Printf("\nThe upgrade DID NOT RUN: the released commit %s is not in this checkout's git history, so this tree ran in its place.\n"+
			"Use a full clone, or `git fetch --unshallow`.\n", released)
	}
	if total.lost+total.outOfOrder+total.misdelivered > 0 {
		return errors.New("lost, out of order and misdelivered must all be 0")
	}
	return errors.Join(s.checkProcessors(), s.stopProcessors())
}
