package faulttest

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	pglog "github.com/stilegate/stilegate/audit/postgres"
	"github.com/stilegate/stilegate/internal/pgtest"
	pgstore "github.com/stilegate/stilegate/store/postgres"
)

// A brokenConn loses a message to the server, or delivers it and loses the answer.
type brokenConn struct {
	net.Conn
	*breaker
}

func (c brokenConn) Write(p []byte) (n int, err error) {
	err = c.pass(c.network, fmt.Sprintf("%.80q", p), func() error {
		n, err = c.Conn.Write(p)
		return err
	})
	if err != nil {
		c.Close()
	}
	return n, err
}

// connect moves the desk to a database, and returns what lets go of that.
func (d *desk) connect(url string, b *breaker) (release func(), err error) {
	config, err := pgxpool.ParseConfig(url)
	require.NoError(d.t, err)
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return brokenConn{conn, b}, err
	}
	pool, err := pgxpool.NewWithConfig(d.t.Context(), config)
	require.NoError(d.t, err)
	if d.config.Log, err = pglog.Open(d.t.Context(), pool); err != nil {
		return pool.Close, err
	}
	store, err := pgstore.Open(d.t.Context(), pool)
	if err != nil {
		return pool.Close, err
	}
	d.config.Store = store
	return func() { store.Close(); pool.Close() }, nil
}

func breaksOnPostgreSQL(t *testing.T, url string, b *breaker) {
	d := deskInMemory(t)
	d.breaker = b
	release, seen := d.connect(url, b)
	if seen == nil {
		seen = d.work(nil)
	}
	release()
	t.Logf("failed: %s; the host saw: %.200v", b.hit, seen)
	release, err := d.connect(url, new(breaker))
	defer release()
	require.NoError(t, err)
	d.recovers()
}

func TestMessagesToPostgreSQLFail(t *testing.T) {
	server := pgtest.Server(t)
	all := &breaker{fault: fault{network: true}}
	breaksOnPostgreSQL(t, pgtest.Database(t, server), all)
	for name, f := range map[string]fault{
		"lost":           {network: true},
		"landed":         {network: true, lands: true},
		"landed and cut": {network: true, lands: true, lasts: true},
	} {
		sample(t, name, all.count, func(t *testing.T, n int) {
			breaksOnPostgreSQL(t, pgtest.Database(t, server), &breaker{fault: f, nth: n})
		})
	}
}
