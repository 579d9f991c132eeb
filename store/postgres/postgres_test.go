package postgres

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/pg"
	"github.com/stilegate/stilegate/internal/pgtemp"
	"github.com/stilegate/stilegate/internal/pgtest"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/storetest"
)

func Example() {
	ctx := context.Background()
	pool, err := Connect(ctx, os.Getenv("DATABASE_URL")) // or a pool of your own
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	s, err := Open(ctx, pool)
	if err != nil {
		log.Print(err)
		return
	}
	defer s.Close()
	fmt.Println("the fleet's time is", s.Now())
}

func open(t *testing.T, url string) store.Store {
	s, err := Open(t.Context(), pgtest.Pool(t, url))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func put(t *testing.T, s store.Store, key string) {
	require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error { return tx.Put(key, []byte("v"), 0) }))
}

func keys(r store.Reader, prefix string) (all []string, err error) {
	err = r.Scan(prefix, func(key string, _ []byte) error {
		all = append(all, key)
		return nil
	})
	return all, err
}

// hears returns what waits until a watcher has been told of a key.
func hears(t *testing.T, s store.Store) func(want string) {
	var heard sync.Map
	t.Cleanup(s.Watch("", func(key string) { heard.Store(key, true) }))
	return func(want string) {
		t.Helper()
		require.Eventually(t, func() bool { _, ok := heard.LoadAndDelete(want); return ok }, time.Minute, time.Millisecond, "%q", want)
	}
}

func TestOnAServer(t *testing.T) {
	server := pgtest.Server(t)
	// Defaults that a database may have, and the mode for a pooler without prepared statements.
	const awkward = "&default_transaction_isolation=serializable&synchronous_commit=off&default_query_exec_mode=exec&pool_max_conns=1"
	for name, settings := range map[string]string{"Kit": "", "AwkwardKit": awkward} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) (a, b store.Store) {
				url := pgtest.Database(t, server) + settings
				return open(t, url), open(t, url)
			})
		})
	}
	for name, test := range map[string]func(*testing.T, *pgtemp.Server, string){
		"Migration": testMigration, "Scans": testScans, "LostNotices": testLostNotices,
		"Stale": testStale, "StalledWriter": testStalledWriter, "Clock": testClock, "Limits": testLimits,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server, pgtest.Database(t, server))
		})
	}
}

func testMigration(t *testing.T, _ *pgtemp.Server, url string) {
	pool := pgtest.Pool(t, url+"&pool_max_conns=12")
	exists, err := Exists(t.Context(), pool)
	require.NoError(t, err)
	assert.False(t, exists)
	for _, steps := range [][]string{{format1}, {format1, "CREATE TABLE later ()"}} {
		var nodes sync.WaitGroup
		for range 12 {
			nodes.Go(func() { assert.NoError(t, pg.Migrate(t.Context(), pool, part, steps...)) })
		}
		nodes.Wait()
	}
	_, err = Open(t.Context(), pool)
	assert.ErrorContains(t, err, "has format 2, and this program reads format 1")
}

// A key that appears on any page of a scan makes the update run again.
func testScans(t *testing.T, _ *pgtemp.Server, url string) {
	a, b := open(t, url), open(t, url)
	require.NoError(t, a.Update(t.Context(), func(tx store.Tx) (err error) {
		for i := range 2 * page {
			err = errors.Join(err, tx.Put(fmt.Sprintf("k/%04d", i), nil, 0))
		}
		return err
	}))
	var counts []int
	late := []string{"k/0600a", "k/z"}
	require.NoError(t, a.Update(t.Context(), func(tx store.Tx) error {
		require.NoError(t, errors.Join(tx.Delete("k/0001"), tx.Put("k/0511a", nil, 0)))
		all, err := keys(tx, "k/")
		assert.IsIncreasing(t, all)
		if counts = append(counts, len(all)); len(late) > 0 {
			put(t, b, late[0])
			late = late[1:]
		}
		return err
	}))
	assert.Equal(t, []int{2 * page, 2*page + 1, 2*page + 2}, counts)
}

