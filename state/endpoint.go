package state

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/eep-stream/eep-stream/internal/delivery/signature"
)

// The fields in this file hold credentials, so no problem repeats their values.

const (
	minSecretLength = 16
	maxHeaders      = 20
)

var (
	reservedHeaderPrefixes = []string{"eep-", "webhook-", "ce-", "content-"}
	connectionHeaders      = []string{
		"host", "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection",
		"te", "trailer", "trailers", "transfer-encoding", "upgrade", "expect",
	}
)

// parseURL names credentialsFix if the URL holds credentials.
func parseURL(v jsonValue, credentialsFix string) (string, *Problem) {
	text, problem := v.text()
	if problem != nil {
		return "", problem
	}
	u, err := url.Parse(text)
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }):
		return "", invalid("", "holds a space or a control character: percent-encode it")
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "":
		return "", invalid("", "must be a URL such as https://example.com/hook")
	case u.User != nil:
		return "", invalid("", "must not hold credentials: %s", credentialsFix)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", invalid("", "must have a port from 1 to 65535, or none")
	}
	return text, nil
}

func parseSecret(v jsonValue) (string, *Problem) {
	secret, problem := v.text()
	if problem != nil {
		return "", problem
	}
	if utf8.RuneCountInString(secret) < minSecretLength {
		return "", invalid("", "must have %d characters or more", minSecretLength)
	}
	if _, ok := signature.Decode(secret); !ok && strings.HasPrefix(secret, signature.Prefix) {
		return "", invalid("", "must be base64 after %q: encode it, or leave that prefix out", signature.Prefix)
	}
	return secret, nil
}

func parseHeaders(v jsonValue) (map[string]string, *Problem) {
	var seen []string
	return v.textsByName(maxHeaders, func(name string, v jsonValue) *Problem {
		lower := strings.ToLower(name)
		value, _ := v.text() // textsByName reports a wrong type
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			// Not named in the pointer: it may be a whole "Authorization: Bearer ..." line.
			return invalid("", "name number %d is no header name: use letters, digits and hyphens", len(seen)+1)
		case reservedHeader(lower):
			return invalid("", "is reserved: EEP-*, webhook-*, ce-*, Content-*, Host and hop-by-hop headers cannot be set").under(name)
		case slices.Contains(seen, lower):
			return invalid("", "is repeated: letter case does not tell header names apart").under(name)
		case strings.ContainsFunc(value, unicode.IsControl):
			return invalid("", "must not hold a line break or another control character").under(name)
		}
		seen = append(seen, lower)
		return nil
	})
}

func reservedHeader(lower string) bool {
	return slices.Contains(connectionHeaders, lower) ||
		slices.ContainsFunc(reservedHeaderPrefixes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) })
}
