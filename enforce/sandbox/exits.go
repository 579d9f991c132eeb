//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// exits are the addresses at which a run reaches its proxy: first the one that
// speaks HTTP, then those that are forwarded.
type exits struct {
	proxy     *proxy
	helpers   *sync.WaitGroup
	addresses []netip.AddrPort
	onHost    map[netip.AddrPort]*guestList // for a run without a network of its own
}

func (p *Process) newExits() (*exits, error) {
	if p.cfg.Dial == nil {
		return &exits{}, nil
	}
	var forward []netip.AddrPort
	for _, a := range p.cfg.Forward {
		if a = netip.AddrPortFrom(a.Addr().Unmap(), a.Port()); !a.Addr().IsLoopback() || a.Port() == 0 {
			return nil, fmt.Errorf("%v cannot be forwarded: it is no loopback address and port", a)
		} else if !slices.Contains(forward, a) {
			forward = append(forward, a)
		}
	}
	own := netip.MustParseAddrPort("127.0.0.1:3128")
	for slices.Contains(forward, own) {
		own = netip.AddrPortFrom(own.Addr(), own.Port()+1)
	}
	e := &exits{&proxy{ctx: p.ctx, dial: p.cfg.Dial}, &p.helpers, slices.Insert(forward, 0, own), map[netip.AddrPort]*guestList{}}
	p.cleanup = append(p.cleanup, e.proxy.wait)
	return e, nil
}

func (e *exits) has(a netip.AddrPort) bool { return slices.Contains(e.addresses, a) }

func (e *exits) environment() (env []string) {
	if e.proxy == nil {
		return nil
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+e.addresses[0].String())
	}
	return env
}

// adopt serves a listener that was opened in the run's network.
func (e *exits) adopt(fd int, address netip.AddrPort) error {
	f := os.NewFile(uintptr(fd), "exit")
	defer f.Close()
	l, err := net.FileListener(f)
	if err == nil {
		e.serve(l, address)
	}
	return err
}

func (e *exits) serve(l net.Listener, address netip.AddrPort) {
	e.helpers.Go(func() {
		if address == e.addresses[0] {
			e.proxy.serve(l)
		} else {
			e.proxy.forward(l, address.String())
		}
	})
}

// connect returns a socket that leads to an exit by way of the host's loopback.
// It is TCP, because clients set TCP's options on it.
func (e *exits) connect(address netip.AddrPort) (int, error) {
	l := e.onHost[address]
	if l == nil {
		inner, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return 0, err
		}
		l = &guestList{Listener: inner}
		e.onHost[address] = l
		e.serve(l, address)
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := l.invite(fd); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

// A guestList accepts only the sockets that it has invited, so that no other
// process on the host can use a run's proxy.
type guestList struct {
	net.Listener
	invited sync.Map // by address
}

func (l *guestList) invite(fd int) error {
	loopback := [4]byte{127, 0, 0, 1}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback}); err != nil {
		return err
	}
	own, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	l.invited.Store(fmt.Sprint("127.0.0.1:", own.(*unix.SockaddrInet4).Port), true)
	for {
		if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: loopback, Port: l.Addr().(*net.TCPAddr).Port}); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (l *guestList) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if _, ok := l.invited.LoadAndDelete(conn.RemoteAddr().String()); ok {
			return conn, nil
		}
		conn.Close()
	}
}
