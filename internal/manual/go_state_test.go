package manual_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	pglog "github.com/stilegate/stilegate/audit/postgres"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/internal/pgtest"
	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/store"
	pgstore "github.com/stilegate/stilegate/store/postgres"
	"github.com/stilegate/stilegate/store/sqlite"
	"github.com/stilegate/stilegate/store/storetest"
)

var secret = bytes.Repeat([]byte{0x5e}, 32)

func TestFleet(t *testing.T) {
	ctx, pol := inFolder(t, desk)
	url := pgtest.Database(t, pgtest.Server(t))

	pool, err := pgstore.Connect(ctx, url)
	require.NoError(t, err)
	state, err := pgstore.Open(ctx, pool)
	require.NoError(t, err)
	log, err := pglog.Open(ctx, pool)
	require.NoError(t, err)
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol, Store: state, Log: log, Secret: secret})
	require.NoError(t, err)

	assert.NoError(t, refundIn(start(t, gate, "support-1", ""), gate, 40))
	assert.NoError(t, errors.Join(gate.Close(), state.Close()))
	pool.Close()
}

func TestRotatingAndVerifying(t *testing.T) {
	ctx, _ := inFolder(t, desk)
	log, err := audit.Open(ctx, audit.Dir("evidence"), audit.Options{Secret: secret})
	require.NoError(t, err)

	key, err := log.Rotate(ctx, nil, 24*time.Hour)
	require.NoError(t, err)
	require.NoError(t, log.Close())
	lastCheckpoint, err := os.ReadFile("evidence/log/checkpoint")
	require.NoError(t, err)

	report, err := audit.Verify(ctx, audit.Dir("evidence"), audit.VerifyOptions{Key: key, Saved: lastCheckpoint})
	if errors.Is(err, audit.ErrCorrupt) {
		t.Fatal(err)
	}
	require.NoError(t, err)
	assert.Positive(t, report.Size)
}

func TestReviewing(t *testing.T) {
	ctx, pol := inFolder(t, desk+"roles: {support: {tools: [refund, mail]}}")
	config := enforce.Config{Policy: pol, Dir: "state"}
	gate, err := enforce.Open(ctx, config)
	require.NoError(t, err)
	require.NoError(t, refundIn(start(t, gate, "support-1", "support"), gate, 40))
	require.NoError(t, gate.Close())
	storage, secret, err := config.Audit()
	require.NoError(t, err)
	defer storage.Close()

	needs, err := replay.Needs(pol, "")
	require.NoError(t, err)
	reviews, err := analysis.ReviewCalls(pol, "", analysis.FromLog(ctx, storage, audit.Query{Secret: secret}), needs)
	require.NoError(t, err)
	assert.Equal(t, []string{"mail"}, reviews["support"].Unused.Tools)
}

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (a, b store.Store) {
		url := newDatabase(t)
		return open(t, url), open(t, url)
	})
}

func newDatabase(t *testing.T) string { return filepath.Join(t.TempDir(), "state.db") }

func open(t *testing.T, path string) store.Store {
	s, err := sqlite.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}
