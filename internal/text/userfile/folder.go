package userfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var extensions = []string{".yaml", ".yml", ".json", ".jsonl", ".ndjson"}

// Files returns path itself or, if it is a folder, the JSON and YAML files in and below it, in the order of their names.
// Names that begin with a dot are passed over. A folder without such a file is an error.
func Files(path string) ([]string, error) {
	info, err := os.Stat(path)
	if path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil // Read says what is wrong with it
	}
	files, err := filesBelow(path, []fs.FileInfo{info})
	if err == nil && len(files) == 0 {
		err = &Error{File: path, Cause: "the folder has no file that ends in " + strings.Join(extensions, ", ")}
	}
	return files, err
}

// filesBelow follows links, unlike filepath.WalkDir: what is left out of a folder may be pruned.
func filesBelow(folder string, above []fs.FileInfo) (files []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, unreadable(folder, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
			return nil, unreadable(path, err)
		case !info.IsDir():
			if slices.Contains(extensions, strings.ToLower(filepath.Ext(path))) {
				files = append(files, path)
			}
		case !slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }):
			below, err := filesBelow(path, append(slices.Clip(above), info))
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}
