package manage

import (
	"bytes"
	"context"
	"os"
	"reflect"
	"time"

	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

// fileReading is what one reading of the keys file gave.
type fileReading struct {
	text []byte
	err  error
}

func (r fileReading) same(other fileReading) bool {
	if r.err != nil && other.err != nil {
		return r.err.Error() == other.err.Error()
	}
	return r.err == nil && other.err == nil && bytes.Equal(r.text, other.text)
}

// FollowFile reads the keys file again whenever it has changed or reload says so, until ctx ends.
//
// It compares the text at intervals. That sees a swapped symlink, a bind mount and a network file system alike,
// where notifications and modification times each miss some.
func (k *Keyring) FollowFile(ctx context.Context, path string, reload <-chan os.Signal) {
	var last, taken fileReading
	for ticks, first := time.Tick(keysPoll), true; ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-reload:
			asked = true
		}
		// A pipe has been read to its end, and opening it again may block.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			if asked {
				k.service.log.Warn("the API keys cannot be read again, as they are not in a regular file", "file", path)
			}
			continue
		}
		var now fileReading
		now.text, now.err = userfile.ReadText(path)
		// Only a text that has stood still is taken: half of a file can be valid, and lack a key's scope.
		if asked || now.same(last) && (first || !now.same(taken)) {
			k.take(path, now, asked || !first)
			taken, first = now, false
		}
		last = now
	}
}

// take replaces the file's keys, unless the reading is broken. Without tell, it is silent if they are the same.
func (k *Keyring) take(path string, r fileReading, tell bool) {
	var keys Keys
	if r.err == nil {
		keys, r.err = keysFrom(path, r.text)
	}
	if r.err != nil {
		k.service.log.Error("the keys file is broken, so the last good one stays in use", "file", path, "error", r.err)
		return
	}
	before := k.file.Load()
	k.setFile(keys)
	if tell || !reflect.DeepEqual(before, k.file.Load()) {
		k.service.log.Info("read the API keys again", "file", path, "keys", len(keys))
	}
}
