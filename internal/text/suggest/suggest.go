// Package suggest finds the known name that a mistyped one most likely stands for.
package suggest

import "strings"

// maxWordBytes bounds the quadratic work on a word that no one typed.
const maxWordBytes = 128

// Nearest returns the member of known that is closest to word, or "" if none is close.
// Letter case and separators are ignored, so "eventTypes" finds "event_types"; a word that is part of
// a name, such as "url" of "delivery_url", finds it when nothing is closer. Of equals the first wins.
func Nearest(word string, known []string) string {
	if len(word) > maxWordBytes {
		return ""
	}
	word = fold(word)
	best, bestDistance := "", max(len(word)/3, 1)+1
	for _, name := range known {
		if d := distance(word, fold(name)); d < bestDistance && d < len(word) {
			best, bestDistance = name, d
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	for _, name := range known {
		folded := fold(name)
		if strings.Contains(folded, word) || len(folded) > 3 && strings.Contains(word, folded) {
			return name
		}
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "", ".", "")

func fold(name string) string {
	return separators.Replace(strings.ToLower(name))
}

// distance counts the insertions, deletions, substitutions and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitution := previous[j-1]
			if a[i-1] != b[j-1] {
				substitution++
			}
			row[j] = min(substitution, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
