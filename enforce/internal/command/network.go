package command

import (
	"net"
	"net/http"
	"net/netip"
	"strconv"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/sandbox"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// loopbackHosts returns the loopback addresses that a role lists without a wildcard.
func loopbackHosts(hosts []string) (all []netip.AddrPort) {
	for _, entry := range hosts {
		ports := []string{"80", "443"}
		if host, port, err := net.SplitHostPort(entry); err == nil {
			entry, ports = host, []string{port}
		}
		_, addr, _ := canon.Host(entry)
		for _, port := range ports {
			if n, err := strconv.ParseUint(port, 10, 16); err == nil && addr.IsLoopback() {
				all = append(all, netip.AddrPortFrom(addr, uint16(n)))
			}
		}
	}
	return all
}

// urlOf spells a destination with the name under which it was forwarded.
func (s *Setting) urlOf(to sandbox.Destination) string {
	a, err := netip.ParseAddrPort(to.Address)
	if err == nil && to.Method == http.MethodConnect && a.Addr() == loopback && !s.Scope.Host(loopback.String(), int(a.Port())) {
		return "https://localhost:" + strconv.Itoa(int(a.Port())) + "/"
	}
	return to.URL
}
