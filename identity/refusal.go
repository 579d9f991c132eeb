package identity

import (
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/verdict"
)

// The causes of a [Refusal] that a caller can mend, for [errors.Is].
var (
	ErrExpired = errors.New("expired")
	ErrWidens  = errors.New("a handoff can only narrow")
)

var (
	errInvalid = errors.New("not valid")
	errRevoked = errors.New("revoked")
	errUsed    = errors.New("already used")
	errHolder  = errors.New("wrong holder")
)

// A Refusal says why a grant, token or result is no good. Any other error from
// this package means that it could not tell.
type Refusal struct {
	Cause  error
	Reason string
	Excess verdict.Scope // what was asked for beyond the sender's scope, if anything
}

func (r *Refusal) Error() string { return r.Cause.Error() + ": " + r.Reason }
func (r *Refusal) Unwrap() error { return r.Cause }

func refuse(cause error, format string, args ...any) error {
	return &Refusal{Cause: cause, Reason: fmt.Sprintf(format, args...)}
}
