package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/stilegate/stilegate/audit/internal/signing"
	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// CopyOptions say what [Copy] takes along.
type CopyOptions struct {
	// Kept takes the kept content too, which stays encrypted.
	Kept bool
	// Progress is called now and then, with counts of entries.
	Progress func(done, total int64)
}

// Copy writes the entries under the latest checkpoint, with that checkpoint and
// the public keys, to another storage, and returns their number. To a [Dir] it
// exports tlog-tiles. It needs no secret, and writers may go on meanwhile.
//
// The other storage must be empty or hold an earlier copy, which Copy brings up
// to date if the log extends it. Copy checks no entry: run [Verify] on the result.
func Copy(ctx context.Context, to, from Storage, o CopyOptions) (size int64, err error) {
	source := view{ctx: ctx, storage: from}
	signed, head, err := source.checkpoint()
	if err != nil {
		return 0, err
	}
	ring, err := source.read(ringName, nil)
	if err != nil {
		return 0, err
	}
	return head.N, to.Update(ctx, func(tx Tx) error {
		had, err := source.copiedTo(view{ctx: ctx, storage: to}, head)
		if err != nil {
			return err
		}
		if o.Kept {
			had = 0 // earlier content may have been pruned since
		}
		c := &copier{view: source, tx: tx, CopyOptions: o}
		if err := c.tree(had, head.N); err != nil {
			return err
		}
		if err := tx.Put(ringName, ring); err != nil {
			return err
		}
		return tx.Commit(checkpointName, signed)
	})
}

// copiedTo returns how many entries a copy has, if it is of the start of head.
func (v view) copiedTo(target view, head signing.Head) (int64, error) {
	signed, err := target.read(checkpointName, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // or a first copy that was cut short
	}
	if err != nil {
		return 0, err
	}
	old, err := signing.ParseHead(signed)
	if err != nil {
		return 0, badCheckpoint(err)
	}
	end, err := target.storage.Append(v.ctx, nil, 0, false)
	if err != nil {
		return 0, err
	}
	if old.Origin != head.Origin || end > 0 { // a copy has no journal
		return 0, fmt.Errorf("the copy would overwrite a log of its own, %q", old.Origin)
	}
	return old.N, v.extends(head, earlier{old, "the earlier copy"})
}

type copier struct {
	view
	CopyOptions
	tx  Tx
	buf []byte
}

// tree copies what a tree of the given size has beyond one of had entries.
func (c *copier) tree(had, size int64) (err error) {
	for level := tiles.Entries; size > 0; level++ {
		for n := had / tiles.Width; n*tiles.Width < size && had < size; n++ {
			t := tiles.At(min(level, 0), n, size)
			t.Level = level
			if c.buf, err = c.tiles().Read(t, c.buf); err != nil {
				return err
			}
			if err := c.tx.Put(t.Path(), c.buf); err != nil {
				return err
			}
			if level == tiles.Entries {
				if err := c.content(n * tiles.Width); err != nil {
					return err
				}
				if c.Progress != nil {
					c.Progress(n*tiles.Width+int64(t.W), size)
				}
			}
		}
		if level > tiles.Entries {
			had, size = had/tiles.Width, size/tiles.Width
		}
	}
	return nil
}

// content copies the shelf that starts at index. What is lost stays lost, for Verify to say.
func (c *copier) content(index int64) (err error) {
	if !c.Kept {
		return nil
	}
	var slots vault.Slots
	if c.buf, err = c.shelf(index, &slots, c.buf); err != nil || len(c.buf) == 0 {
		return err
	}
	if err := c.tx.Put(vault.ShelfName(index), c.buf); err != nil {
		return err
	}
	for i, slot := range slots {
		if !slot.Large || slot.Pruned {
			continue
		}
		name := vault.LargeName(index + int64(i))
		if c.buf, err = c.read(name, c.buf[:0]); err == nil {
			err = c.tx.Put(name, c.buf)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
