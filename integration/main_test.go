package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// patience bounds every wait for a condition. It is long because only a failing test waits it out.
var patience time.Duration

// The tests mostly wait, so more of them run at once than there are cores.
const defaultParallelism = "10"

var (
	onKafka = flag.Bool("kafka", false, "run on Apache Kafka instead of the embedded broker")

	binary testbed.Binary
	// sharedKafka serves all tests under -kafka. Otherwise each test has an embedded broker of its own.
	sharedKafka *testbed.Broker
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if err := flag.Set("test.parallel", defaultParallelism); err != nil {
		return err
	}
	flag.DurationVar(&patience, "patience", 90*time.Second, "how long to wait for any one condition")
	flag.Parse()

	dir, err := os.MkdirTemp("", "eep-integration-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = testbed.Build(context.Background(), dir, buildFlags...); err != nil {
		return err
	}
	if *onKafka {
		if sharedKafka, err = testbed.StartKafka(context.Background()); err != nil {
			return err
		}
		defer sharedKafka.Close()
		fmt.Println("running on", sharedKafka.Name)
	}
	m.Run() // the test binary exits with its result
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until check returns nil, and fails the test with its last error if it never does.
func await(t *testing.T, check func() error) {
	t.Helper()
	must(t, testbed.Await(t.Context(), patience, check))
}

// awaitWhile is await that also fails the test as soon as the invariant does not hold.
func awaitWhile(t *testing.T, invariant, check func() error) {
	t.Helper()
	await(t, func() error {
		err := check()
		must(t, invariant())
		return err
	})
}
