// Package persontest makes people's keys for tests.
package persontest

import (
	"crypto/ed25519"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/stilegate/stilegate/identity/person"
)

// Key returns a new key.
func Key(t testing.TB) *person.Key {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	key, err := person.NewKey(signer)
	require.NoError(t, err)
	return key
}
