package fleettest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/internal/pgtemp"
	"github.com/stilegate/stilegate/internal/pgtest"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	pgstore "github.com/stilegate/stilegate/store/postgres"
	"github.com/stilegate/stilegate/verdict"
)

const (
	capped = `
name: test
default: allow
budgets: [{id: spend, when: tool == "pay", amount: args.amount, cap: 10000, per: fleet, window: 1h}]
`
	labelling = capped + `sources: [{label: private, when: tool == "read"}]`
)

func configure(t *testing.T, url, source string) enforce.Config {
	config, release, err := connect(url)
	require.NoError(t, err)
	t.Cleanup(release)
	config.Policy, err = policy.Compile([]byte(source))
	require.NoError(t, err)
	return config
}

func open(t *testing.T, config enforce.Config) *enforce.Gate {
	gate, err := enforce.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gate.Close()) })
	return gate
}

var calls atomic.Int64

// session returns what makes a call, and gives the rule that refused it or "".
func session(t *testing.T, gate *enforce.Gate, id string) func(tool string, amount int) string {
	ctx, _, err := gate.Start(t.Context(), enforce.SessionConfig{ID: id, Agent: "agent"})
	require.NoError(t, err)
	return func(tool string, amount int) string {
		_, err := gate.Do(ctx, tool, act{fmt.Sprint(calls.Add(1)), amount}, func(context.Context, json.RawMessage) ([]byte, error) {
			return []byte("a customer's record"), nil
		})
		if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
			return refusal.Rule
		}
		assert.NoError(t, err)
		return ""
	}
}

func TestGatesOnOneDatabase(t *testing.T) {
	server := pgtest.Server(t)
	for name, test := range map[string]func(*testing.T, *pgtemp.Server, string){
		"WholeCap": testWholeCap, "Clock": testClock, "Labels": testLabels, "Handoff": testHandoff, "CutOff": testCutOff, "Move": testMove,
		"Console": testConsole, "FreezeInOutage": testFreezeInOutage,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, pgtest.Database(t, server)) })
	}
}

// Each caller gives up at its first refusal, and one node sits on a lease.
func testWholeCap(t *testing.T, _ *pgtemp.Server, url string) {
	require.Empty(t, session(t, open(t, configure(t, url, capped)), "idle")("pay", 1))
	var spent atomic.Int64
	var callers sync.WaitGroup
	for node := range 3 {
		gate := open(t, configure(t, url, capped))
		for i := range 4 {
			do := session(t, gate, fmt.Sprint(node, i))
			callers.Go(func() {
				for do("pay", 9) == "" {
					spent.Add(9)
				}
			})
		}
	}
	callers.Wait()
	t.Logf("%d of 10000 spent", spent.Load()+1)
	assert.Less(t, spent.Load(), int64(10000))
	assert.GreaterOrEqual(t, spent.Load(), int64(9900))
}

// An elsewhere is a store whose clock is not this machine's.
type elsewhere struct {
	store.Store
	ahead *atomic.Int64
}

func (e elsewhere) Now() time.Time { return e.Store.Now().Add(time.Duration(e.ahead.Load())) }

func testClock(t *testing.T, _ *pgtemp.Server, url string) {
	var ahead atomic.Int64
	ahead.Store(int64(-5 * time.Hour))
	node := func(id string) func(string, int) string {
		config := configure(t, url, capped)
		config.Store = elsewhere{config.Store, &ahead}
		return session(t, open(t, config), id)
	}
	a, b := node("a"), node("b")
	require.Empty(t, a("pay", 1))
	require.Empty(t, b("pay", 9999), "a's lease is neither taken for dead nor kept")
	ahead.Add(int64(59 * time.Minute))
	require.Equal(t, "budget:spend", a("pay", 1))
	ahead.Add(int64(3 * time.Minute))
	require.Empty(t, a("pay", 10000))
}

func testLabels(t *testing.T, _ *pgtemp.Server, url string) {
	a, b := open(t, configure(t, url, labelling)), open(t, configure(t, url, labelling))
	for i := range 20 {
		here, there := session(t, a, fmt.Sprint(i)), session(t, b, fmt.Sprint(i))
		require.Empty(t, there("post", 0))
		require.Empty(t, here("read", 0))
		require.Equal(t, verdict.GuardExposure, there("post", 0), "at once")
	}
}

func testHandoff(t *testing.T, _ *pgtemp.Server, url string) {
	a, b := open(t, configure(t, url, labelling)), open(t, configure(t, url, labelling))
	ctx, sender, err := a.Start(t.Context(), enforce.SessionConfig{ID: "sender", Agent: "boss"})
	require.NoError(t, err)
	require.NoError(t, sender.Label(ctx, "private", "a customer's record"))
	_, _, err = a.Start(ctx, enforce.SessionConfig{ID: "receiver", Agent: "agent"})
	require.NoError(t, err)
	assert.Equal(t, verdict.GuardExposure, session(t, b, "receiver")("post", 0))
}

