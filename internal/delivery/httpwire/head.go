package httpwire

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"
)

var (
	ErrUnusableURL   = errors.New("the URL cannot be read")
	ErrUnusableField = errors.New("a header cannot be sent")

	// framingFields decide where a request goes and where it ends.
	framingFields = []string{"host", "content-length", "transfer-encoding", "trailer"}
	defaultPorts  = map[string]string{"http": "80", "https": "443"}
)

// Origin is a server. It is the whole key of both the idle connections and the TLS sessions, so whatever must
// keep two subscriptions from sharing those belongs in it.
type Origin struct {
	address string // the host in ASCII, and the port
	secure  bool
	// identity is nil for the client's own.
	identity *Identity
}

// OriginOf returns the server that u names.
func OriginOf(u *url.URL) (Origin, error) {
	host, port := u.Hostname(), u.Port()
	if strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return Origin{}, ErrUnusableURL
		}
	}
	if port == "" {
		port = defaultPorts[u.Scheme]
	}
	origin := Origin{address: net.JoinHostPort(host, port), secure: u.Scheme == "https"}
	if host == "" || defaultPorts[u.Scheme] == "" || !httpguts.ValidHostHeader(origin.address) {
		return Origin{}, ErrUnusableURL
	}
	return origin, nil
}

// hostname leaves out the zone of an IPv6 address, which means nothing to the server.
func (o Origin) hostname() string {
	host, _, _ := net.SplitHostPort(o.address)
	host, _, _ = strings.Cut(host, "%")
	return host
}

// AppendStart appends the request line for u, whose origin is to, and the fields that route the request.
func (c *Client) AppendStart(head []byte, method string, to Origin, u *url.URL) ([]byte, error) {
	host := to.hostname()
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if u.Port() != "" {
		host += ":" + u.Port()
	}
	target := escapeRaw(u.RequestURI())
	if strings.ContainsFunc(target, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, ErrUnusableURL
	}
	forwarded := c.forwards(to)
	if forwarded {
		target = "http://" + host + target
	}
	head = append(head, method+" "+target+" HTTP/1.1\r\nHost: "+host+"\r\n"...)
	if forwarded {
		head = c.appendProxyCredentials(head)
	}
	return head, nil
}

// escapeRaw encodes the spaces and non-ASCII bytes that net/url leaves in a query, and servers refuse.
func escapeRaw(target string) string {
	escaped := make([]byte, 0, len(target))
	for _, c := range []byte(target) {
		if c == ' ' || c > unicode.MaxASCII {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// AppendField appends a header, unless it could be read as more than that one header.
func AppendField(head []byte, name, value string) ([]byte, error) {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) ||
		slices.Contains(framingFields, strings.ToLower(name)) {
		return nil, ErrUnusableField
	}
	return append(head, name+": "+strings.Trim(value, " \t")+"\r\n"...), nil
}
