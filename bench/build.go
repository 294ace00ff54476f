package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// build is an eep-stream binary, with the name that the output gives it.
type build struct {
	name   string
	binary testbed.Binary
}

// buildRelay compiles the relay, unless that is done.
func (b *bench) buildRelay(ctx context.Context) error {
	if b.relayPath != "" {
		return nil
	}
	path := filepath.Join(b.workDir, "relay")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/eep-stream/eep-stream/bench/relay")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the relay: %w\n%s", err, output)
	}
	b.relayPath = path
	return nil
}

// parseBuild reads the value of -binary.
func parseBuild(path string) (build, error) {
	if _, err := exec.LookPath(path); err != nil {
		return build{}, fmt.Errorf("-binary: %w", err)
	}
	return build{filepath.Base(path), testbed.Binary(path)}, nil
}

// parseBuilds reads the value of -compare. Each binary is named after its file, or by its path if file names repeat.
func parseBuilds(list string) ([]build, error) {
	paths := strings.Split(list, ",")
	if len(paths) < 2 {
		return nil, errors.New("-compare needs two or more binaries, with commas")
	}
	var builds []build
	for i, path := range paths {
		if _, err := exec.LookPath(path); err != nil {
			return nil, fmt.Errorf("-compare: %w", err)
		}
		name := filepath.Base(path)
		others := slices.Concat(paths[:i], paths[i+1:])
		if slices.ContainsFunc(others, func(other string) bool { return filepath.Base(other) == name }) {
			name = path
		}
		builds = append(builds, build{name, testbed.Binary(path)})
	}
	return builds, nil
}
