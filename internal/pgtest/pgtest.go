// Package pgtest gives tests a PostgreSQL server, and a network to it that fails.
package pgtest

import (
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/pgtemp"
)

// Server starts a server for the length of a test. If none is installed the test
// is skipped, or under CI fails.
func Server(t testing.TB) *pgtemp.Server {
	t.Helper()
	s, err := pgtemp.Start()
	if errors.Is(err, pgtemp.ErrMissing) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// Database returns the URL of a new, empty database.
func Database(t testing.TB, s *pgtemp.Server) string {
	t.Helper()
	url, err := s.Database()
	require.NoError(t, err)
	return url
}

// Pool returns a pool with pgx's defaults, for the length of a test.
func Pool(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}
