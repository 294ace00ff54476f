package api

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var (
	// didForm is the syntax of W3C's DID Core, with a method of letters only, as EEP's schema demands.
	didForm = regexp.MustCompile(`^did:[a-z]+:(?:[\w.:-]|%[[:xdigit:]]{2})*(?:[\w.-]|%[[:xdigit:]]{2})$`)
	// publicURLForm admits nothing that would need escaping in a Link header.
	publicURLForm = regexp.MustCompile(`^(?i:https?)://(?:[[:alnum:]_.-]+|\[[[:xdigit:]:.]+\])(?::[0-9]+)?(?:/(?:[\w.~:@+=-]|%[[:xdigit:]]{2})*)*$`)
)

// CheckIdentity judges the values of --did and --public-url, either of which may be empty.
func CheckIdentity(did, publicURL string) error {
	if did != "" && !didForm.MatchString(did) {
		return errors.New("--did must be did:METHOD:ID with no path, query or fragment, such as did:web:example.com")
	}
	if publicURL == "" {
		return nil
	}
	// The value is not repeated: it may hold a password.
	parsed, err := url.Parse(publicURL)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return errors.New("--public-url must be an http or https URL, such as https://events.example.com")
	case parsed.User != nil || strings.ContainsAny(publicURL, "?#"):
		return errors.New("--public-url is shown to everyone, and routes are added to it: leave out the user, query and fragment")
	case !publicURLForm.MatchString(publicURL):
		return errors.New("--public-url has a character that a link cannot hold: write the host in punycode, and percent-encode the path")
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && (err != nil || port == 0) {
		return errors.New("--public-url must have a port from 1 to 65535, or none")
	}
	return nil
}

// webDID returns the did:web of a checked URL's host, or of localhost for none.
func webDID(base string) string {
	parsed, err := url.Parse(base)
	if err != nil || parsed.Host == "" {
		return "did:web:localhost"
	}
	return "did:web:" + url.QueryEscape(strings.ToLower(parsed.Host))
}
