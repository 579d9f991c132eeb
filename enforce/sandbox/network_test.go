//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHostSocketsAreOutOfReach(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.put("out/keep", "")
		dir, err := os.Open(f.path("out")) // a socket's path must be short
		require.NoError(f, err)
		defer dir.Close()
		abstract := rand.Text()
		var listeners []net.Listener
		for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", "@" + abstract}, {"unix", ownLink(int(dir.Fd())) + "/sock"}} {
			l, err := net.Listen(at[0], at[1])
			require.NoError(f, err)
			defer l.Close()
			listeners = append(listeners, l)
		}
		address := listeners[0].Addr().(*net.TCPAddr)
		udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: address.IP})
		require.NoError(f, err)
		defer udp.Close()

		// With a proxy, too, that is the only way out.
		f.Dial = func(context.Context, Destination) (net.Conn, error) { return nil, errors.New("no") }
		assert.Empty(f, f.python(`import sys
from socket import *
tcp, udp = (("127.0.0.1", int(port)) for port in sys.argv[1:3])
for family, address in (AF_INET, tcp), (AF_UNIX, "\0" + sys.argv[3]), (AF_UNIX, "out/sock"):
    try: socket(family).connect(address); print("reached", address)
    except OSError: pass
try: socket(AF_INET, SOCK_DGRAM).sendto(b"x", udp)
except OSError: pass`, fmt.Sprint(address.Port), fmt.Sprint(udp.LocalAddr().(*net.UDPAddr).Port), abstract))

		require.NoError(f, udp.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
		_, err = udp.Read(make([]byte, 1))
		require.ErrorIs(f, err, os.ErrDeadlineExceeded)
		assert.Contains(f, f.blocks, Block{Connect, address.String()})
	})
}

func TestRunReachesItsOwnServers(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.python(`from socket import *
server = create_server(("127.0.0.1", 0))
create_connection(("localhost", server.getsockname()[1]))`)
		assert.NotContains(f, fmt.Sprint(f.blocks), "connect")
	}, "kernel", "gvisor")
}

func TestProxy(t *testing.T) {
	eachMode(t, func(f *fixture) {
		echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.URL) })
		plain, secure := httptest.NewServer(echo), httptest.NewTLSServer(echo)
		defer plain.Close()
		defer secure.Close()
		f.put("in/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
		local := plain.Listener.Addr().String()
		f.Forward = []netip.AddrPort{netip.MustParseAddrPort(local)}
		var asked []Destination
		f.Dial = func(_ context.Context, to Destination) (net.Conn, error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			asked = append(asked, to)
			switch to.Address {
			case "example.com:80", local:
				return net.Dial("tcp", local)
			case "example.com:443":
				return net.Dial("tcp", secure.Listener.Addr().String())
			}
			return nil, errors.New("not listed")
		}
		assert.Equal(f, "example.com/a?b\nexample.com/c\n403 not listed\nrefused\n"+local+"/d", f.python(`import http.client, ssl, sys
from urllib.error import *
from urllib.request import *
def get(url, **headers):
    try: print(urlopen(Request(url, headers=headers), context=ssl.create_default_context(cafile="in/ca.pem")).read().decode())
    except HTTPError as e: print(e.code, e.read().decode().strip())
    except URLError: print("refused")
get("http://example.com/a?b", Host="other.test"); get("https://example.com/c"); get("http://other.test/"); get("https://other.test/")
direct = http.client.HTTPConnection(sys.argv[1]); direct.request("GET", "/d"); print(direct.getresponse().read().decode())`, local))
		assert.Equal(f, []Destination{
			{"example.com:80", "GET", "http://example.com/a?b"}, tunnelTo("example.com:443"),
			{"other.test:80", "GET", "http://other.test/"}, tunnelTo("other.test:443"), tunnelTo(local),
		}, asked)
	})
}

func TestGuestListTurnsStrangersAway(t *testing.T) {
	inner, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	defer inner.Close()
	go func() { _, _ = (&guestList{Listener: inner}).Accept() }()
	stranger, err := net.Dial("tcp", inner.Addr().String())
	require.NoError(t, err)
	defer stranger.Close()
	require.NoError(t, stranger.SetReadDeadline(time.Now().Add(10*time.Second)))
	_, err = stranger.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
