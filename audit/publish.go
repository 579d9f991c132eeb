package audit

import (
	"context"
	"crypto"
	"errors"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit/internal/signing"
	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

const publishEvery = 400 * time.Millisecond

// A publisher moves entries from the journal to tiles. It reads the tree afresh
// each time, since any process may have published last.
type publisher struct {
	updating sync.Mutex
	signers  []crypto.Signer // the user's
	opener   *vault.Vault
	seen     tlog.Tree // of the latest checkpoint
	marked   mark
}

func (l *Log) update(ctx context.Context, fn func(Tx) error) error {
	l.updating.Lock()
	defer l.updating.Unlock()
	return l.storage.Update(ctx, fn)
}

// view is for use within update.
func (l *Log) view() view { return view{l.ctx, l.storage, l.secret, l.opener} }

// start makes the log if there is none, and publishes what the journal holds.
func (l *Log) start(ctx context.Context, tx Tx, signer crypto.Signer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ring, err := l.view().ring()
	if errors.Is(err, fs.ErrNotExist) {
		ring, err = l.create(tx, signer)
	}
	if err != nil {
		return err
	}
	if signer != nil {
		key, err := ring.NewKey(l.secret, signer)
		if err != nil {
			return err
		}
		if !ring.Has(key) {
			return errors.New("the signer is not one of this log's keys: rotate to it first")
		}
	}
	// The tree may have been restored without its journal.
	head, err := l.head(ring)
	if err != nil {
		return err
	}
	if err := tx.Trim(head.N); err != nil {
		return err
	}
	_, _, err = l.publish(tx)
	return err
}

func (l *Log) create(tx Tx, signer crypto.Signer) (*signing.Ring, error) {
	switch _, head, err := l.view().checkpoint(); {
	case err != nil && !errors.Is(err, ErrNoLog):
		return nil, err
	case head.N > 0:
		return nil, tiles.Corrupt("%s is missing", ringName)
	}
	ring := signing.NewRing()
	key, err := ring.NewKey(l.secret, signer)
	if err != nil {
		return nil, err
	}
	ring.Add(key, time.Time{})
	head := signing.Head{Origin: ring.Origin}
	if head.Hash, err = new(tiles.Edge).Root(); err != nil {
		return nil, err
	}
	if err := l.sign(tx, ring, head); err != nil {
		return nil, err
	}
	return ring, l.saveRing(tx, ring)
}

// head returns what the latest checkpoint says, once it is checked.
func (l *Log) head(ring *signing.Ring) (signing.Head, error) {
	signed, _, err := l.view().checkpoint()
	if err != nil {
		return signing.Head{}, err
	}
	head, _, err := ring.Accepted(time.Now()).Open(signed)
	if err != nil {
		return head, badCheckpoint(err)
	}
	return head, l.witness(head.Tree)
}

func (l *Log) sign(tx Tx, ring *signing.Ring, head signing.Head) error {
	signers, err := ring.Signers(l.secret, l.signers, time.Now())
	if err != nil {
		return err
	}
	signed, err := signers.Checkpoint(head)
	if err != nil {
		return err
	}
	if err := tx.Commit(checkpointName, signed); err != nil {
		return err
	}
	l.seen = head.Tree
	return nil
}

func (l *Log) saveRing(tx Tx, ring *signing.Ring) error {
	data, err := ring.Marshal(l.secret)
	if err != nil {
		return err
	}
	return tx.Commit(ringName, data)
}

// publishAll publishes what this log has written to the journal, if anything.
func (l *Log) publishAll() error {
	l.updating.Lock()
	defer l.updating.Unlock()
	l.mu.Lock()
	backlog := l.backlog
	l.mu.Unlock()
	if err := l.Err(); err != nil || backlog == 0 {
		return err
	}
	err := l.storage.Update(l.ctx, func(tx Tx) error {
		_, _, err := l.publish(tx)
		return err
	})
	if err != nil {
		return l.fail(err)
	}
	l.published(backlog)
	return nil
}

// publish writes tiles and a checkpoint for all that is in the journal.
func (l *Log) publish(tx Tx) (ring *signing.Ring, head signing.Head, err error) {
	v := l.view()
	if ring, err = v.ring(); err != nil {
		return nil, head, err
	}
	if _, err = ring.Signers(l.secret, l.signers, time.Now()); err != nil {
		return nil, head, err
	}
	if head, err = l.head(ring); err != nil {
		return nil, head, err
	}
	g, err := newGrowth(v, tx, head.Tree)
	if err != nil {
		return nil, head, err
	}
	// Only durable entries are published. So whatever a crash leaves beyond the
	// checkpoint is what the next publisher writes there too.
	end, err := l.storage.Append(l.ctx, nil, 0, true)
	if err != nil || end == head.N {
		return ring, head, err
	}
	if end < head.N {
		return nil, head, tiles.Corrupt("the journal ends at %d, before the checkpoint's %d", end, head.N)
	}
	next, err := v.journal(head.N, end, g.add)
	if err == nil && next < end {
		err = gap(next, end)
	}
	if err != nil {
		return nil, head, err
	}
	if head.Tree, err = g.finish(); err != nil {
		return nil, head, err
	}
	if err := l.sign(tx, ring, head); err != nil {
		return nil, head, err
	}
	return ring, head, errors.Join(g.tidy(), tx.Trim(head.N))
}
