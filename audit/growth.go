package audit

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// A growth writes the tiles and shelves between one checkpoint and the next.
type growth struct {
	tx    Tx
	edge  *tiles.Edge
	shelf vault.Shelf
	old   map[int]tiles.Tile // by level, the partial tiles that it started from
	put   tiles.Emit
	stale []string // folders of partial tiles that are now full
}

func newGrowth(v view, tx Tx, tree tlog.Tree) (*growth, error) {
	edge, err := tiles.Load(v.tiles(), tree)
	if err != nil {
		return nil, err
	}
	var slots vault.Slots
	if _, err := v.shelf(tree.N, &slots, nil); err != nil {
		return nil, err
	}
	g := &growth{tx: tx, edge: edge, shelf: slots.Shelf(int(tree.N % tiles.Width)), old: map[int]tiles.Tile{}}
	g.put = func(t tiles.Tile, data []byte) error {
		if old, ok := g.old[t.Level]; ok && old.N == t.N {
			g.stale = append(g.stale, t.Path()+".p")
		}
		return tx.Put(t.Path(), data)
	}
	return g, edge.Partial(func(t tiles.Tile, _ []byte) error {
		g.old[t.Level] = t
		return nil
	})
}

func (g *growth) add(index int64, entry, sealed []byte) error {
	slot := vault.Slot{Data: sealed}
	if len(sealed) > vault.MaxInline {
		if err := g.tx.Put(vault.LargeName(index), sealed); err != nil {
			return err
		}
		slot = vault.Slot{Large: true}
	}
	if g.shelf = g.shelf.Append(slot); (index+1)%tiles.Width == 0 {
		if err := g.tx.Put(vault.ShelfName(index), g.shelf); err != nil {
			return err
		}
		g.shelf = g.shelf[:0]
	}
	return g.edge.Add(entry, g.put)
}

// finish writes what is not full, and returns the new tree.
func (g *growth) finish() (tree tlog.Tree, err error) {
	tree.N = g.edge.Size
	if len(g.shelf) > 0 {
		if err := g.tx.Put(vault.ShelfName(tree.N), g.shelf); err != nil {
			return tree, err
		}
	}
	// After a crash nobody would write a partial tile of this width again, so
	// it must never be left torn.
	err = g.edge.Partial(func(t tiles.Tile, data []byte) error {
		if t == g.old[t.Level] {
			return nil
		}
		return g.tx.Commit(t.Path(), data)
	})
	if err == nil {
		tree.Hash, err = g.edge.Root()
	}
	return tree, err
}

// tidy removes the partial tiles that the new checkpoint has made needless.
func (g *growth) tidy() error {
	for _, dir := range g.stale {
		if err := g.tx.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}
