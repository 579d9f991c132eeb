package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/stilegate/stilegate/internal/pg"
)

// A lane numbers the batches that go through it, one at a time. The server
// keeps each lane's latest number, so a batch lands once however often it is
// sent, and however late an earlier try arrives.
type lane struct {
	name  string
	count int64
}

type lanes struct {
	mu     sync.Mutex
	free   []lane
	unsure map[[sha256.Size]byte]lane // by the batch, which may have landed
}

func (l *lanes) take(batch []byte) lane {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unsure) > 0 {
		sum := sha256.Sum256(batch)
		if same, ok := l.unsure[sum]; ok {
			delete(l.unsure, sum)
			return same
		}
	}
	n := len(l.free) - 1
	if n < 0 {
		return lane{rand.Text(), 1}
	}
	last := l.free[n]
	l.free = l.free[:n]
	return lane{last.name, last.count + 1}
}

func (l *lanes) giveBack(used lane, batch []byte, landed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if landed {
		l.free = append(l.free, used)
		return
	}
	if l.unsure == nil {
		l.unsure = map[[sha256.Size]byte]lane{}
	}
	l.unsure[sha256.Sum256(batch)] = used
}

// Append is always durable: a node outlives a crash of the server, and would
// not know what that had lost.
func (s *storage) Append(ctx context.Context, batch []byte, n int, _ bool) (first int64, err error) {
	if n == 0 {
		err = s.send(ctx, func(b *pgx.Batch) { b.Queue(`SELECT size FROM stilegate_log_head WHERE one`).QueryRow(pg.Into(&first)) })
		return first, err
	}
	lane, packed := s.take(batch), pack(batch)
	err = s.write(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT stilegate_log_append($1, $2, $3, $4)`, lane.name, lane.count, n, packed).QueryRow(pg.Into(&first))
	})
	s.giveBack(lane, batch, err == nil)
	return first, err
}

// selectBatches reads up to about 4 MiB.
const selectBatches = `SELECT first, next, batch FROM (
	SELECT *, sum(length(batch)) OVER (ORDER BY next) - length(batch) AS before
	FROM (SELECT * FROM stilegate_log_journal WHERE next > $1 ORDER BY next LIMIT 1024) page
) sized WHERE before < 4 << 20 ORDER BY next`

type storedBatch struct {
	First, Next int64
	Data        []byte
}

// Journal holds no connection while fn runs. It ends where the journal did when
// it began, so that a busy fleet cannot keep it going.
func (s *storage) Journal(ctx context.Context, from int64, fn func(first int64, batch []byte) error) error {
	end, err := s.Append(ctx, nil, 0, false)
	var batch []byte
	for err == nil && from < end {
		var page []storedBatch
		err = s.send(ctx, func(b *pgx.Batch) {
			b.Queue(selectBatches, from).Query(func(rows pgx.Rows) (err error) {
				page, err = pgx.CollectRows(rows, pgx.RowToStructByPos[storedBatch])
				return err
			})
		})
		if err != nil || len(page) == 0 {
			break
		}
		for _, b := range page {
			if batch, err = unpack(batch[:0], b.Data, "a batch of the journal"); err != nil {
				return err
			}
			if err := fn(b.First, batch); err != nil {
				return err
			}
			from = b.Next
		}
	}
	return err
}
