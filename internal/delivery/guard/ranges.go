package guard

import "net/netip"

var (
	shared = netip.MustParsePrefix("100.64.0.0/10")
	// All public IPv6 lies in this range.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")

	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),       // "this network"
		netip.MustParsePrefix("192.0.0.0/24"),    // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),    // documentation
		netip.MustParsePrefix("192.88.99.0/24"),  // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),   // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"), // documentation
		netip.MustParsePrefix("203.0.113.0/24"),  // documentation
		netip.MustParsePrefix("240.0.0.0/4"),     // future use, and broadcast
		netip.MustParsePrefix("2001::/23"),       // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),   // documentation
		netip.MustParsePrefix("3fff::/20"),       // documentation
	}
)

// nonPublicKind returns words such as "a loopback" for an address that is not public, else "".
func nonPublicKind(addr netip.Addr) string {
	switch {
	case addr.IsLoopback():
		return "a loopback"
	case addr.IsPrivate():
		return "a private"
	case addr.IsLinkLocalUnicast():
		return "a link-local"
	case addr.IsUnspecified():
		return "an unspecified"
	case addr.IsMulticast():
		return "a multicast"
	case shared.Contains(addr):
		return "a shared"
	}
	if inner, ok := embeddedIPv4(addr); ok {
		if kind := nonPublicKind(inner); kind != "" {
			return "an IPv6 form of " + kind
		}
	}
	for _, prefix := range reserved {
		if prefix.Contains(addr) {
			return "a reserved"
		}
	}
	if addr.Is6() && !globalIPv6.Contains(addr) && !nat64.Contains(addr) {
		return "a reserved"
	}
	return ""
}

// embeddedIPv4 returns the address that a gateway would pass a request for addr on to.
func embeddedIPv4(addr netip.Addr) (netip.Addr, bool) {
	b := addr.As16()
	isatap := addr.Is6() && b[8]&^0x02 == 0 && b[9] == 0 && b[10] == 0x5e && b[11] == 0xfe
	switch {
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6])), true
	case nat64.Contains(addr), isatap:
		return netip.AddrFrom4([4]byte(b[12:])), true
	}
	return netip.Addr{}, false
}
