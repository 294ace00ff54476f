package warning

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/state"
)

// Each fault is a constant, so that none can repeat what it is about.
const (
	placeholder = "looks like a placeholder that was never filled in, and is used just as it is written: put the real value there"
	spaced      = "begins or ends with white space or an invisible character, or has a line break: take that out"
	oddlySpaced = "has a no-break space or an invisible character inside, as text copied from a page may: " +
		"type a plain space there, or take it out"
	quoted   = "has quotation marks around it, which are used as a part of it: take them off"
	assigned = "begins with a name, as a line of a settings file does, and that is used as a part of it: give only the value"
	schemed  = "begins with the name of an HTTP scheme, which is used as a part of it: give only the secret, " +
		`or send a token with "headers"`
	doubled   = "has its scheme twice: take one out"
	tokenless = "has a scheme but no credentials, as when a variable was not set: put them after it"
	named     = "begins with the header's own name: give only what comes after the colon"
)

func (l *list) checkCredentials(s *state.Subscription) {
	l.addFault("/delivery_secret", secretFault(s.DeliverySecret))
	l.addFault("/previous_delivery_secret", secretFault(s.PreviousDeliverySecret))
	if s.DeliverySecret != "" && s.DeliverySecret == s.PreviousDeliverySecret {
		l.add("/previous_delivery_secret", `equals "delivery_secret", so nothing is rotated: give the secret from before, or leave it out`)
	}
	l.addFault("/delivery_url", urlFault(s.DeliveryURL))
	if o := s.OAuth2; o != nil {
		l.addFault("/oauth2/token_url", urlFault(o.TokenURL))
		l.addFault("/oauth2/client_id", secretFault(o.ClientID))
		l.addFault("/oauth2/client_secret", secretFault(o.ClientSecret))
	}
	for name, value := range s.Headers {
		// Sorting allocates, so it waits until there is something to report.
		if headerFault(name, value) != "" {
			for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
				l.addFault(under("/headers", name), headerFault(name, s.Headers[name]))
			}
			return
		}
	}
}

func (l *list) addFault(pointer, fault string) {
	if fault != "" {
		l.add(pointer, "%s", fault)
	}
}

func urlFault(url string) string {
	if hasVariable(url) {
		return "has a placeholder, which nothing fills in, not from an event either: put the real value there"
	}
	return ""
}

func secretFault(secret string) string {
	scheme, _, spaceFollows := strings.Cut(secret, " ")
	switch {
	case secret == "":
		return ""
	case isPlaceholder(secret):
		return placeholder
	case isSpaced(secret):
		return spaced
	case strings.ContainsFunc(secret, isOddSpace):
		return oddlySpaced
	case isQuoted(secret):
		return quoted
	case isAssignment(secret):
		return assigned
	case spaceFollows && strings.EqualFold(scheme, "Bearer"):
		return schemed
	}
	return ""
}

func headerFault(name, value string) string {
	switch {
	case hasVariable(value):
		return placeholder
	case len(value) > len(name) && value[len(name)] == ':' && strings.EqualFold(value[:len(name)], name):
		return named
	case mentions(name, credentialWords):
	case strings.ContainsRune(value, '\u00a0'):
		return oddlySpaced
	default:
		// Quotation marks, angle brackets, NAME=value and other spaces are the proper form of many other headers.
		return ""
	}
	scheme, token, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Bearer") && !strings.EqualFold(scheme, "Basic") {
		return secretFault(value)
	}
	if token = strings.TrimLeft(token, " "); token == "" || slices.Contains(unsetValues, token) {
		return tokenless
	}
	if fault := secretFault(token); fault != schemed {
		return fault
	}
	return doubled
}

var (
	credentialWords = []string{"auth", "key", "token", "secret", "password"}
	// unsetValues is how programming languages print a variable without a value.
	unsetValues = []string{"undefined", "null", "None", "nil"}
	// Each is too long to turn up in a random secret.
	placeholderWords = []string{
		"changeme", "changethis", "replaceme", "replacethis", "replacewith", "placeholder", "redacted",
		"yoursecret", "yourtoken", "yourapikey", "yourclient", "yourwebhook", "yoursigning", "secrethere", "tokenhere", "goeshere",
		"xxxxxxxx", "********", "••••",
	}
)

const nameLetters = upperCase + lowerCase + digits + "_"

func isPlaceholder(text string) bool {
	const environmentLetters = upperCase + digits + "_"
	last := len(text) - 1
	switch {
	case hasVariable(text) || mentions(text, placeholderWords):
		return true
	case last < 2:
		return false
	case text[0] == '<' && text[last] == '>':
		return true
	case text[0] == '%' && text[last] == '%':
		return madeOf(text[1:last], environmentLetters)
	}
	return text[0] == '$' && madeOf(text[1:], environmentLetters)
}

// hasVariable knows the spellings of shells, Kubernetes, Helm and CI systems.
func hasVariable(text string) bool {
	return encloses(text, "${", "}") || encloses(text, "{{", "}}") || encloses(text, "$(", ")")
}

// encloses reports whether the marks stand around what could name a value, which few random characters do.
func encloses(text, opening, closing string) bool {
	_, rest, opened := strings.Cut(text, opening)
	if !opened {
		return false
	}
	name, _, closed := strings.Cut(rest, closing)
	return closed && len(name) > 0 && madeOf(name, nameLetters+" .:-/|")
}

// mentions reports whether one of the words is in the first 128 bytes of the text, whatever their case and separators.
func mentions(text string, words []string) bool {
	var room [128]byte
	folded := room[:0]
	for _, c := range []byte(text[:min(len(text), len(room))]) {
		switch {
		case 'A' <= c && c <= 'Z':
			folded = append(folded, c+'a'-'A')
		case c != '-' && c != '_' && c != ' ':
			folded = append(folded, c)
		}
	}
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(folded, []byte(word)) })
}

func isSpaced(text string) bool {
	return strings.TrimFunc(text, isInvisible) != text || strings.ContainsAny(text, "\r\n")
}

// isInvisible includes the byte order mark and the zero-width spaces that come with text copied from a page.
func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func isOddSpace(r rune) bool { return r >= utf8.RuneSelf && isInvisible(r) }

func isQuoted(text string) bool {
	const marks = "\"'`“”‘’"
	first, size := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text[size:], ",;"))
	return strings.ContainsRune(marks, first) && strings.ContainsRune(marks, last)
}

// isAssignment is false for base64, which has = only at its end.
func isAssignment(text string) bool {
	name, value, found := strings.Cut(strings.TrimPrefix(text, "export "), "=")
	if !found || strings.Trim(value, "=") == "" {
		name, _, found = strings.Cut(text, ": ")
	}
	name = strings.TrimSpace(name)
	return found && (madeOf(name, upperCase+"_") && len(name) > 3 || madeOf(name, nameLetters+"-.") && mentions(name, credentialWords))
}
