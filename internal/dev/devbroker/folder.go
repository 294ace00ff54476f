package devbroker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A data folder holds these entries.
const (
	formatFile = "format" // formatLine
	lockFile   = "lock"   // held by the process that uses the folder
	brokerDir  = "kafka"  // kfake's own files
	undoDir    = "undo"   // the partitions as they were before an unfinished compaction or split
	draftDir   = "undo.draft"

	formatLine = "eep-stream data folder, format 1"
)

// folder is a data folder that this process has to itself.
type folder struct {
	path string
	lock *flock.Flock
}

func openFolder(path string) (*folder, error) {
	// Only the user may read it: it holds the subscriptions' secrets.
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder (choose another with --data-dir): %w", err)
	}
	f := &folder{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	switch locked, err := f.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking the data folder (choose another with --data-dir): %w", err)
	case !locked:
		return nil, fmt.Errorf("another `eep-stream dev` is using %s: stop it, or choose another --data-dir", path)
	}
	err := f.checkFormat()
	if err == nil {
		err = f.undoCompaction()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// close gives up the lock. The system does the same if the process is killed.
func (f *folder) close() { _ = f.lock.Unlock() }

func (f *folder) entry(name string) string { return filepath.Join(f.path, name) }

func (f *folder) partitions() string { return filepath.Join(f.path, brokerDir, "partitions") }

func (f *folder) checkFormat() error {
	stored, err := os.ReadFile(f.entry(formatFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading the data folder's format: %w", err)
	}
	switch format := strings.TrimSpace(string(stored)); format {
	case formatLine:
		return nil
	case "":
		return f.initialize()
	default:
		return fmt.Errorf("%s says %.60q, but this release reads only %q: use the release that wrote it, or another --data-dir",
			f.entry(formatFile), format, formatLine)
	}
}

func (f *folder) initialize() error {
	for _, name := range []string{brokerDir, undoDir, draftDir} {
		if _, err := os.Lstat(f.entry(name)); err == nil {
			return fmt.Errorf("%s was not made by `eep-stream dev`: choose another --data-dir", f.entry(name))
		}
	}
	if err := os.WriteFile(f.entry(formatFile), []byte(formatLine+"\n"), 0o600); err != nil {
		return fmt.Errorf("setting up the data folder: %w", err)
	}
	if err := os.Mkdir(f.entry(brokerDir), 0o700); err != nil {
		return fmt.Errorf("setting up the data folder: %w", err)
	}
	return nil
}

// prepareUndo links every partition file into undoDir. kfake compacts by deleting a partition's files and then
// writing new ones, so a kill in between would otherwise lose the subscriptions.
func (f *folder) prepareUndo() error {
	if err := os.RemoveAll(f.entry(draftDir)); err != nil {
		return err
	}
	err := fs.WalkDir(os.DirFS(f.partitions()), ".", func(name string, entry fs.DirEntry, err error) error {
		switch link := filepath.Join(f.entry(draftDir), name); {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(link, 0o700)
		default:
			return os.Link(filepath.Join(f.partitions(), name), link)
		}
	})
	if err != nil {
		return err
	}
	return os.Rename(f.entry(draftDir), f.entry(undoDir))
}

// discardUndo renames first, so that undoDir is whole or absent.
func (f *folder) discardUndo() error {
	if err := os.Rename(f.entry(undoDir), f.entry(draftDir)); err != nil {
		return err
	}
	return os.RemoveAll(f.entry(draftDir))
}

func (f *folder) undoCompaction() error {
	if _, err := os.Stat(f.entry(undoDir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := os.RemoveAll(f.partitions())
	if err == nil {
		err = os.Rename(f.entry(undoDir), f.partitions())
	}
	if err != nil {
		return fmt.Errorf("undoing an interrupted compaction in %s: %w", f.path, err)
	}
	return nil
}
