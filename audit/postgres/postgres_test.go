package postgres_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/audittest"
	"github.com/stilegate/stilegate/audit/postgres"
	"github.com/stilegate/stilegate/internal/pgtemp"
	"github.com/stilegate/stilegate/internal/pgtest"
)

func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	storage, err := postgres.Open(ctx, pool) // for enforce.Config.Log
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(audit.Verify(ctx, storage, audit.VerifyOptions{}))
}

var secret = bytes.Repeat([]byte{7}, 32)

func open(t *testing.T, url string) audit.Storage {
	s, err := postgres.Open(t.Context(), pgtest.Pool(t, url))
	require.NoError(t, err)
	return s
}

func TestOnAServer(t *testing.T) {
	server := pgtest.Server(t)
	// Defaults that a database may have, and the mode for a pooler without prepared statements.
	const awkward = "&default_transaction_isolation=serializable&synchronous_commit=off&default_query_exec_mode=exec&pool_max_conns=2"
	for name, settings := range map[string]string{"Kit": "", "AwkwardKit": awkward} {
		t.Run(name, func(t *testing.T) {
			audittest.TestStorage(t, func(t *testing.T) func() audit.Storage {
				url := pgtest.Database(t, server) + settings
				return func() audit.Storage { return open(t, url) }
			})
		})
	}
	for name, test := range map[string]func(*testing.T, *pgtemp.Server, string){
		"Outage": testOutage, "LostTurn": testLostTurn, "LongJournal": testLongJournal,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, pgtest.Database(t, server)) })
	}
}

func testOutage(t *testing.T, server *pgtemp.Server, url string) {
	link := pgtest.NewLink(t, server, url)
	l, err := audit.Open(t.Context(), open(t, link.URL), audit.Options{Secret: secret})
	require.NoError(t, err)
	var want []audit.ID
	decide := func() error {
		r, err := l.Decide(&audit.Decision{}, &audit.Content{Args: []byte("{}")})
		if r.ID != (audit.ID{}) {
			want = append(want, r.ID)
		}
		return err
	}
	for _, outage := range []struct{ begin, end func() }{
		{func() { link.Forgetful.Store(true) }, func() { link.Forgetful.Store(false) }}, // writes land, and seem to fail
		{func() { link.Down.Store(true); link.Cut() }, func() { link.Down.Store(false) }},
		{server.Crash, func() { require.NoError(t, server.Restart()) }},
	} {
		require.NoError(t, decide())
		ran := want[len(want)-1]
		outage.begin()
		require.ErrorIs(t, decide(), audit.ErrUnavailable)
		require.ErrorIs(t, decide(), audit.ErrUnavailable)
		require.NoError(t, l.Outcome(&audit.Outcome{Decision: ran}, nil))
		want = append(want, ran)
		outage.end()
		require.Eventually(t, func() bool { return l.Err() == nil }, time.Minute, time.Millisecond)
	}
	require.NoError(t, l.Flush(t.Context()), "which leaves the log idle")
	link.Cut()
	require.NoError(t, decide(), "a connection that was cut while idle fails nothing")
	require.NoError(t, l.Close())

	var got []audit.ID
	for e, err := range audit.Read(t.Context(), open(t, url), audit.Query{}) {
		require.NoError(t, err)
		got = append(got, e.ID)
	}
	assert.Equal(t, want, got)
	report, err := audit.Verify(t.Context(), open(t, url), audit.VerifyOptions{Secret: secret})
	require.NoError(t, err)
	assert.EqualValues(t, 10, report.Size)
}

// A node that has lost the lock, and does not know it, writes nothing more.
func testLostTurn(t *testing.T, _ *pgtemp.Server, url string) {
	a, b := open(t, url), open(t, url)
	err := a.Update(t.Context(), func(tx audit.Tx) error {
		require.NoError(t, pgtemp.Exec(url, `SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'`))
		require.NoError(t, b.Update(t.Context(), func(tx audit.Tx) error { return tx.Commit("checkpoint", []byte("new")) }))
		assert.ErrorIs(t, tx.Commit("checkpoint", []byte("old")), audit.ErrUnavailable)
		return audit.ErrCorrupt
	})
	assert.ErrorIs(t, err, audit.ErrUnavailable)
	assert.NotErrorIs(t, err, audit.ErrCorrupt)
	got, err := a.Read(t.Context(), "checkpoint", nil)
	require.NoError(t, err)
	assert.Equal(t, "new", string(got))
}

func testLongJournal(t *testing.T, _ *pgtemp.Server, url string) {
	s := open(t, url)
	require.NoError(t, pgtemp.Exec(url, `SELECT stilegate_log_append('lane', i, 2, $1) FROM generate_series(1, 2500) i`, s2.Encode(nil, []byte("batch"))))
	var next int64
	require.NoError(t, s.Journal(t.Context(), 1, func(first int64, _ []byte) error {
		assert.Equal(t, next, first)
		next += 2
		return nil
	}))
	assert.EqualValues(t, 5000, next)

	require.NoError(t, pgtemp.Exec(url, `UPDATE stilegate_log_journal SET batch = 'changed'`))
	assert.ErrorIs(t, s.Journal(t.Context(), 0, nil), audit.ErrCorrupt)
}
