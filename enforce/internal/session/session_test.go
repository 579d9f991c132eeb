package session

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/sqlite"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

func TestResume(t *testing.T) {
	shared := store.NewMemory()
	s := start(t, shared).resume(chat)
	data := map[string]any{
		"int": int64(2), "double": 2.0, "least": int64(math.MinInt64), "most": uint64(math.MaxUint64),
		"list": []any{nil, true, false, "\xff", []any{}, map[string]any{}},
	}
	require.NoError(t, learn(t, s, "private", 1, owner("A1", data)))
	require.NoError(t, s.SetRecord(t.Context(), []byte("task")))
	for range 3 {
		s.Finish("search", 1, 2, true, noon)
	}
	s.Finish("search", 1, 2, false, noon)
	require.NoError(t, s.Close())

	next := start(t, shared)
	s = next.resume(chat)
	assert.Equal(t, verdict.Session{
		Labels: []string{"private"},
		Seen:   map[string]any{"owner": map[string]any{"A1": data}},
		Calls:  map[string]int{"search": 3},
	}, look(t, s))
	assert.Equal(t, []taint.Hit{{Label: "private", Origin: taint.Origin{Tool: "read", Decision: "1"}}}, s.Scan(secret(1)))
	assert.Equal(t, "task", string(s.Record()))
	assert.True(t, s.Looping(1, 4, noon))
	assert.False(t, s.Looping(1, 5, noon))

	for _, other := range []Key{{"chat-43", chat.Agent, chat.Role}, {chat.ID, chat.Agent, "admin"}, {"chat-42s", "upport-1", chat.Role}} {
		assert.Empty(t, look(t, next.resume(other)).Labels)
	}
	for key, value := range contents(t, shared, "") {
		assert.NotContains(t, key, chat.ID)
		assert.NotContains(t, key+value, "pears")
	}
}

func TestResumeFindsEveryResult(t *testing.T) {
	shared := store.NewMemory()
	s, follower := start(t, shared).resume(chat), start(t, shared).resume(chat)
	for n := range 37 {
		require.NoError(t, learn(t, s, "private", n))
		if n%10 == 6 {
			look(t, follower)
		}
	}
	for _, s := range []*Session{follower, start(t, shared).resume(chat)} {
		for n := range 37 {
			assert.True(t, carries(t, s, n), n)
		}
	}
}

func TestCommitsOnlyWhatIsNew(t *testing.T) {
	p := start(t, store.NewMemory())
	s := p.resume(chat)
	look(t, s)
	ref, err := s.Export(t.Context(), time.Hour)
	require.NoError(t, err)
	require.NoError(t, s.Import(t.Context(), ref, Everything))
	require.NoError(t, s.Release(t.Context(), "private"))
	require.NoError(t, s.Close())
	e := p.ephemeral()
	require.NoError(t, learn(t, e, "private", 1))
	e.Finish("read", 1, 1, true, noon)
	assert.True(t, carries(t, e, 1))
	require.NoError(t, e.Close())
	assert.Zero(t, p.commits.Load())

	s = p.resume(chat)
	for range 2 {
		require.NoError(t, learn(t, s, "private", 1, owner("A1", "jane")))
	}
	assert.EqualValues(t, 1, p.commits.Load())

	first := p.written.Load()
	for n := range 300 {
		require.NoError(t, learn(t, s, "private", 2+n, owner(fmt.Sprint(n), "jane")))
	}
	assert.Less(t, p.written.Load(), 300*2*first, "a write does not grow with the session")
}

func TestOpensShareOneSession(t *testing.T) {
	p := start(t, store.NewMemory())
	a, b := p.resume(chat), p.resume(chat)
	assert.Same(t, a, b)
	require.NoError(t, a.Close())
	assert.Len(t, p.sessions(), 1)
	require.NoError(t, b.Close())
	assert.Empty(t, p.sessions())

	// A call that ends after Close still counts.
	again := p.resume(chat)
	require.NoError(t, learn(t, a, "late", 1))
	assert.True(t, carries(t, again, 1))
}

