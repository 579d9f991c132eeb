package audit

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// PruneOptions select the content to erase. Set Before, Session or both.
type PruneOptions struct {
	Before  time.Time // only of entries from before this time
	Session string    // only of this session
	// Progress is called now and then, with counts of entries.
	Progress func(done, total int64)
}

// Prune erases kept content, from the journal too, and returns for how many
// entries it did. The entries stay, and the log still verifies. Prune is logged
// before it starts; if it is cut short, run it again. It does not reach what other
// processes have yet to write.
func (l *Log) Prune(ctx context.Context, o PruneOptions) (int64, error) {
	if o.Before.IsZero() && o.Session == "" {
		return 0, errors.New("audit: say what to prune: a time, a session or both")
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	body := struct {
		Before  time.Time `json:"before,omitzero"`
		Session string    `json:"session,omitempty"`
	}{o.Before.UTC(), o.Session}
	r, err := l.event(&Event{Kind: kindPrune, Session: o.Session, Body: body}, nil)
	if err != nil {
		return 0, err
	}
	if err := l.update(l.ctx, l.emptyJournal); err != nil {
		return 0, l.fail(err)
	}
	p := &pruner{log: l, PruneOptions: o, calls: map[ID]bool{}}
	p.view, p.progress = view{ctx, l.storage, l.secret, vault.New(l.secret)}, o.Progress
	_, head, err := p.checkpoint()
	if err != nil {
		return 0, err
	}
	p.end = r.Index()
	if err = p.published(head.N, p.visit); err == nil {
		err = p.erase()
	}
	return p.erased, err
}

// emptyJournal publishes the journal, and removes its copies of content.
func (l *Log) emptyJournal(tx Tx) error {
	end, err := tx.Seal()
	if err != nil {
		return err
	}
	if _, _, err := l.publish(tx); err != nil {
		return err
	}
	return tx.Trim(end)
}

type pruner struct {
	walker
	PruneOptions
	log    *Log
	end    int64       // the index of the prune's own entry
	calls  map[ID]bool // the session's decisions
	doomed []tombstone // all on one shelf
	erased int64
}

type tombstone struct {
	index int64
	proof []byte
}

func (p *pruner) visit(raw []byte) error {
	if p.index%tiles.Width == 0 {
		if err := p.erase(); err != nil {
			return err
		}
	}
	if p.index >= p.end {
		return nil
	}
	e, err := p.decode(raw)
	if err != nil {
		return err
	}
	if p.Session != "" && !p.inSession(e) || !p.Before.IsZero() && !e.Time.Before(p.Before) || vault.Binding(raw) == nil {
		return nil
	}
	p.doomed = append(p.doomed, tombstone{p.index, p.vault.Tombstone(raw)})
	return nil
}

func (p *pruner) inSession(e *Entry) bool {
	switch {
	case e.Decision != nil && p.isSession(e.Decision.Session):
		p.calls[e.ID] = true
		return true
	case e.Event != nil:
		return p.isSession(e.Event.Session)
	default:
		return p.calls[e.ID]
	}
}

// isSession compares with the session's id as entries hold it, which may be
// mended or cut short.
func (p *pruner) isSession(logged string) bool {
	if logged == p.Session {
		return true
	}
	if len(p.Session) < minCut && plain(p.Session) {
		return false
	}
	for e := uncut; e >= minCut; e = min(e/2, maxCut) {
		var s string
		if json.Unmarshal(e.text(nil, p.Session), &s) == nil && s == logged {
			return true
		}
	}
	return false
}

// erase puts tombstones on one shelf, and then removes its large content.
func (p *pruner) erase() error {
	if len(p.doomed) == 0 {
		return nil
	}
	defer func() { p.doomed = p.doomed[:0] }()
	err := p.log.update(p.log.ctx, func(tx Tx) (err error) {
		first := p.doomed[0].index
		if p.shelfData, err = p.log.view().shelf(first, &p.slots, p.shelfData); err != nil {
			return err
		}
		var erased int64
		var large []string
		for _, t := range p.doomed {
			slot := &p.slots[t.index%tiles.Width]
			if slot.Large {
				large = append(large, vault.LargeName(t.index))
			}
			if !slot.Pruned {
				slot.Pruned, slot.Data = true, t.proof
				erased++
			}
		}
		if erased > 0 {
			if err := tx.Commit(vault.ShelfName(first), p.slots.Shelf(tiles.Width)); err != nil {
				return err
			}
		}
		p.erased += erased
		for _, name := range large {
			if err := tx.RemoveAll(name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return p.log.fail(err)
	}
	return nil
}
