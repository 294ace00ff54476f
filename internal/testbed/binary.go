package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Binary is the path of a built eep-stream.
type Binary string

// Build compiles cmd/eep-stream into dir, with extra flags for go build such as -race.
// The working directory must be within the module. If EEP_TEST_BINARY names a binary, that one is used.
func Build(ctx context.Context, dir string, flags ...string) (Binary, error) {
	if given := os.Getenv("EEP_TEST_BINARY"); given != "" {
		return Binary(given), nil
	}
	path := filepath.Join(dir, "eep-stream")
	args := slices.Concat([]string{"build", "-o", path}, flags, []string{"github.com/eep-stream/eep-stream/cmd/eep-stream"})
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building eep-stream: %w\n%s", err, output)
	}
	return Binary(path), nil
}

// Command prepares a run of the binary. The caller's own EEP_ settings do not reach it.
func (b Binary) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(string(b), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "EEP_") })
	// A binary with the race detector otherwise sleeps for a second before it exits.
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a command to its end. A non-zero exit status is a result, not an error.
func (b Binary) Run(ctx context.Context, stdin string, args ...string) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := b.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	process, err := StartProcess(cmd)
	if err != nil {
		return Result{}, err
	}
	if err := process.Wait(ctx); !process.Exited() {
		process.Kill()
		return Result{}, fmt.Errorf("%w\n%s", err, process.Tail(40))
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: process.ExitCode()}, nil
}
