// Package gatetest opens gates for tests.
package gatetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

// Compile returns a policy that must be valid.
func Compile(t testing.TB, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Compile([]byte(src))
	require.NoError(t, err)
	return p
}

// InMemory is the configuration of a gate that touches no disk. A second gate
// with the same one is like the first after a restart.
func InMemory(t testing.TB, src string) enforce.Config {
	t.Helper()
	s := store.NewMemory()
	t.Cleanup(func() { s.Close() })
	return enforce.Config{Policy: Compile(t, src), Store: s, Log: audit.Memory(), Secret: make([]byte, 32)}
}

// Open returns a gate that closes with the test.
func Open(t testing.TB, config enforce.Config) *enforce.Gate {
	t.Helper()
	gate, err := enforce.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { gate.Close() })
	return gate
}
