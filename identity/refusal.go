package identity

import (
	"errors"
	"fmt"
)

// ErrWidens is the cause of a [Refusal] of more than the sender has, for [errors.Is].
var ErrWidens = errors.New("a handoff can only narrow")

var (
	errExpired = errors.New("expired")
	errInvalid = errors.New("not valid")
	errRevoked = errors.New("revoked")
	errUsed    = errors.New("already used")
	errHolder  = errors.New("wrong holder")
)

// A Refusal says why a grant, token or result is no good. Any other error from
// this package means that it could not tell.
type Refusal struct {
	Reason string
	cause  error
}

func (r *Refusal) Error() string { return r.cause.Error() + ": " + r.Reason }
func (r *Refusal) Unwrap() error { return r.cause }

func refuse(cause error, format string, args ...any) error {
	return &Refusal{cause: cause, Reason: fmt.Sprintf(format, args...)}
}