func TestTwoProcesses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	var sessions []*Session
	for range 2 {
		db, err := sqlite.Open(path)
		require.NoError(t, err)
		t.Cleanup(func() { _ = db.Close() })
		sessions = append(sessions, start(t, db).resume(chat))
	}
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			s, other := sessions[i%2], sessions[1-i%2]
			for n := 10 * i; n < 10*i+10; n++ {
				assert.NoError(t, learn(t, s, fmt.Sprint("label", n%3), n, owner(fmt.Sprint(n), int64(n))))
				s.Finish("read", uint64(n), 0, true, noon)
				assert.True(t, carries(t, other, n))
				assert.Equal(t, int64(n), owners(t, other)[fmt.Sprint(n)])
			}
		})
	}
	wg.Wait()
	for _, s := range sessions {
		assert.Len(t, owners(t, s), 40)
		require.NoError(t, s.Close())
	}
	s, err := sessions[0].manager.Open(t.Context(), chat, Options{})
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"read": 40}, look(t, s).Calls)
	assert.Equal(t, []string{"label0", "label1", "label2"}, s.Labels())
}

func TestRelease(t *testing.T) {
	shared := store.NewMemory()
	p := start(t, shared)
	a, b := p.resume(chat), start(t, shared).resume(chat)
	require.NoError(t, learn(t, a, "private", 1))
	require.True(t, carries(t, b, 1))

	// The release lands after a has looked at the store, and before it writes.
	p.before = func() { require.NoError(t, b.Release(t.Context(), "private")) }
	require.NoError(t, learn(t, a, "other", 2))
	for _, s := range []*Session{a, b, start(t, shared).resume(chat)} {
		assert.Equal(t, []string{"other"}, look(t, s).Labels)
		assert.False(t, carries(t, s, 1))
	}
	assert.Len(t, contents(t, shared, dataPrefix), 1)

	// Reading the same content again labels again, though a has made no call since.
	require.NoError(t, b.Release(t.Context(), "other"))
	require.NoError(t, learn(t, a, "other", 2))
	assert.True(t, carries(t, b, 2))

	p.down.Store(true)
	require.ErrorIs(t, a.Release(t.Context(), "other"), errBroken)
	assert.Equal(t, []string{"other"}, a.Labels())
}

func TestFailingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		p := start(t, shared)
		s := p.resume(chat)
		p.down.Store(true)
		for range 2 {
			require.ErrorIs(t, learn(t, s, "private", 1), errBroken)
		}
		assert.Equal(t, []string{"private"}, s.Labels())
		assert.NotEmpty(t, s.Scan(secret(1)))
		require.ErrorIs(t, s.Fill(t.Context(), new(verdict.Session), nil), errBroken)
		_, err := p.Open(t.Context(), Key{ID: "other"}, Options{})
		require.ErrorIs(t, err, errBroken)
		s.Finish("read", 1, 1, true, noon)
		require.ErrorIs(t, s.Close(), errBroken)
		time.Sleep(time.Minute)

		p.down.Store(false)
		time.Sleep(time.Second)
		s = start(t, shared).resume(chat)
		assert.True(t, carries(t, s, 1))
		assert.Equal(t, map[string]int{"read": 1}, look(t, s).Calls)
		assert.Empty(t, p.sessions())
	})
}

func TestWriteThatOnlySeemedToFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		p := start(t, shared)
		a, b := p.resume(chat), start(t, shared).resume(chat)
		p.lying.Store(true)
		require.ErrorIs(t, learn(t, a, "private", 1, owner("A1", "old")), errBroken)
		require.NoError(t, b.Release(t.Context(), "private"))
		remember(t, b, owner("A1", "new"))
		for range 3 {
			a.Finish("read", 1, 1, true, noon)
			time.Sleep(time.Second)
		}
		p.lying.Store(false)
		require.NoError(t, a.Close())

		assert.Equal(t, verdict.Session{
			Seen:  map[string]any{"owner": map[string]any{"A1": "new"}},
			Calls: map[string]int{"read": 3},
		}, look(t, start(t, shared).resume(chat)))
	})
}

