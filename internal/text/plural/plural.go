// Package plural puts counts into words.
package plural

import "strconv"

// Count returns "1 event" or "2 events".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
