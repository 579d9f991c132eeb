// Package identity makes authority something that an agent carries and anyone
// can check.
//
// An [Authority] issues each agent a [Grant]. Its holder hands work to another
// agent in a token, which is a [Chain] of signed links. Each [Link] can only
// narrow the one before it: scope, level, time, depth and shares of budgets.
// The receiver turns the token into a grant of its own, once, by proving that
// it holds the key that the last link names, and signs the result it hands back.
//
// A [Verifier] checks a token with the authority's public key alone. Whether a
// token has been used or revoked is in the store, so that needs the authority.
package identity

import (
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/verdict"
)

// The causes of a [Refusal], for [errors.Is].
var (
	ErrInvalid = errors.New("not valid")
	ErrExpired = errors.New("expired")
	ErrRevoked = errors.New("revoked")
	ErrUsed    = errors.New("already used")
	ErrHolder  = errors.New("wrong holder")
	ErrWidens  = errors.New("a handoff can only narrow")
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
