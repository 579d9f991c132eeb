package pool_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

func TestSessionsAreBoundedAndNoneInUseIsEvicted(t *testing.T) { synctest.Test(t, checkBounds) }

func checkBounds(t *testing.T) {
	state := store.NewMemory()
	defer state.Close()
	rules, err := policy.Compile([]byte("name: p\ndefault: allow\n"))
	require.NoError(t, err)
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: rules, Store: state, Log: audit.Memory(), Secret: make([]byte, 32)})
	require.NoError(t, err)
	defer gate.Close()
	p := pool.New(gate, 2)
	get := func(name string) *pool.Lease {
		l, err := p.Get(t.Context(), pool.Key{Owner: name, Session: name}, nil)
		require.NoError(t, err)
		return l
	}
	open := func(l *pool.Lease) bool { return gate.Check(l, "search", nil).Verdict.Runs() }

	a, again, b := get("a"), get("a"), get("b")
	assert.Same(t, a.Session(), again.Session())
	again.Release()
	_, err = p.Get(t.Context(), pool.Key{Session: "c"}, nil)
	require.ErrorIs(t, err, pool.ErrFull)

	b.Release()
	c := get("c")
	assert.False(t, open(b))
	c.Release()
	time.Sleep(30*time.Minute - time.Second)
	assert.True(t, open(c))
	time.Sleep(2 * time.Second)
	assert.False(t, open(c))
	assert.True(t, open(a))

	d := get("d")
	p.Drop("a")
	assert.False(t, open(a))
	assert.True(t, open(d))
	a.Release()
	require.NoError(t, p.Close())
	assert.False(t, open(d))
}
