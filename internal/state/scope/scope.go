// Package scope gives a scope one spelling, so that those of a key, a subscription and a logged attempt can be compared.
package scope

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Text returns a valid scope as JSON with its conditions in order, or "" for nil.
func Text(f *filter.Filter) string {
	if f == nil {
		return ""
	}
	sorted := filter.Filter{Match: f.Match, Conditions: slices.Clone(f.Conditions)}
	if len(f.Conditions) == 1 {
		sorted.Match = "all"
	}
	for i := range sorted.Conditions {
		c := &sorted.Conditions[i]
		c.Value, _ = json.Marshal(c.Value) // it is valid JSON, and this only respells it
	}
	slices.SortFunc(sorted.Conditions, func(a, b filter.Condition) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Op, b.Op), bytes.Compare(a.Value, b.Value))
	})
	text, _ := json.Marshal(sorted) // as above
	return string(text)
}

// Digest stands for a Text in the delivery log, so every release must compute the same. It is "" for no scope.
func Digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// OfNotices returns what a subscription to notices has in place of its scope.
func OfNotices(owner string, allOwners bool) *filter.Filter {
	if allOwners {
		return nil
	}
	return &filter.Filter{Match: "all", Conditions: []filter.Condition{{Path: "data.owner", Op: "eq", Value: jsonscan.AppendQuoted(nil, []byte(owner))}}}
}

// DigestOfNotices is Digest for a subscription to one owner's notices, or to those of all. No scope has the same.
func DigestOfNotices(owner string, allOwners bool) string {
	if allOwners {
		return Digest("all notices")
	}
	return Digest("notices of " + owner)
}
