package guard

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

// Only TestDial opens a connection, and only to its own listener. The other addresses are just text.

func allowing(ranges ...string) Policy {
	var g Policy
	for _, r := range ranges {
		g.Allow = append(g.Allow, netip.MustParsePrefix(r))
	}
	return g
}

func TestNonPublicAddressesAreRefusedAsLiteralsAndWhenResolved(t *testing.T) {
	for _, host := range []string{
		"127.0.0.1", "127.255.0.9", "10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "169.254.0.7", "100.64.0.1",
		"100.127.255.255", "0.0.0.0", "0.1.2.3", "224.0.0.1", "240.0.0.1", "255.255.255.255", "192.0.0.8", "192.0.2.1",
		"198.19.0.1", "198.51.100.1", "203.0.113.1",
		"[::1]", "[::]", "[fc00::1]", "[fd12::1]", "[fe80::1]", "[fec0::1]", "[ff02::1]", "[100::1]", "[2001:db8::1]",
		"[::ffff:127.0.0.1]", "[::ffff:a00:1]", "[::127.0.0.1]", "[::ffff:0:10.0.0.1]", "[64:ff9b::10.0.0.1]", "[64:ff9b:1::1]",
		"[2002:7f00:1::]", "[2002:c0a8:101::1]", "[2001:0:4136:e378::1]", "[2600::5efe:10.0.0.1]", "[2600::200:5efe:10.0.0.1]",
	} {
		for when, err := range map[string]error{
			"literal":  Policy{}.CheckURL("https://" + host + "/private-path?token=private"),
			"resolved": Policy{}.CheckResolved(host+":443", false),
		} {
			if _, ok := errors.AsType[*Refusal](err); !ok || !strings.Contains(err.Error(), "--allow-network") || strings.Contains(err.Error(), "private-path") {
				t.Errorf("%s %s: %v", when, host, err)
			}
		}
	}
}

func TestCheckURL(t *testing.T) {
	loopback := allowing("127.0.0.0/8")
	for _, c := range []struct {
		guard        Policy
		url, refusal string
	}{
		{Policy{}, "https://example.com/hook?a=b", ""},
		{Policy{}, "HTTPS://Example.com.:8443", ""},
		{Policy{}, "https://bücher.example/", ""},
		{Policy{}, "https://1.example/", ""},
		{Policy{}, "https://100.128.0.1/", ""},
		{Policy{}, "https://172.32.0.1/", ""},
		{Policy{}, "https://[2600::1]/", ""},
		{Policy{}, "https://[64:ff9b::100.128.0.1]/", ""},
		{Policy{}, "https://[::ffff:100.128.0.1]/", ""},
		{Policy{}, "http://example.com/", "--allow-network"},
		{Policy{}, "https://user:password@example.com/", "credentials"},
		{Policy{}, "ftp://example.com/", "https://"},
		{Policy{}, "https:///path", "host"},
		{Policy{}, "https://exa mple.com/", "cannot be read"},
		{Policy{}, "https://" + strings.Repeat("a", 300), "host"},
		{Policy{}, "https://[fe80::1%25eth0]/", "link-local"},
		{Policy{}, "https://2130706433/", "four decimals"},
		{Policy{}, "https://0x7F000001/", "four decimals"},
		{Policy{}, "https://0177.0.0.1/", "four decimals"},
		{Policy{}, "https://127.1/", "four decimals"},
		{Policy{}, "https://127.0.0.1./", "four decimals"},
		{Policy{}, "https://１２７。０。０。１/", "loopback"},
		{loopback, "http://127.0.0.1:8080/", ""},
		{loopback, "http://[::ffff:127.0.0.1]/", ""},
		{loopback, "http://receiver.internal/", ""},
		{loopback, "https://[::1]/", "--allow-network ::1/128"},
		{loopback, "https://[64:ff9b::127.0.0.1]/", "IPv6 form of a loopback"},
		{loopback, "https://10.0.0.1/", "--allow-network 10.0.0.1/32"},
		{loopback, "http://100.128.0.1/", "not encrypted"},
		{allowing("::/0"), "https://[::ffff:10.0.0.1]/", "private"},
	} {
		err := c.guard.CheckURL(c.url)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s with %v: got %v, want %q", c.url, c.guard.Allow, err, c.refusal)
		}
	}
}

func TestPlainHTTPToANameMustResolveIntoAnAllowedRange(t *testing.T) {
	guard := allowing("10.0.0.0/8")
	if err := guard.CheckResolved("10.1.2.3:80", true); err != nil {
		t.Error(err)
	}
	if guard.CheckResolved("100.128.0.1:80", true) == nil {
		t.Error("plain HTTP to a public address was allowed")
	}
	if err := guard.CheckResolved("100.128.0.1:443", false); err != nil {
		t.Error(err)
	}
}

func TestWithAProxyLiteralsAreStillJudged(t *testing.T) {
	guard := Policy{Proxy: &url.URL{Scheme: "http", Host: "proxy.invalid:3128"}}
	if err := guard.CheckProxied(&url.URL{Scheme: "https", Host: "subscriber.invalid"}); err != nil {
		t.Errorf("a name is refused: %v", err)
	}
	if err := guard.CheckProxied(&url.URL{Scheme: "https", Host: "10.0.0.1"}); err == nil {
		t.Error("a private literal is handed to the proxy")
	}
}

func FuzzCheckURL(f *testing.F) {
	for _, seed := range []string{"https://example.com/a", "https://[::ffff:7f00:1]:1/", "https://0x7f.1", "https://①.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rawURL string) {
		if (Policy{}).CheckURL(rawURL) != nil {
			return
		}
		u, err := url.Parse(rawURL)
		if err != nil || u.Scheme != "https" || u.User != nil {
			t.Fatalf("%q passed", rawURL)
		}
		if ip := net.ParseIP(u.Hostname()); ip != nil && (!ip.IsGlobalUnicast() || ip.IsPrivate()) {
			t.Fatalf("%q passed", rawURL)
		}
	})
}
