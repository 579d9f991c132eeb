package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/stilegate/stilegate/internal/pg"
	"github.com/stilegate/stilegate/store"
)

const (
	// hopefulTries is how often an update may lose a race before it takes the lock first.
	hopefulTries = 3
	// A group of commits is full at either of these.
	groupSteps, groupBytes = 2048, 4 << 20

	// The server ends the session of a node that stalls with the lock.
	lockHead = `SELECT set_config('idle_in_transaction_session_timeout', '2s', true) FROM stilegate_head FOR UPDATE`
)

// A request waits for a round trip that it shares with others.
type request struct {
	steps  []step
	landed bool
	done   chan error
}

func (db *database) Update(ctx context.Context, fn func(store.Tx) error) error {
	for try := 0; ; try++ {
		if err := db.usable(ctx); err != nil {
			return err
		}
		// Even under the lock, what fn has read can expire before it commits.
		if done, err := db.try(ctx, fn, try >= hopefulTries); done || err != nil {
			return err
		}
	}
}

// try runs fn once, and reports whether what it read still stood when it committed.
func (db *database) try(ctx context.Context, fn func(store.Tx) error, alone bool) (done bool, err error) {
	t := &txn{ctx: ctx, pool: db.pool, writes: map[string]step{}}
	defer t.release()
	if alone {
		select {
		case db.alone <- struct{}{}:
			defer func() { <-db.alone }()
		case <-ctx.Done():
			return false, ctx.Err()
		}
		t.conn, err = pg.Hold(ctx, db.pool, func(b *pgx.Batch) {
			b.Queue(pg.Begin)
			b.Queue(lockHead)
		})
		if err != nil {
			return false, failure(err)
		}
	}
	if err := fn(t); err != nil {
		return false, err
	}
	r := &request{steps: t.steps()}
	switch {
	case t.failed != nil || r.steps == nil:
		return true, failure(t.failed)
	case alone:
		err = failure(db.commit(t.conn, []*request{r}))
	default:
		t.release()
		err = db.ask(ctx, db.commits, r)
	}
	return err == nil && r.landed, err
}

// commit writes a group of updates in one transaction, and tells watchers.
func (db *database) commit(via pg.Sender, group []*request) error {
	var kinds []int16
	var keys, values [][]byte
	var ns, versions []int64
	for _, r := range group {
		for _, s := range r.steps {
			kinds, keys, values = append(kinds, s.kind), append(keys, s.key), append(values, s.value)
			ns, versions = append(ns, s.n), append(versions, s.version)
		}
	}
	var landed []bool
	// Close waits for a commit, so that its outcome is known.
	err := pg.Send(context.Background(), via, func(b *pgx.Batch) {
		if via == pg.Sender(db.pool) {
			b.Queue(pg.Begin)
		}
		b.Queue(`SELECT stilegate_commit($1, $2, $3, $4, $5)`, kinds, keys, values, ns, versions).QueryRow(pg.Into(&landed))
		b.Queue("COMMIT")
		db.queueFetch(b)
	})
	if err != nil {
		return err
	}
	if len(landed) != len(group) {
		return errors.New("stilegate_commit is not the function that this program made")
	}
	for i, r := range group {
		r.landed = landed[i]
	}
	return nil
}

// ask hands r to the goroutine that serves a queue, and waits for its answer.
func (db *database) ask(ctx context.Context, queue chan<- *request, r *request) error {
	r.done = make(chan error, 1)
	select {
	case queue <- r:
	case <-db.alive.Done():
		return store.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-r.done:
		return failure(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serve answers all the requests that are waiting with one call of work.
func (db *database) serve(queue <-chan *request, work func([]*request) error) {
	for {
		select {
		case <-db.alive.Done():
			return
		case first := <-queue:
			group := gather(first, queue)
			err := work(group)
			for _, r := range group {
				r.done <- err
			}
		}
	}
}

func gather(r *request, queue <-chan *request) (group []*request) {
	for steps, size := 0, 0; ; {
		group, steps = append(group, r), steps+len(r.steps)
		for _, s := range r.steps {
			size += len(s.value)
		}
		if steps >= groupSteps || size >= groupBytes {
			return group
		}
		select {
		case r = <-queue:
		default:
			return group
		}
	}
}
