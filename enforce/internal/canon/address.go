package canon

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

var errHost = errors.New("the host is no valid name or address")

// Host returns a host name in lower-case ASCII without a final dot. If it is
// localhost or any spelling of an address, addr is that address, and an address
// is returned in its standard spelling, without brackets or zone.
func Host(name string) (host string, addr netip.Addr, err error) {
	if strings.Contains(name, ":") {
		if addr, err = netip.ParseAddr(name); err != nil {
			return "", addr, errHost
		}
		addr = addr.WithZone("").Unmap()
		return addr.String(), addr, nil
	}
	const maxName = 253
	if len(name) > utf8.UTFMax*maxName {
		return "", addr, errHost
	}
	if !isASCII(name) {
		// As net/http does before it dials.
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			return "", addr, errHost
		}
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	last := ""
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > 63 || strings.ContainsFunc(last, notInHost) {
			return "", addr, errHost
		}
	}
	switch {
	case len(name) > maxName:
		return "", addr, errHost
	case last == "localhost": // and all below it: RFC 6761
		return name, netip.AddrFrom4([4]byte{127, 0, 0, 1}), nil
	case last[0] > '9':
		return name, addr, nil
	}
	if addr, err := netip.ParseAddr(name); err == nil { // it takes only the standard spelling
		return name, addr, nil
	}
	if addr = inetAton(name); addr.IsValid() {
		return addr.String(), addr, nil
	}
	if digitsOnly(last) || strings.HasPrefix(last, "0x") {
		// No domain ends in a number, and clients disagree on such an address.
		return "", addr, errHost
	}
	return name, addr, nil
}

func notInHost(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

func digitsOnly(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// inetAton reads one to four numbers in decimal, octal or hexadecimal, of which
// the last fills the remaining bytes.
func inetAton(text string) netip.Addr {
	parts := strings.Split(text, ".")
	if len(parts) > 4 {
		return netip.Addr{}
	}
	var value uint64
	for i, part := range parts {
		base, bits := 10, 8
		if hex, ok := strings.CutPrefix(part, "0x"); ok {
			base, part = 16, "0"+hex
		} else if part[0] == '0' {
			base = 8
		}
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return netip.Addr{}
		}
		value = value<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)})
}

// From IANA's registries of special-purpose addresses.
var (
	notGlobal = prefixes(
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/4", "240.0.0.0/4",
		"2001::/23", "2001:db8::/32", "3fff::/20",
		"168.63.129.16/32", // not IANA's: Azure answers there as the host of each machine
	)
	// Global blocks inside 2001::/23. The anycast addresses there and in
	// 192.0.0.0/24 are left out, since they reach the nearest router.
	global  = prefixes("2001:3::/32", "2001:4:112::/48", "2001:20::/28", "2001:30::/28")
	unicast = netip.MustParsePrefix("2000::/3")
	nat64   = netip.MustParsePrefix("64:ff9b::/96")
	sixTo4  = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

// Public reports whether addr is a unicast address of the open internet. An
// IPv6 address that carries an IPv4 address (mapped, NAT64, 6to4) is as public
// as that one. An address with a zone is not public.
func Public(addr netip.Addr) bool {
	if !addr.IsValid() || addr.Zone() != "" {
		return false
	}
	addr = addr.Unmap()
	switch b := addr.As16(); {
	case nat64.Contains(addr):
		addr = netip.AddrFrom4([4]byte(b[12:]))
	case sixTo4.Contains(addr):
		addr = netip.AddrFrom4([4]byte(b[2:6]))
	case addr.Is6() && !unicast.Contains(addr):
		return false
	}
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	return !slices.ContainsFunc(notGlobal, holds) || slices.ContainsFunc(global, holds)
}
