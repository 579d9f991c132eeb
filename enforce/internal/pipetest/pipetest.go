// Package pipetest is a network in memory, for tests on a fake clock. It is made
// of [net.Pipe], whose deadlines are exact: net/http sets and clears one at each
// request, and a pipe that acts on it late cancels the next.
package pipetest

import (
	"context"
	"net"
	"sync"
)

// A Listener accepts what is dialled through it.
type Listener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// Listen returns a new Listener.
func Listen() *Listener { return &Listener{conns: make(chan net.Conn), closed: make(chan struct{})} }

// DialContext connects to the listener, whatever the address.
func (l *Listener) DialContext(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr implements [net.Listener].
func (*Listener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "pipe"} }
