package console

import (
	"net/url"
	"strings"
)

// idMark goes before an id that cannot be a segment of a path. Browsers resolve "." and "..", even when percent-encoded.
const idMark = "~"

// url returns the address of a path below /console.
func (s *server) url(path string) string {
	if path == "/" {
		return s.base
	}
	return s.base + path
}

// subscriptionPath is a subscription's page, below /console.
func subscriptionPath(id string) string {
	if strings.Trim(id, "./") == "" || strings.HasPrefix(id, idMark) {
		id = idMark + id
	}
	return "/subscriptions/" + url.PathEscape(id)
}

// subscriptionID returns the {id} of a route below subscriptionPath.
func (c call) subscriptionID() string { return strings.TrimPrefix(c.PathValue("id"), idMark) }

// withQuery adds names and values, in turn, to a path. It leaves out those without a value.
func withQuery(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// pager is the data of the part "pager". Its paths are below /console, and empty where there is no such page.
type pager struct{ First, Previous, Next, Summary string }
