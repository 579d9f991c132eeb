package pg

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/pgtest"
)

func requireDiscreet(t *testing.T, pool *pgxpool.Pool, cause, detail string) {
	t.Helper()
	query := func(b *pgx.Batch) { b.Queue("SELECT") }
	_, err := Hold(t.Context(), pool, query)
	assert.EqualError(t, err, "cannot connect to the database: "+cause)
	assert.EqualError(t, Send(t.Context(), pool, query), err.Error())

	_, err = Format(t.Context(), pool, "log")
	require.ErrorContains(t, err, detail, "whoever opens the database is told more")
	assert.NotContains(t, err.Error(), "\n")
	assert.NotContains(t, err.Error(), pool.Config().ConnConfig.Password)
}

func TestARefusalNamesNoUserOrDatabase(t *testing.T) {
	url := pgtest.Database(t, pgtest.Server(t))
	requireDiscreet(t, pgtest.Pool(t, url+"&dbname=payroll"), "it does not exist (SQLSTATE 3D000)", `"payroll" does not exist`)
	requireDiscreet(t, pgtest.Pool(t, url+"&user=ada&password=hunter2"), "password authentication failed (SQLSTATE 28P01)", "user=ada")
}

func TestANetworkFailureNamesNoHost(t *testing.T) {
	const host = "db.invalid"
	addr := &net.TCPAddr{IP: net.IPv4(192, 0, 2, 7), Port: 5432}
	for cause, failure := range map[string]error{
		syscall.ECONNREFUSED.Error():            os.NewSyscallError("connect", syscall.ECONNREFUSED),
		"its host name does not resolve":        &net.DNSError{Err: "no such host", Name: host},
		"timed out":                             os.ErrDeadlineExceeded,
		"the exchange broke off, or TLS failed": fmt.Errorf("the certificate is not for %s", host),
	} {
		failure = &net.OpError{Op: "dial", Net: "tcp", Addr: addr, Err: failure}
		config, err := pgxpool.ParseConfig("postgres://ada:hunter2@" + host + "/payroll")
		require.NoError(t, err)
		config.ConnConfig.LookupFunc = func(context.Context, string) ([]string, error) { return []string{addr.IP.String()}, nil }
		config.ConnConfig.DialFunc = func(context.Context, string, string) (net.Conn, error) { return nil, failure }
		pool, err := pgxpool.NewWithConfig(t.Context(), config)
		require.NoError(t, err)
		requireDiscreet(t, pool, cause, host)
		pool.Close()

		assert.True(t, strings.HasSuffix(discreet(failure).Error(), "database failed: "+cause))
	}
}
