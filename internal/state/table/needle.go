package table

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
)

// Needle returns text that is in every envelope which the route selects, unless the envelope
// spells it with \u or \/ escapes. It is nil if there is none.
func (r *Route) Needle() []byte {
	if r.record == nil {
		return nil
	}
	return r.record.needle
}

// needleOf prefers a value that must be equal, as that is usually a tenant or an entity.
func needleOf(s filter.Selection) []byte {
	var equal, prefix string
	if f := s.Filter; f != nil && (f.Match == "all" || len(f.Conditions) == 1) {
		for _, c := range f.Conditions {
			var text string
			if (c.Op != "eq" && c.Op != "prefix") || json.Unmarshal(c.Value, &text) != nil || text == "" || !verbatim(text) {
				continue
			}
			if c.Op == "eq" && len(text)+1 > len(equal) {
				equal = text + `"`
			} else if c.Op == "prefix" && len(text) > len(prefix) {
				prefix = text
			}
		}
	}
	for _, text := range []string{equal, prefix} {
		if text != "" {
			return []byte(text)
		}
	}
	if s.SourceDID != "" && verbatim(s.SourceDID) {
		return []byte(s.SourceDID)
	}
	if len(s.EventTypes) == 1 && s.EventTypes[0] != "*" && verbatim(s.EventTypes[0]) {
		return bytes.TrimSuffix([]byte(s.EventTypes[0]), []byte(".*"))
	}
	return nil
}

// verbatim reports whether JSON has no short escape for any of the text, other than \/.
func verbatim(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == '\uFFFD' })
}
