package postgres

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stilegate/stilegate/internal/pg"
	"github.com/stilegate/stilegate/store/internal/watch"
)

const (
	// A node looks for changes this long after it found some, and else when a
	// notice comes or after idlePoll.
	busyPoll, idlePoll = 20 * time.Millisecond, 100 * time.Millisecond
	// fetchTimeout is how soon a silent connection is given up.
	fetchTimeout = 2 * MaxStale

	// The LIMIT tells the planner that there is one head. Without statistics it
	// would expect thousands, and have the query compiled at each look.
	selectChanges = `SELECT h.seq, statement_timestamp(), coalesce(c.seq, 0), c.keys
		FROM (SELECT seq FROM stilegate_head WHERE one LIMIT 1) h LEFT JOIN stilegate_changes c ON c.seq > $1 ORDER BY c.seq`
)

// A feed tells watchers of commits, and keeps the server's time.
type feed struct {
	start    time.Time    // durations count from here, on the monotonic clock
	current  atomic.Int64 // watchers know of every commit from before this duration
	zero     atomic.Int64 // the server's time at start, in Unix nanoseconds
	told     atomic.Int64 // the last commit that watchers know of
	closed   atomic.Bool
	telling  sync.Mutex
	watchers watch.List
}

func (f *feed) elapsed() int64 { return int64(time.Since(f.start)) }

func (f *feed) startFeed(ctx context.Context, via pg.Sender) error {
	var head int64
	if err := pg.Send(ctx, via, func(b *pgx.Batch) { b.Queue(`SELECT seq FROM stilegate_head`).QueryRow(pg.Into(&head)) }); err != nil {
		return err
	}
	f.start = time.Now()
	f.zero.Store(f.start.UnixNano())
	f.told.Store(head)
	return pg.Send(ctx, via, f.queueFetch)
}

func (f *feed) Watch(prefix string, changed func(key string)) (stop func()) {
	return f.watchers.Add(prefix, changed)
}

// Now is off by no more than a round trip, whatever this machine's clock says.
func (f *feed) Now() time.Time { return time.Unix(0, f.zero.Load()+f.elapsed()) }

func (db *database) Sync(ctx context.Context) error {
	if db.elapsed()-db.current.Load() < int64(MaxStale) && !db.closed.Load() {
		return nil
	}
	if err := db.CatchUp(ctx); err != nil {
		return fmt.Errorf("this node's view of the fleet is more than %v old: %w", MaxStale, err)
	}
	return nil
}

func (db *database) CatchUp(ctx context.Context) error {
	return db.ask(ctx, db.catchUps, new(request))
}

func (f *feed) fetch(ctx context.Context, via pg.Sender) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return pg.Send(ctx, via, f.queueFetch)
}

// queueFetch adds the statement that tells watchers of all commits so far.
func (f *feed) queueFetch(b *pgx.Batch) {
	asked, from := f.elapsed(), f.told.Load()
	b.Queue(selectChanges, from).Query(func(rows pgx.Rows) error {
		var head, seq int64
		var now time.Time
		var keys [][]byte
		_, err := pgx.ForEachRow(rows, []any{&head, &now, &seq, &keys}, func() error {
			f.tell(seq, keys)
			return nil
		})
		if err != nil {
			return err
		}
		f.telling.Lock()
		defer f.telling.Unlock()
		if head < from { // the database was restored from a backup
			f.watchers.Missed()
			f.told.Store(head)
		}
		// The server read its clock between the question and the answer.
		f.zero.Store(min(max(f.zero.Load(), now.UnixNano()-f.elapsed()), now.UnixNano()-asked))
		f.current.Store(max(f.current.Load(), asked))
		return nil
	})
}

func (f *feed) tell(seq int64, keys [][]byte) {
	f.telling.Lock()
	defer f.telling.Unlock()
	told := f.told.Load()
	if seq <= told {
		return
	}
	if seq > told+1 {
		f.watchers.Missed()
	}
	changed := make([]string, len(keys))
	for i, key := range keys {
		changed[i] = string(key)
	}
	f.watchers.Tell(changed)
	f.told.Store(seq)
}

// follow keeps the view current until Close. Sync reports a lasting failure.
func (db *database) follow() {
	for again := false; db.alive.Err() == nil; db.pause(idlePoll) {
		conn, err := db.listen()
		if err != nil {
			continue
		}
		if again { // another server may have taken over, with other commits under the same numbers
			db.watchers.Missed()
		}
		again = true
		for told := db.told.Load(); err == nil; {
			told, err = db.look(conn, told)
		}
		hangUp(conn)
	}
}

// listen returns a connection of the feed's own, which never queues behind work.
func (db *database) listen() (*pgx.Conn, error) {
	pooled, err := pg.Hold(db.alive, db.pool, func(b *pgx.Batch) { b.Queue("SELECT") })
	if err != nil {
		return nil, err
	}
	conn := pooled.Hijack()
	// If a pooler refuses this, polling does the work.
	_ = pg.Send(db.alive, conn, func(b *pgx.Batch) { b.Queue("LISTEN " + channel) })
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	conn.Close(ctx)
}

// look fetches, and waits until it is time to do so again. It takes and returns
// the last commit that it has seen.
func (db *database) look(conn *pgx.Conn, before int64) (told int64, err error) {
	// The fetch answers the notices that have come so far. pgx hands those out
	// before it looks at the context.
	spent, cancel := context.WithCancel(db.alive)
	cancel()
	for notice := new(pgconn.Notification); notice != nil; {
		notice, _ = conn.WaitForNotification(spent)
	}
	if err := db.fetch(db.alive, conn); err != nil {
		return before, err
	}
	if told = db.told.Load(); told != before {
		db.pause(busyPoll)
		return told, nil
	}
	ctx, cancel := context.WithTimeout(db.alive, idlePoll)
	defer cancel()
	if _, err := conn.WaitForNotification(ctx); ctx.Err() == nil {
		return told, err
	}
	return told, nil
}

func (db *database) pause(d time.Duration) {
	select {
	case <-db.alive.Done():
	case <-time.After(d):
	}
}
