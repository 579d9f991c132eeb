package enforce

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"syscall"

	"github.com/ncruces/go-sqlite3"
)

// ErrRan marks an error of the gate's that came after the call had run, so the
// call should not simply be tried again.
var ErrRan = errors.New("the call ran")

// A fault is a failure of the gate's own. Its text may reach a model, and so
// has only the gist of the cause, which can name the state's folder or a credential's file.
type fault struct {
	text  error
	cause error
}

func (f fault) Error() string { return f.text.Error() + gist(f.cause) }

func (f fault) Unwrap() []error { return []error{f.text, f.cause} }

// gist returns what the system or SQLite calls a failure, in brackets, or "".
func gist(cause error) string {
	if errno, ok := errors.AsType[syscall.Errno](cause); ok {
		return " (" + errno.Error() + ")"
	}
	if code, ok := errors.AsType[sqlite3.ErrorCode](cause); ok {
		return " (" + code.Error() + ")"
	}
	return ""
}

// fault tells the host program of cause, and returns an error that hides it.
func (g *Gate) fault(cause error, format string, args ...any) error {
	g.tellHost(cause)
	return fault{fmt.Errorf(format, args...), cause}
}

// tellHost writes a fault's cause to the program's log, unless it is the same as the last.
func (g *Gate) tellHost(cause error) {
	if cause == nil || errors.Is(cause, context.Canceled) {
		return
	}
	text := cause.Error()
	if last := g.lastFault.Swap(&text); last == nil || *last != text {
		slog.Error("stilegate: the gate could not do its part", "cause", text)
	}
}

// withhold is the error for a result whose labels or values could not be stored.
func (g *Gate) withhold(cause error) error {
	return g.fault(cause, "%w, but its result is withheld, since the gate could not store what it learned", ErrRan)
}
