package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"event_types", "delivery_url", "delivery_secret", "filter", "tier", "max_batch_size", "max_batch_bytes", "op"}
	for word, want := range map[string]string{
		"filters":                  "filter",
		"fitler":                   "filter",
		"eventTypes":               "event_types",
		"EVENT-TYPES":              "event_types",
		"url":                      "delivery_url",
		"secret":                   "delivery_secret",
		"max_batch_byte":           "max_batch_bytes",
		"batch_size":               "max_batch_size",
		"OP":                       "op",
		"x":                        "",
		"":                         "",
		"colour":                   "",
		strings.Repeat("tier", 99): "",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