func TestDamageIsAnError(t *testing.T) {
	shared := store.NewMemory()
	s := start(t, shared).resume(chat)
	require.NoError(t, learn(t, s, "private", 1, owner("A1", "jane")))
	s.Finish("read", 1, 1, true, noon)
	require.NoError(t, s.Close())
	set := func(key, value string) {
		require.NoError(t, shared.Update(t.Context(), func(tx store.Tx) error { return tx.Put(key, []byte(value), 0) }))
	}
	all := contents(t, shared, "")
	require.Len(t, all, 4)
	for key, value := range all {
		for _, bad := range []string{value[:len(value)-1], "\x7f" + value[1:]} {
			set(key, bad)
			_, err := s.manager.Open(t.Context(), chat, Options{})
			require.ErrorContains(t, err, "stored session", key)
		}
		set(key, value)
	}
}

func TestCountsAreWrittenBehindTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		p := start(t, shared)
		for i := range 50 {
			p.resume(Key{ID: fmt.Sprint(i)}).Finish("read", 1, 1, true, noon)
		}
		assert.Zero(t, p.commits.Load())
		time.Sleep(time.Second)
		assert.EqualValues(t, 1, p.commits.Load())
		assert.Equal(t, map[string]int{"read": 1}, look(t, start(t, shared).resume(Key{ID: "49"})).Calls)
	})
}

func TestValuesAreBounded(t *testing.T) {
	shared := store.NewMemory()
	s := start(t, shared).resume(chat)
	var many []Memory
	for i := range maxValues {
		many = append(many, owner(fmt.Sprint(i), int64(i)))
	}
	remember(t, s, many...)
	remember(t, s, owner("0", "changed"), owner("new", nil))
	remember(t, s, owner("2", strings.Repeat("x", maxValueSize)), Memory{Name: "owner", Key: "3", Forget: true})
	require.ErrorContains(t, s.Learn(t.Context(), taint.Origin{}, nil, nil, []Memory{owner("4", t)}), "no JSON value")
	got := owners(t, s)
	assert.Len(t, got, maxValues-3)
	for _, gone := range []string{"1", "2", "3", "4"} {
		assert.NotContains(t, got, gone)
	}
	assert.Equal(t, "changed", got["0"])
	assert.Equal(t, got, owners(t, start(t, shared).resume(chat)))

	const fit = maxValuesSize / maxValueSize
	for i := range fit + 1 {
		remember(t, s, owner(fmt.Sprint("big", i), strings.Repeat("x", maxValueSize-100)))
	}
	assert.Len(t, owners(t, s), fit)
	assert.Len(t, contents(t, shared, dataPrefix), fit)
}

func TestHandoff(t *testing.T) {
	shared := store.NewMemory()
	here, there := start(t, shared), start(t, shared)
	parent := here.ephemeral()
	require.NoError(t, learn(t, parent, "private", 1, owner("A1", 2.0)))
	ref, err := parent.Export(t.Context(), time.Hour)
	require.NoError(t, err)
	again, err := parent.Export(t.Context(), time.Hour)
	require.NoError(t, err)
	assert.Equal(t, ref, again)
	assert.Equal(t, []string{"private"}, ref.Labels)

	direct, near := here.ephemeral(), here.ephemeral()
	here.down.Store(true) // neither needs the store
	require.NoError(t, direct.Inherit(t.Context(), parent))
	require.NoError(t, near.Import(t.Context(), ref, Everything))
	here.down.Store(false)
	require.NoError(t, learn(t, parent, "later", 2))
	require.NoError(t, parent.Release(t.Context(), "private"))
	require.NoError(t, there.resume(chat).Import(t.Context(), ref, Everything))
	far := start(t, shared).resume(chat)
	for _, child := range []*Session{direct, near, far} {
		assert.Equal(t, map[string]any{"A1": 2.0}, owners(t, child))
		assert.Equal(t, []string{"private"}, child.Labels())
		assert.True(t, carries(t, child, 1))
		assert.False(t, carries(t, child, 2))
	}

	require.NoError(t, learn(t, far, "found", 3, owner("B2", "bob")))
	back, err := far.Export(t.Context(), time.Hour)
	require.NoError(t, err)
	require.NoError(t, parent.Import(t.Context(), back, LabelsOnly))
	assert.True(t, carries(t, parent, 3))
	assert.NotContains(t, owners(t, parent), "B2")

	lost := there.ephemeral()
	require.ErrorContains(t, lost.Import(t.Context(), Ref{"gone", ref.Labels}, Everything), "expired")
	assert.Equal(t, ref.Labels, lost.Labels())
}

func TestRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		p := start(t, shared)
		s := p.resume(chat)
		require.NoError(t, learn(t, s, "private", 1, owner("A1", "jane")))
		s.Finish("read", 1, 1, true, noon)
		_, err := s.Export(t.Context(), time.Hour)
		require.NoError(t, err)
		time.Sleep(3*Retention - time.Minute)
		require.NoError(t, s.Close())
		for range 3 {
			time.Sleep(Retention)
			s = p.resume(chat)
			assert.True(t, carries(t, s, 1))
			assert.Equal(t, map[string]int{"read": 1}, look(t, s).Calls)
			require.NoError(t, s.Close())
		}
		time.Sleep(dataTTL)
		assert.Empty(t, contents(t, shared, ""))
	})
}

func TestOpenSessionOutlivesItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		p := start(t, shared)
		s := p.resume(chat)
		require.NoError(t, learn(t, s, "private", 1, owner("A1", "jane")))
		p.down.Store(true)
		time.Sleep(headTTL + time.Minute)
		other := start(t, shared).resume(chat)
		assert.Empty(t, owners(t, other), "an expired session's remains are not read")
		require.NoError(t, learn(t, other, "other", 2))
		p.down.Store(false)
		assert.Equal(t, []string{"other", "private"}, look(t, s).Labels)
		time.Sleep(time.Second)
		assert.True(t, carries(t, other, 1))
		assert.Equal(t, map[string]any{"A1": "jane"}, owners(t, other))
	})
}

func TestCallsStandStillUntilDone(t *testing.T) {
	s := start(t, store.NewMemory()).resume(chat)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 500 {
				var v verdict.Session
				assert.NoError(t, s.Fill(t.Context(), &v, nil))
				before := v.Calls["read"]
				s.Finish("read", 1, 1, true, noon)
				assert.Equal(t, before, v.Calls["read"])
				s.Done()
			}
		})
	}
	wg.Wait()
	assert.Equal(t, 2000, look(t, s).Calls["read"])
}

var names = []string{"owner"}

func call(t testing.TB, s *Session, v *verdict.Session, n uint64) {
	if err := s.Fill(context.Background(), v, names); err != nil || s.Looping(n, 5, noon) {
		t.Fatal("refused", err)
	}
	s.Done()
	s.Finish("read", n, n, true, noon)
}

func TestCallsDoNotAllocate(t *testing.T) {
	s := start(t, store.NewMemory()).resume(chat)
	require.NoError(t, learn(t, s, "private", 1))
	var (
		v verdict.Session
		n uint64
	)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { n++; call(t, s, &v, n) }))
}

func FuzzDecodeValue(f *testing.F) {
	seed, err := (&value{data: map[string]any{"a": []any{int64(-1), 2.5, "x", nil, true}}}).encode()
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := decodeValue(data); err == nil {
			encoded, err := v.encode()
			require.NoError(t, err)
			again, err := decodeValue(encoded)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprintf("%#v", v.data), fmt.Sprintf("%#v", again.data))
		}
	})
}

func heapSize() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// BenchmarkCall goes round labelled sessions. Their bytes include the memory store's.
func BenchmarkCall(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			m := NewManager(store.NewMemory(), [32]byte{})
			defer m.Close()
			var v verdict.Session
			before, sessions := heapSize(), make([]*Session, count)
			for i := range sessions {
				sessions[i] = process{Manager: m, t: b}.resume(Key{ID: fmt.Sprint(i)})
				require.NoError(b, learn(b, sessions[i], "private", i))
				call(b, sessions[i], &v, 0)
			}
			size := heapSize() - before
			for i := 1; b.Loop(); i++ {
				call(b, sessions[i%count], &v, uint64(i))
			}
			b.ReportMetric(float64(size/count), "B/session")
		})
	}
}

func BenchmarkEphemeral(b *testing.B) {
	m := start(b, store.NewMemory()).Manager
	for b.Loop() {
		s, _ := m.Open(b.Context(), chat, Options{Ephemeral: true})
		_ = s.Close()
	}
}
