// Command bench measures eep-stream beside a bare relay and Telegraf, or beside other builds, and prints a Markdown table.
// README.md describes the method. It needs Linux, and must run within the module.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// bench holds what all trials share.
type bench struct {
	options
	started time.Time
	workDir string
	// relayPath is empty until a trial needs the relay.
	relayPath string
	broker    *testbed.Broker
	// certificates are the receiver's, where it uses TLS.
	certificates *testbed.Certificates
	// corpus is the synthetic one unless a file is named.
	corpus, syntheticCorpus *corpus

	failures int
	notes    []string
}

func main() {
	o, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := &bench{options: o, started: time.Now()}
	if b.workDir, err = os.MkdirTemp("", "eep-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.workDir)
	if err := b.prepare(ctx); err != nil {
		return err
	}
	defer b.broker.Close()

	if len(b.compared) > 0 {
		comparisons := b.compare(ctx)
		b.printConditions()
		printComparisons(os.Stdout, b.compared, comparisons)
	} else {
		rounds := b.runRounds(ctx)
		b.printConditions()
		printTable(os.Stdout, rounds)
	}
	for _, note := range slices.Compact(b.notes) {
		fmt.Printf("\n%s\n", note)
	}
	if b.failures > 0 {
		return fmt.Errorf("%d of the trials did not count; the reasons are above", b.failures)
	}
	return ctx.Err()
}

func (b *bench) prepare(ctx context.Context) (err error) {
	if b.syntheticCorpus, err = syntheticCorpus(syntheticBytes); err != nil {
		return err
	}
	b.corpus = b.syntheticCorpus
	if b.eventsFile != "" {
		if b.corpus, err = readCorpus(b.eventsFile); err != nil {
			return err
		}
	}
	if b.profileDir != "" {
		if err := os.MkdirAll(b.profileDir, 0o750); err != nil {
			return fmt.Errorf("making the folder for profiles: %w", err)
		}
	}
	if b.certificates, err = testbed.NewCertificates(b.workDir); err != nil {
		return err
	}
	if len(b.compared) == 0 && b.own.binary == "" {
		b.own.name = string(eepStream)
		if b.own.binary, err = testbed.Build(ctx, b.workDir); err != nil {
			return err
		}
	}
	if b.realKafka {
		b.broker, err = testbed.StartKafka(ctx)
	} else {
		b.broker, err = testbed.StartFake()
	}
	return err
}

func (b *bench) printConditions() {
	model, err := labelled("/proc/cpuinfo", "model name")
	if err != nil { // not every architecture names one
		model = runtime.GOARCH
	}
	fmt.Printf("Measured on %d cores (%s) with %s, on %s, with %s.", runtime.NumCPU(), model, runtime.Version(), b.broker.Name, b.corpus.name)
	if b.repeat > 1 {
		fmt.Printf(" Medians of %d rounds, with the range.", b.repeat)
	}
	if b.scale != 1 {
		fmt.Printf(" Traffic scaled by %g.", b.scale)
	}
	if b.liveRate > 0 {
		fmt.Printf(" Live traffic at %s events a second.", grouped(b.liveRate))
	}
	if b.overTLS {
		fmt.Print(" Delivered over TLS.")
	}
	if b.plainSecret {
		fmt.Print(" A plain secret, so one signature a request.")
	}
	if b.profileDir != "" {
		fmt.Print(" The profiler ran, and its cost is in eep-stream's figures.")
	}
	fmt.Print("\n\n")
}
