package pgtest

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/pgtemp"
)

// A Link is the network between a node and its server.
type Link struct {
	// URL reaches the database through the link.
	URL string
	// Down refuses new connections, and Silent loses all that is sent.
	Down, Silent atomic.Bool
	// Forgetful cuts a connection in place of passing on the answer to a COMMIT.
	Forgetful atomic.Bool

	mu   sync.Mutex
	open map[net.Conn]struct{}
}

// NewLink returns a link to a database of s, for the length of a test.
func NewLink(t testing.TB, s *pgtemp.Server, url string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &Link{URL: strings.Replace(url, s.Addr, listener.Addr().String(), 1), open: map[net.Conn]struct{}{}}
	t.Cleanup(func() {
		listener.Close()
		l.Cut()
	})
	go func() {
		for {
			node, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(node, s.Addr)
		}
	}()
	return l
}

// Cut closes every connection.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.open {
		conn.Close()
	}
	clear(l.open)
}

func (l *Link) carry(node net.Conn, addr string) {
	defer node.Close()
	l.mu.Lock()
	l.open[node] = struct{}{}
	l.mu.Unlock()
	if l.Down.Load() {
		return
	}
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go l.copy(server, node)
	l.copy(node, server)
}

var committed = []byte("C\x00\x00\x00\x0bCOMMIT\x00") // the server's CommandComplete message

func (l *Link) copy(to, from net.Conn) {
	defer to.Close()
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if err != nil || l.Forgetful.Load() && bytes.Contains(buf[:n], committed) {
			return
		}
		if l.Silent.Load() {
			continue
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
