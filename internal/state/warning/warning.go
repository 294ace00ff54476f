// Package warning finds in a valid subscription what cannot do what its writer meant.
//
// It runs on every record that a table reads, so a record without warnings should cost it no allocation.
package warning

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// Most is how many warnings a record can have.
const Most = 10

// Of returns the warnings of a record, which s was parsed from. They depend on nothing else, their order included, as
// a status is written again whenever they differ. None has a part of a secret, of a header's value or of a URL.
func Of(s *state.Subscription, record []byte) []state.Warning {
	var l list
	l.checkCredentials(s)
	l.checkSelection(s.Selection)
	l.checkShape(s)
	l.checkSettings(s, record)
	return l
}

type list []state.Warning

func (l *list) add(pointer, format string, args ...any) {
	if len(*l) < Most {
		*l = append(*l, state.Warning{Pointer: pointer, Detail: fmt.Sprintf(format, args...)})
	}
}

func (l *list) checkSettings(s *state.Subscription, record []byte) {
	if s.MaxBatchSize > 1 || s.DeliveryMethod == state.MethodSSE {
		return
	}
	// A record that spells out every default, as a parsed one does when it is written again, has asked for nothing.
	const defaultWait = 1000
	if wait := *s.MaxBatchWaitMS; wait > 0 && (wait != defaultWait || writes(record, "max_batch_wait_ms") && !writes(record, "max_batch_size")) {
		l.add("/max_batch_wait_ms", `has no effect, as each event is sent alone and at once: set "max_batch_size" above 1, or leave it out`)
	}
	if s.SplitOn != nil && s.OnExhausted == state.Hold {
		l.add("/split_on", `has no effect, as there is no batch to halve: set "max_batch_size" above 1, or "on_exhausted": "dead_letter"`)
	}
}

// writes reports whether the record has the field, and not as null.
func writes(record []byte, name string) bool {
	if bytes.Contains(record, []byte(name)) {
		for m := range jsonscan.Members(jsonscan.Trim(record)) {
			if string(m.Name) == name {
				return !jsonscan.IsNull(m.Value)
			}
		}
	}
	return false
}

// quote makes a user's text short and printable.
func quote(text string) string { return jsonscan.Excerpt([]byte(text)) }

// under returns the pointer of a member, or its parent's if that would not be short and printable.
func under(pointer, name string) string {
	const longest = 200
	if len(pointer)+len(name) > longest || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return pointer
	}
	return pointer + jsonscan.Pointer(name)
}

func madeOf(text, letters string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !strings.ContainsRune(letters, r) })
}

const (
	digits    = "0123456789"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)
