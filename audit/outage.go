package audit

import (
	"errors"
	"fmt"
)

// ErrUnavailable marks a failure of a [Storage] that may pass. A storage that
// gives it promises that a batch which is then appended again, byte for byte,
// is in the journal once.
var ErrUnavailable = errors.New("the log's storage is unavailable")

// An unsentBatch is sealed, and may or may not be in the journal.
type unsentBatch struct {
	data []byte
	n    int
}

// send appends a sealed batch, or keeps it for when the storage is back, so that
// an outage leaves no hole in the log. The caller holds the turn.
func (l *Log) send(b *batch) {
	if b.err = l.Err(); b.err == nil {
		b.first, b.err = l.storage.Append(l.ctx, b.data, b.n, b.waiting > 0)
	}
	switch {
	case b.err == nil:
		l.end.Store(b.first + int64(b.n))
	case errors.Is(b.err, ErrUnavailable):
		if len(l.unsent) == 0 {
			b.err = l.suspend(b.err)
		}
		l.unsent = append(l.unsent, unsentBatch{append([]byte(nil), b.data...), b.n})
	default:
		b.err = l.fail(b.err)
	}
}

// suspend makes appends fail until resend has succeeded.
func (l *Log) suspend(cause error) error {
	err := fmt.Errorf("audit: %w", cause)
	l.outage.Store(&err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.room.Broadcast()
	return err
}

// resend ends an outage if the storage is back. It leaves any failure in Err.
func (l *Log) resend() {
	if l.outage.Load() == nil || l.failure.Load() != nil {
		return
	}
	l.turn.Lock()
	defer l.turn.Unlock()
	for ; len(l.unsent) > 0; l.unsent = l.unsent[1:] {
		b := l.unsent[0]
		first, err := l.storage.Append(l.ctx, b.data, b.n, true)
		if err != nil {
			_ = l.suspend(err)
			_ = l.fail(err)
			return
		}
		l.end.Store(first + int64(b.n))
	}
	l.unsent = nil
	l.outage.Store(nil)
}
