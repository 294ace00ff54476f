package compat

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// version is one of the two builds.
type version struct {
	name   string
	source string // the root of its module
	binary testbed.Binary
}

func (v *version) String() string { return v.name }

func (v *version) other() *version {
	if v == released {
		return current
	}
	return released
}

func (v *version) build(ctx context.Context, dir string) (err error) {
	v.binary, err = testbed.BuildFrom(ctx, v.source, filepath.Join(dir, v.name, "eep-stream"))
	return err
}

// try runs a command, whatever its exit status.
func (v *version) try(t *testing.T, args ...string) testbed.Result {
	t.Helper()
	result, err := v.binary.Run(bounded(t), "", args...)
	if err != nil {
		t.Fatalf("running the %s `eep-stream %s`: %v", v, strings.Join(args, " "), err)
	}
	return result
}

// run demands exit status 0, and returns standard output.
func (v *version) run(t *testing.T, args ...string) string {
	t.Helper()
	result := v.try(t, args...)
	if result.ExitCode != 0 {
		t.Fatalf("the %s `eep-stream %s` exits with %d:\n%s%s", v, strings.Join(args, " "), result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