// Even a buffered gate, which does not wait for the log, stops at the bound.
func testCutOff(t *testing.T, server *pgtemp.Server, url string) {
	link := pgtest.NewLink(t, server, url)
	config := configure(t, link.URL, capped)
	config.Buffered = true
	do, office := session(t, open(t, config), "s"), open(t, configure(t, url, capped))
	require.Empty(t, do("look", 0))
	link.Silent.Store(true)
	require.NoError(t, office.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerFleet}))
	time.Sleep(pgstore.MaxStale)
	require.Equal(t, verdict.GuardFault, do("look", 0))
	link.Cut()
	link.Silent.Store(false)
	require.Eventually(t, func() bool { return do("look", 0) == verdict.GuardFrozen }, 20*time.Second, 10*time.Millisecond)
	require.NoError(t, office.Unfreeze(t.Context(), verdict.PerFleet, "", nil))
	require.Eventually(t, func() bool { return do("look", 0) == "" }, 20*time.Second, 10*time.Millisecond)
}

// A node that is cut off keeps a freeze, and its record, for when it is back.
func testFreezeInOutage(t *testing.T, server *pgtemp.Server, url string) {
	config := configure(t, url, capped)
	gate := open(t, config)
	do := session(t, open(t, configure(t, url, capped)), "s")
	server.Crash()
	_, err := gate.Log().Event(&audit.Event{Kind: "probe"}, nil)
	assert.ErrorIs(t, err, audit.ErrUnavailable)
	assert.Error(t, gate.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerFleet}))
	require.NoError(t, server.Restart())
	require.Eventually(t, func() bool {
		return do("look", 0) == verdict.GuardFrozen && gate.Log().Flush(t.Context()) == nil
	}, 20*time.Second, 10*time.Millisecond)
	var kinds []string
	for entry, err := range audit.Read(t.Context(), config.Log, audit.Query{}) {
		require.NoError(t, err)
		kinds = append(kinds, entry.Kind)
	}
	assert.Contains(t, kinds, audit.KindFreeze)
}

func testMove(t *testing.T, server *pgtemp.Server, url string) {
	config := configure(t, url, capped)
	config.Dir = t.TempDir()
	folder := enforce.Config{Policy: config.Policy, Dir: config.Dir, Secret: config.Secret}
	embedded := open(t, folder)
	do := session(t, embedded, "s")
	require.Empty(t, do("pay", 6000))
	_, err := enforce.MoveState(t.Context(), config, nil)
	require.ErrorContains(t, err, "still using the folder", "though its gate is idle")
	require.Empty(t, do("pay", 2000))
	require.NoError(t, embedded.Close())

	other := configure(t, pgtest.Database(t, server), capped)
	other.Dir = config.Dir
	for _, target := range []enforce.Config{config, other} {
		ctx, cutShort := context.WithCancel(t.Context())
		_, err = enforce.MoveState(ctx, target, func(int64, int64) {
			_, err := enforce.Open(t.Context(), folder)
			assert.ErrorContains(t, err, "is being moved")
			cutShort()
		})
		require.ErrorIs(t, err, context.Canceled)
		_, err = enforce.Open(t.Context(), target)
		require.ErrorContains(t, err, "cut short")
	}
	_, err = enforce.MoveState(t.Context(), config, nil)
	require.NoError(t, err)

	// Nothing may go on from the folder a second time.
	_, err = enforce.MoveState(t.Context(), other, nil)
	require.ErrorContains(t, err, "has moved")
	storage, logSecret, err := folder.Audit()
	require.NoError(t, err)
	_, err = audit.Verify(t.Context(), storage, audit.VerifyOptions{Secret: logSecret})
	require.NoError(t, err)
	_, err = audit.Open(t.Context(), storage, audit.Options{Secret: logSecret})
	require.ErrorContains(t, err, "has moved")
	for _, folder.Store = range []store.Store{nil, config.Store} {
		_, err = enforce.Open(t.Context(), folder)
		require.ErrorContains(t, err, "has moved")
	}

	do = session(t, open(t, config), "s")
	assert.Equal(t, "budget:spend", do("pay", 2001))
	assert.Empty(t, do("pay", 2000))
	assert.NoError(t, pgtemp.Exec(url, `DO $$ BEGIN ASSERT EXISTS (SELECT FROM stilegate_entries
		WHERE key LIKE 'budget/window/%' AND expires IS NULL) AND EXISTS (SELECT FROM stilegate_entries
		WHERE key LIKE 'session/counts/%' AND expires > now() + interval '30 days'); END $$`))
}
