// Package redact takes secrets out of text that may repeat them, as an error page repeats a request.
package redact

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

const (
	// A secret is found by this many of its first bytes, and so also where the text shortens it.
	anchorBytes = 16
	// A shorter secret, such as the header value "1", counts only as a word of its own.
	minInWord = 6
	// layers is how many encodings may lie on one another, as in JSON within JSON.
	layers = 2
	// maxMatches bounds the work. Text with more is hidden as a whole.
	maxMatches = 8192
)

// brokenEscape matches an escape that may have been cut, with those before it, which may be its outer layer.
var brokenEscape = regexp.MustCompile(`[\\%&][\\%&#;\w]*$`)

// Excerpt returns valid UTF-8 of at most limit bytes, made from the first limit bytes of text. It has a Mark for each
// secret, whether that is plain, escaped for JSON, a URL or HTML, or within base64. partial says that text was cut.
func Excerpt(text string, partial bool, limit int, secrets []string) string {
	// UTF-16 puts these between the letters, and a terminal would not show them.
	text = strings.ReplaceAll(text, "\x00", "")
	if partial {
		text = brokenEscape.ReplaceAllString(text, "")
	}
	s := search{hidden: make([]bool, len(text)), partial: partial}
	for _, secret := range secrets {
		// No more of a secret can be in the text.
		s.forms = appendForms(s.forms, secret[:min(len(secret), len(text)+anchorBytes)])
	}
	slices.Sort(s.forms)
	s.forms = slices.Compact(s.forms)
	s.hide(wholeView(text), layers)
	if s.matches > maxMatches {
		return Mark
	}

	var kept []byte
	for i, hidden := range s.hidden[:len(cut(text, limit))] {
		if !hidden {
			kept = append(kept, text[i])
		} else if i == 0 || !s.hidden[i-1] {
			kept = append(kept, Mark...)
		}
	}
	return cut(strings.ToValidUTF8(string(kept), "\uFFFD"), limit)
}

// cut does not split a character.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit
	for end > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// appendForms adds the secret, its base64, and what it becomes at each of the three places in a longer text's base64.
func appendForms(forms []string, secret string) []string {
	if secret == "" {
		return forms
	}
	forms = append(forms, fold(secret), fold(base64.StdEncoding.EncodeToString([]byte(secret))))
	for shift := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), secret...))
		// The characters at the ends also depend on the neighbours.
		if first, end := (8*shift+5)/6, 8*(shift+len(secret))/6; end-first >= minInWord {
			forms = append(forms, fold(encoded[first:end]))
		}
	}
	return forms
}

// fold makes equal the two alphabets of base64, a form's + and a space, and the cases of letters. It keeps the length.
func fold(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		switch {
		case c == '-', c == ' ':
			folded[i] = '+'
		case c == '_':
			folded[i] = '/'
		case 'A' <= c && c <= 'Z':
			folded[i] = c - 'A' + 'a'
		}
	}
	return string(folded)
}

type search struct {
	forms   []string
	partial bool
	matches int
	// hidden marks the bytes of the original text that belong to a secret.
	hidden []bool
}

func (s *search) hide(v view, layers int) {
	text := fold(v.text)
	for _, form := range s.forms {
		s.hideForm(v, text, form)
	}
	if layers == 0 {
		return
	}
	for _, e := range encodings {
		if decoded, changed := v.decode(e); changed {
			s.hide(decoded, layers-1)
		}
	}
}

func (s *search) hideForm(v view, text, form string) {
	anchor := form[:min(len(form), anchorBytes)]
	for from := 0; s.matches <= maxMatches; s.matches++ {
		found := strings.Index(text[from:], anchor)
		if found < 0 {
			break
		}
		start := from + found
		end := start + len(anchor)
		for end < len(text) && end-start < len(form) && text[end] == form[end-start] {
			end++
		}
		if len(form) >= minInWord || !alphanumericAt(text, start-1) && !alphanumericAt(text, end) {
			s.mark(v, start, end)
		}
		// A false start may overlap the secret itself.
		from = max(start+1, end-len(anchor)+1)
	}
	for n := min(len(anchor)-1, len(text)); s.partial && n > 0; n-- {
		if strings.HasSuffix(text, anchor[:n]) && (n >= minInWord/2 || !alphanumericAt(text, len(text)-n-1)) {
			s.mark(v, len(text)-n, len(text))
			break
		}
	}
}

func (s *search) mark(v view, start, end int) {
	for i := v.origins[start].start; i < v.origins[end-1].end; i++ {
		s.hidden[i] = true
	}
}

func alphanumericAt(folded string, i int) bool {
	return i >= 0 && i < len(folded) && ('a' <= folded[i] && folded[i] <= 'z' || '0' <= folded[i] && folded[i] <= '9')
}
