// Package guard decides which URLs and addresses may be called, so that a subscription cannot aim
// requests at the network that the processor runs in.
package guard

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

const maxHostBytes = 254

// Policy holds the operator's settings. The zero Policy allows only https to public addresses.
type Policy struct {
	// Allow lists the ranges that may be called though they are not public, and over plain HTTP.
	Allow []netip.Prefix
	// Proxy, if set, carries every request. It resolves host names, so it has to check them.
	Proxy *url.URL
}

// Refusal says why a target may not be called. It names at most the host, so it is safe to log.
type Refusal struct{ reason string }

func (r *Refusal) Error() string { return r.reason }

var errUnreadableHost = errors.New("the URL's host is neither a host name nor an IP address")

// CheckURL checks what can be checked without DNS. Its error is a *Refusal.
func (g Policy) CheckURL(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil {
		return &Refusal{"the URL cannot be read: write it as https://example.com/hook"}
	}
	return g.Check(u)
}

// Customers read a refusal too, and cannot set a flag.
const askOperator = "ask the service's operator to "

// Check is CheckURL for a parsed URL.
func (g Policy) Check(u *url.URL) error {
	if u.Scheme != "https" && u.Scheme != "http" {
		return &Refusal{"the URL must start with https://"}
	}
	if u.User != nil {
		return &Refusal{`the URL must not hold credentials: send them with "headers"`}
	}
	host, err := dialledHost(u)
	if err != nil {
		return &Refusal{err.Error()}
	}
	plain := u.Scheme == "http"
	if addr, err := netip.ParseAddr(host); err == nil {
		return g.checkAddress(addr, plain)
	}
	if endsInNumber(host) {
		return &Refusal{"the URL's host is a number that resolvers read in different ways: " +
			"write an IPv4 address as four decimals, and " + askOperator + "allow a private one with --allow-network"}
	}
	if plain && len(g.Allow) == 0 {
		return &Refusal{"http:// is not encrypted: use https://, or " + askOperator + "allow the host's range with --allow-network"}
	}
	return nil
}

func (g Policy) checkAddress(addr netip.Addr, plain bool) error {
	written := addr.WithZone("")
	addr = written.Unmap()
	if slices.ContainsFunc(g.Allow, func(p netip.Prefix) bool { return p.Contains(addr) || p.Addr().Is4In6() && p.Contains(written) }) {
		return nil
	}
	single := netip.PrefixFrom(addr, addr.BitLen())
	if kind := nonPublicKind(addr); kind != "" {
		return &Refusal{fmt.Sprintf("%s is %s address: use a public one, or %sallow it with --allow-network %s", addr, kind, askOperator, single)}
	}
	if plain {
		return &Refusal{fmt.Sprintf("http:// to %s is not encrypted: use https://, or %sallow it with --allow-network %s", addr, askOperator, single)}
	}
	return nil
}

// dialledHost maps the host as the HTTP client will, which turns full-width digits into an address.
func dialledHost(u *url.URL) (string, error) {
	host := u.Hostname()
	if host == "" || len(host) > 4*maxHostBytes {
		return "", errUnreadableHost
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return "", errUnreadableHost
		}
	}
	if _, err := netip.ParseAddr(host); len(host) > maxHostBytes || err != nil && strings.ContainsAny(host, ":%") {
		return "", errUnreadableHost
	}
	return host, nil
}

// endsInNumber finds hosts such as 2130706433, 0x7f.1 and 0177.0.0.1, which C resolvers and proxies
// take for addresses. No top-level domain is a number, so none of them is a name.
func endsInNumber(host string) bool {
	host = strings.ToLower(strings.TrimRight(host, "."))
	label := host[strings.LastIndexByte(host, '.')+1:]
	if digits, hex := strings.CutPrefix(label, "0x"); hex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// CheckProxied is Check for a request that goes through the operator's proxy. Without one, CheckResolved is enough.
func (g Policy) CheckProxied(u *url.URL) error {
	if g.Proxy == nil {
		return nil
	}
	return g.Check(u)
}

// CheckResolved checks the IP:PORT that a host resolved to, for plain HTTP or for TLS.
func (g Policy) CheckResolved(address string, plain bool) error {
	resolved, err := netip.ParseAddrPort(address)
	if err != nil {
		return &Refusal{errUnreadableHost.Error()}
	}
	return g.checkAddress(resolved.Addr(), plain)
}