func testLostNotices(t *testing.T, _ *pgtemp.Server, url string) {
	heard := hears(t, open(t, url))
	commit := func(seq int) {
		require.NoError(t, pgtemp.Exec(url, fmt.Sprintf(
			`DELETE FROM stilegate_changes; INSERT INTO stilegate_changes VALUES (%d, '{k}'); UPDATE stilegate_head SET seq = %[1]d`, seq)))
	}
	commit(1)
	heard("k")
	commit(9000) // too far behind
	heard("")
	commit(5) // a backup
	heard("")
}

func testStale(t *testing.T, server *pgtemp.Server, url string) {
	link := pgtest.NewLink(t, server, url)
	a, b := open(t, url), open(t, link.URL)
	heard := hears(t, b)
	link.Silent.Store(true)
	put(t, a, "freeze")
	time.Sleep(MaxStale)
	require.ErrorContains(t, b.Sync(t.Context()), "more than 1s old")
	link.Silent.Store(false)
	link.Cut()
	heard("freeze")
	assert.NoError(t, b.Sync(t.Context()))
}

func testStalledWriter(t *testing.T, _ *pgtemp.Server, url string) {
	a, b := open(t, url), open(t, url)
	tries := 0
	require.Error(t, a.Update(t.Context(), func(tx store.Tx) error {
		_, err := tx.Get("k")
		put(t, b, "k") // at the last try, this waits for the server to end a's session
		tries++
		return errors.Join(err, tx.Put("never", nil, 0))
	}))
	assert.Equal(t, hopefulTries+1, tries)
	require.NoError(t, a.View(t.Context(), func(r store.Reader) error {
		all, err := keys(r, "")
		assert.Equal(t, []string{"k"}, all)
		return err
	}))
}

func testClock(t *testing.T, _ *pgtemp.Server, url string) {
	s := open(t, url)
	for _, wrong := range []time.Duration{time.Hour, -time.Hour} {
		s.(*database).zero.Add(int64(wrong))
		require.NoError(t, s.CatchUp(t.Context()))
		before, now, after := time.Now(), s.Now(), time.Now()
		assert.WithinRange(t, now, before.Add(-fetchTimeout), after.Add(fetchTimeout))
	}
}

func testLimits(t *testing.T, _ *pgtemp.Server, url string) {
	s := open(t, url)
	put(t, s, string(make([]byte, maxKey)))
	assert.NoError(t, s.Update(t.Context(), func(tx store.Tx) error {
		assert.ErrorContains(t, tx.Put(string(make([]byte, maxKey+1)), nil, 0), "limits")
		assert.ErrorContains(t, tx.Put("k", make([]byte, maxValue+1), 0), "limits")
		assert.NoError(t, errors.Join(tx.Put("k", make([]byte, maxValue), 0), tx.Delete("k")))
		return tx.Put("brief", nil, time.Nanosecond)
	}))
	put(t, s, "sweeps")
	assert.NoError(t, pgtemp.Exec(url, `DO $$ BEGIN ASSERT (SELECT count(*) FROM stilegate_entries) = 2; END $$`))
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, url := range []string{
		"postgres://u:hunter2@127.0.0.1:port/db", "postgres://u:1/hunter2@127.0.0.1/db", "postgres://u:x@hunter2@127.0.0.1/db",
		"postgres://u:%hunter2@127.0.0.1/db", "postgres://127.0.0.1/db?password=hunter2&sslmode=no", "password='hunter2",
		"host=127.0.0.1 user= password=hunter2", "host=127.0.0.1 sslrootcert= password=hunter2", "host=127.0.0.1 user=u;password=hunter2",
		"postgres://127.0.0.1/db&password=hunter2", "postgres://127.0.0.1/db?user=u?password=hunter2", "host=127.0.0.1 password=x hunter2 user=u",
		"postgresql+psycopg://u:hunter2@127.0.0.1/db?sslmode=disable", "u:hunter2@127.0.0.1/db?sslmode=disable",
	} {
		_, err := Connect(t.Context(), url)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	for _, url := range []string{
		"host=127.0.0.1 user='' password = 'a b='", "postgres://127.0.0.1/db?user=u&password=x&search_path=a,b", "postgres://u:a&b=@127.0.0.1/db?pool_max_conns=2",
	} {
		pool, err := Connect(t.Context(), url) // which dials only when it is used
		require.NoError(t, err, url)
		pool.Close()
	}
}
