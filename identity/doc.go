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
