package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// A linkError is a failure to reach the server. What pgx says of one names the
// host, the user and the database, and a gate's errors go on to agents.
type linkError struct {
	text  string
	cause error
}

func (e linkError) Error() string { return e.text }
func (e linkError) Unwrap() error { return e.cause }

// discreet words a failure to reach the server by its cause alone.
func discreet(err error) error {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return linkError{"cannot connect to the database: " + cause(err), err}
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return linkError{"the connection to the database failed: " + cause(err), err}
	}
	return err
}

// refusals has the SQLSTATE codes with which a server turns a connection away.
var refusals = map[string]string{
	"28000": "the server does not admit this user",
	"28P01": "password authentication failed",
	"3D000": "it does not exist",
	"42501": "permission denied",
	"53300": "too many connections",
	"57P03": "it is starting up or shutting down",
}

func cause(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Sprintf("%s (SQLSTATE %s)", cmp.Or(refusals[answer.Code], "the server refused"), answer.Code)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "timed out"
	}
	return "the exchange broke off, or TLS failed"
}

// inFull undoes discreet, and puts on one line what pgx says of each attempt.
func inFull(err error) error {
	link, ok := errors.AsType[linkError](err)
	if !ok {
		return err
	}
	lines := slices.Compact(strings.Split(link.cause.Error(), "\n\t"))
	return linkError{strings.TrimSpace(lines[0] + " " + strings.Join(lines[1:], "; ")), link.cause}
}
