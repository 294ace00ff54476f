// Package format holds the rule by which a stored JSON record can grow: a reader skips the fields that
// it does not know, unless the record lists their feature as needed or has a later version.
package format

import (
	"errors"
	"fmt"
)

// Version is the format version that this release writes, and the latest that it reads.
const Version = 1

// ErrNewer is wrapped by the error for any record that only a later release can read correctly.
var ErrNewer = errors.New("it was written by a newer release of eep-stream: upgrade this one")

// Check refuses a record of that version which needs those features. Version 1 defines no feature,
// so any that is named belongs to a later release.
func Check(version int, needs []string) error {
	switch {
	case len(needs) > 0:
		return Needs(needs[0])
	case version > Version:
		return fmt.Errorf("format version %d: %w", version, ErrNewer)
	}
	return nil
}

// Needs returns the error for a record that needs a feature which this release lacks.
func Needs(feature string) error {
	return fmt.Errorf("it needs the feature %.64q: %w", feature, ErrNewer)
}
