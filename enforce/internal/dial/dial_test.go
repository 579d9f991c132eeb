package dial_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/internal/dial"
)

// A network answers names from a list, and only records what is dialled.
type network struct {
	answers []string
	mu      sync.Mutex
	dialled []string
}

var errRecorded = errors.New("recorded")

func (n *network) dialer(listed bool) dial.Dialer {
	return dial.Dialer{
		Listed: listed,
		Lookup: func(context.Context, string, string) (addrs []netip.Addr, _ error) {
			for _, answer := range n.answers {
				addrs = append(addrs, netip.MustParseAddr(answer))
			}
			return addrs, nil
		},
		Connect: func(_ context.Context, _, address string) (net.Conn, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.dialled = append(n.dialled, address)
			return nil, errRecorded
		},
	}
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	for _, c := range []struct {
		host             string
		listed           bool
		answers, dialled []string
	}{
		{host: "a.test", answers: []string{"10.0.0.1", "::ffff:127.0.0.1", "fd00::1", "fe80::1%eth0"}},
		{host: "a.test", answers: []string{"10.0.0.1", "::ffff:11.0.0.1", "2a00::1"}, dialled: []string{"11.0.0.1:80", "[2a00::1]:80"}},
		{host: "0x7f.1", answers: []string{"11.0.0.1"}},
		{host: "a.localhost", answers: []string{"11.0.0.1"}},
		{host: "a.localhost", listed: true, answers: []string{"11.0.0.1"}, dialled: []string{"127.0.0.1:80", "[::1]:80"}},
		{host: "0x7f.1", listed: true, dialled: []string{"127.0.0.1:80"}},
		{host: "A.test.", listed: true, dialled: []string{"a.test:80"}},
	} {
		n := &network{answers: c.answers}
		_, err := n.dialer(c.listed).DialContext(t.Context(), "tcp", c.host+":80")
		require.Error(t, err)
		assert.Equal(t, c.dialled == nil, errors.Is(err, dial.ErrNotPublic), c)
		assert.ElementsMatch(t, c.dialled, n.dialled, c)
	}
}

type fakeConn struct {
	net.Conn
	peer string
}

func (c fakeConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.peer))
}
func (fakeConn) Close() error { return nil }

func TestASilentAddressIsPassedOverAndADivertedOneRefused(t *testing.T) {
	d := (&network{answers: []string{"2a00::1", "11.0.0.1"}}).dialer(false)
	d.Connect = func(ctx context.Context, _, address string) (net.Conn, error) {
		if address[0] == '[' {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return fakeConn{peer: "11.0.0.1:80"}, nil
	}
	_, err := d.DialContext(t.Context(), "tcp", "a.test:80")
	require.NoError(t, err)
	_, err = d.DialContext(t.Context(), "tcp", "11.0.0.2:80")
	require.ErrorIs(t, err, dial.ErrDiverted)
}
