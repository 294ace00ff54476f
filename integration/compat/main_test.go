package compat

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

var (
	releasedCommit = flag.String("released", "", "the `commit` to compare with; without it nothing runs")
	// It is long because only a failing test waits it out.
	patience = flag.Duration("patience", 90*time.Second, "how long to wait for any one condition")

	released = &version{name: "released"}
	current  = &version{name: "new"}
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The tests mostly wait, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	flag.Parse()
	if *releasedCommit == "" {
		fmt.Println("The compatibility tests did not run: `make compat` runs them.")
		return nil
	}
	var err error
	if current.source, err = filepath.Abs("../.."); err != nil {
		return err
	}
	released.source, err = testbed.Extract(current.source, *releasedCommit)
	if errors.Is(err, testbed.ErrNotInHistory) {
		fmt.Printf("The compatibility tests DID NOT RUN: the released commit %s is not in this checkout's git history.\n"+
			"Use a full clone, or `git fetch --unshallow`.\n", *releasedCommit)
		return nil
	} else if err != nil {
		return err
	}

	dir, err := os.MkdirTemp("", "eep-compat-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, v := range []*version{released, current} {
		if err := v.build(context.Background(), dir); err != nil {
			return err
		}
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

// await polls until check returns nil, and fails the test with its last complaint if it never does.
func await(t *testing.T, check func() error) {
	t.Helper()
	must(t, testbed.Await(t.Context(), *patience, check))
}

// bounded returns the context for one call.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	t.Cleanup(cancel)
	return ctx
}
