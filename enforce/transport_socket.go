package enforce

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/stilegate/stilegate/verdict"
)

// A socket is the body of a response that has switched to WebSocket.
type socket struct {
	*exchange
	conn io.Writer
	life context.Context
	stop context.CancelFunc

	writing sync.Mutex
	cleared []string // the labels under which it may be written to
}

// newSocket ties the connection to freezes and to a timeout condition, but not
// to the request's context, which clients end after the handshake.
func (x *exchange) newSocket(conn io.Writer) *socket {
	c := &x.call
	flight := x.gate.freezes.Fly(context.WithoutCancel(c.caller), c.session.lineage)
	s := &socket{exchange: x, conn: conn, life: flight, stop: func() {}, cleared: slices.Concat(c.Action.Session.Labels, x.labels)}
	if terms := c.Decision.Conditions; terms != nil && terms.Timeout > 0 {
		s.life, s.stop = context.WithTimeout(flight, terms.Timeout-x.gate.store.Now().Sub(c.Action.Time))
	}
	expire := s.stop
	s.stop = func() { expire(); flight.Land() }
	context.AfterFunc(s.life, func() { s.Close() })
	return s
}

// Write asks about the upgrade again when the session has a new label, since
// the messages that could carry its content are not judged.
func (s *socket) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := context.Cause(s.life); err != nil {
		return 0, err
	}
	c := &s.call
	labels := c.session.memory.Labels()
	if slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(s.cleared, label) }) {
		if d := s.gate.Check(s.life, verdict.HTTP, c.Given); !d.Verdict.Runs() {
			d.Verdict, d.Reason = verdict.Deny, "The WebSocket is closed, since the session has a new label: open it again. "+d.Reason
			defer s.Close()
			return 0, c.overrule(&d)
		}
		s.cleared = append(s.cleared, labels...)
	}
	return s.conn.Write(p)
}

func (s *socket) Read(p []byte) (int, error) { return s.body.Read(p) }

func (s *socket) Close() error {
	s.stop()
	return s.body.Close()
}
