// Command chaos runs three processors on three Apache Kafka brokers under steady load, while it kills and freezes
// processors, restarts brokers and breaks endpoints. It fails if an event is lost or first delivered out of order.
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
	span := flag.Duration("time", 2*time.Minute, "how long to inject faults; each kind comes at least once")
	rate := flag.Int("rate", 300, "events per second")
	seed := flag.Uint64("seed", rand.Uint64(), "chooses the faults and their victims, but cannot fix their timing")
	flag.Parse()
	log.SetFlags(log.Ltime)
	log.SetOutput(os.Stdout)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *span, *rate, *seed)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, span time.Duration, rate int, seed uint64) (err error) {
	if rate < 1 {
		return errors.New("-rate must be 1 or more")
	}
	log.Printf("seed %d, %s at %d events a second; starting Kafka", seed, span, rate)
	s := &system{}
	defer func() { s.close(err != nil) }()
	if err := s.start(ctx); err != nil {
		return err
	}

	stormCtx, calm := context.WithCancel(ctx)
	defer calm()
	var (
		background sync.WaitGroup
		produced   int
		loadErr    error
	)
	background.Go(func() { produced, loadErr = produce(ctx, s.client, rate, stormCtx.Done()) })
	for i, sub := range s.subscribers {
		background.Go(func() { sub.misbehave(stormCtx, rand.New(rand.NewPCG(seed, uint64(i+1)))) })
	}
	began := time.Now()
	faults, faultErr := s.injectFaults(ctx, span, rand.New(rand.NewPCG(seed, 0)))
	calm()
	background.Wait()
	if err := errors.Join(faultErr, loadErr); err != nil {
		return err
	}

	log.Printf("%d faults in %s; waiting for what is still owed", faults, time.Since(began).Round(time.Second))
	total := s.drain(ctx, produced)
	fmt.Printf("\nproduced      %d\nowed          %d (to %d subscriptions)\nlost          %d\nout of order  %d\nmisdelivered  %d\nrepeated      %d\n",
		produced, total.owed, len(s.subscribers), total.lost, total.outOfOrder, total.misdelivered, total.repeated)
	if total.lost+total.outOfOrder+total.misdelivered > 0 {
		return errors.New("lost, out of order and misdelivered must all be 0")
	}
	return errors.Join(s.checkProcessors(), s.stopProcessors())
}
