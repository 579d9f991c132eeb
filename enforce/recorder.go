package enforce

import (
	"context"
	"time"

	"github.com/stilegate/stilegate/audit"
)

// A recorder is the gate's log. Its zero value, for dry runs, keeps nothing.
type recorder struct {
	*audit.Log
	now func() time.Time // the store's, so that the entries of all machines agree
}

func (r recorder) Event(e *audit.Event, content *audit.Content) (audit.Receipt, error) {
	r.stamp(&e.Time)
	return r.Log.Event(e, content)
}

func (r recorder) Outcome(o *audit.Outcome, content *audit.Content) error {
	r.stamp(&o.Time)
	return r.Log.Outcome(o, content)
}

func (r recorder) stamp(t *time.Time) {
	if t.IsZero() {
		*t = r.now()
	}
}

func (r recorder) event(e *audit.Event) error {
	if r.Log == nil {
		return nil
	}
	_, err := r.Event(e, nil)
	return err
}

// err returns the failure that has stopped the log.
func (r recorder) err() error {
	if r.Log == nil {
		return nil
	}
	return r.Err()
}

// sync makes every entry so far durable.
func (r recorder) sync(ctx context.Context) error {
	if r.Log == nil {
		return nil
	}
	return r.Sync(ctx)
}

// event logs something that happened to the session.
func (s *Session) event(kind string, body any, behind bool) error {
	return s.gate.log.event(&audit.Event{
		Kind: kind, Agent: s.agent, Session: s.id, Task: s.task, Body: body, Behind: behind,
	})
}
