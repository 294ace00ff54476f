package testbed

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNotInHistory says that a checkout lacks a commit, as a shallow clone or a tarball does.
var ErrNotInHistory = errors.New("the commit is not in the history")

// Extract returns a folder with the commit's files. Its path is the same on every run, which Go's build cache needs.
func Extract(checkout, commit string) (string, error) {
	hash, err := resolve(checkout, commit)
	if err != nil {
		return "", err
	}
	return Cached("released-"+hash, func(dir string) error {
		archive, err := Output(context.Background(), checkout, "git", "archive", "--format=zip", hash)
		if err != nil {
			return err
		}
		files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
		if err != nil {
			return fmt.Errorf("reading the archive of %s: %w", commit, err)
		}
		return os.CopyFS(dir, files)
	})
}

// BuildFrom compiles the eep-stream of the module at source to path.
func BuildFrom(ctx context.Context, source, path string) (Binary, error) {
	_, err := Output(ctx, source, "go", "build", "-buildvcs=false", "-o", path, "./cmd/eep-stream")
	return Binary(path), err
}

// resolve returns ErrNotInHistory only when that is certain. A git that is missing or broken must not turn the tests off.
func resolve(checkout, commit string) (string, error) {
	if _, err := os.Lstat(filepath.Join(checkout, ".git")); errors.Is(err, fs.ErrNotExist) {
		return "", ErrNotInHistory
	}
	hash, err := Output(context.Background(), checkout, "git", "rev-parse", "--verify", "--quiet", commit+"^{commit}")
	// Git exits with 1 for an unknown name, and with 128 when it cannot read the repository.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", ErrNotInHistory
	}
	return strings.TrimSpace(hash), err
}

// Cached returns the folder of that name in the user's cache, and has fill make it the first time.
func Cached(name string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "eep-stream", name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	// It is renamed into place, so that an interrupted run leaves no half-filled folder.
	draft, err := os.MkdirTemp(filepath.Dir(dir), name+"-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := fill(draft); err != nil {
		return "", err
	}
	if err := os.Rename(draft, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, nil
}

// Output runs a tool in a folder and returns what it prints.
func Output(ctx context.Context, dir, tool string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s in %s: %w\n%s", cmd, dir, err, &stderr)
	}
	return string(stdout), nil
}
