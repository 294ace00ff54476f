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
	text, _ := json.Marshal(inOrder(*f)) // its values are valid JSON
	return string(text)
}

func inOrder(f filter.Filter) filter.Filter {
	f.Conditions = slices.Clone(f.Conditions)
	if len(f.Conditions) == 1 {
		f.Match = "all"
	}
	for i := range f.Conditions {
		if c := &f.Conditions[i]; len(c.Conditions) > 0 {
			group := inOrder(filter.Filter{Match: c.Match, Conditions: c.Conditions})
			c.Match, c.Conditions = group.Match, group.Conditions
		} else {
			c.Value, _ = json.Marshal(c.Value) // it is valid JSON, and this only respells it
		}
	}
	slices.SortFunc(f.Conditions, compare)
	return f
}

func compare(a, b filter.Condition) int {
	return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Op, b.Op), bytes.Compare(a.Value, b.Value),
		strings.Compare(a.Match, b.Match), slices.CompareFunc(a.Conditions, b.Conditions, compare))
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
