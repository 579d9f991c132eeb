package enforce

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strconv"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// A connection is the adapter for what a command asks of its proxy.
type connection struct{ asGiven }

func (connection) prepare(c *call) error {
	c.AllowConditionsOn() // the gate does not write the request
	return nil
}

// dial judges a connection as an http call of the command's session, and opens it.
func (r *run) dial(ctx context.Context, to sandbox.Destination) (net.Conn, error) {
	if a, err := netip.ParseAddrPort(to.Address); err == nil && to.Method == http.MethodConnect && a.Addr() == loopback &&
		!r.scope.Host(loopback.String(), int(a.Port())) {
		to.URL = "https://localhost:" + strconv.Itoa(int(a.Port())) + "/" // the name under which it was forwarded
	}
	c, err := r.call.gate.begin(ctx, request{
		tool: verdict.HTTP, args: map[string]any{"method": to.Method, "url": to.URL}, adapter: connection{},
	})
	if err != nil {
		return nil, err
	}
	conn, err := c.connect()
	if err != nil {
		return nil, c.endUnanswered(err, false)
	}
	if deadline, ok := c.ctx.Deadline(); ok {
		err = conn.SetDeadline(deadline)
	}
	// The call ends here, so that its labels are stored before anything is received.
	if _, err = c.end(&outcome{err: NoEffect(err), unknown: true}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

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
