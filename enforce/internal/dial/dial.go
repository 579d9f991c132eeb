// Package dial makes connections that obey the address guard. It resolves a
// name once and dials the very addresses that it checked, so a name that
// changes its answer gains nothing.
package dial

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// The guard's refusals.
var (
	ErrNotPublic = errors.New("the host has no public address")
	ErrDiverted  = errors.New("the base transport's dialer connected to another address than the one that was checked")
)

// A Dialer dials TCP. Its zero value reaches public addresses only.
type Dialer struct {
	// Listed says that the policy names the host exactly, so any address will do.
	Listed bool
	// Lookup and Connect replace the system's resolver and dialer.
	Lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Connect func(ctx context.Context, network, address string) (net.Conn, error)
}

const (
	timeout   = 30 * time.Second
	headStart = 300 * time.Millisecond // of each address over the next
)

// DialContext connects to a host and port.
func (d Dialer) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	if d.Lookup == nil {
		d.Lookup = net.DefaultResolver.LookupNetIP
	}
	if d.Connect == nil {
		d.Connect = new(net.Dialer).DialContext
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	name, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	host, addr, err := canon.Host(name)
	addrs := []netip.Addr{addr}
	switch {
	case err != nil:
	case !addr.IsValid() && d.Listed:
		return d.Connect(ctx, "tcp", net.JoinHostPort(host, portText))
	case !addr.IsValid():
		addrs, err = d.Lookup(ctx, "ip", host)
	case host != addr.String(): // localhost, on which no resolver has a say
		addrs = append(addrs, netip.IPv6Loopback())
	}
	if err != nil {
		return nil, err
	}
	if !d.Listed {
		addrs = slices.DeleteFunc(slices.Clone(addrs), func(a netip.Addr) bool { return !canon.Public(a) })
	}
	if len(addrs) == 0 {
		return nil, ErrNotPublic
	}
	return d.race(ctx, addrs, uint16(port))
}

// race tries the addresses in order without waiting long for any, so that a
// network without IPv6 costs little. The first connection wins.
func (d Dialer) race(ctx context.Context, addrs []netip.Addr, port uint16) (_ net.Conn, err error) {
	type attempt struct {
		conn net.Conn
		err  error
	}
	ended := make(chan attempt)
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go func(to netip.AddrPort) {
				conn, err := d.connect(ctx, to)
				select {
				case ended <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(netip.AddrPortFrom(addrs[started].Unmap(), port))
			started++
			next = time.After(headStart)
		}
		select {
		case a := <-ended:
			if a.err == nil {
				return a.conn, nil
			}
			if failed++; err == nil {
				err = a.err
			}
		case <-next:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, err
}

// connect does not trust a caller's dialer to go where it was told.
func (d Dialer) connect(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	conn, err := d.Connect(ctx, "tcp", to.String())
	if err != nil {
		return nil, err
	}
	peer, _ := conn.RemoteAddr().(*net.TCPAddr)
	got := peer.AddrPort()
	sameHost := got.Addr().Unmap() == to.Addr() || to.Addr().IsUnspecified() && got.Addr().IsLoopback()
	if !sameHost || got.Port() != to.Port() {
		conn.Close()
		return nil, ErrDiverted
	}
	return conn, nil
}
