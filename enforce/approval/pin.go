package approval

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

const pinKeys = "held/1/pin/"

// A pinning is the log's account of a tool's definition.
type pinning struct {
	Tool string `json:"tool"`
	Step string `json:"step"` // "seen", "changed" or "accepted"
	Hash string `json:"hash"`
	Held string `json:"held,omitempty"`
}

// Pin compares a tool's definition, in change.Args, with the one that is kept
// for change.Tool. It returns nil for the first, the same, or an approved one,
// which it keeps, and otherwise the request that stands for the change.
func (k *Keeper) Pin(ctx context.Context, change *Held, roster *Roster) (h *Held, err error) {
	key, now := fmt.Sprintf("%s%x", pinKeys, sha256.Sum256([]byte(change.Tool))), change.Args
	var kept []byte
	err = k.inbox.store.View(ctx, func(r store.Reader) (err error) {
		kept, err = r.Get(key)
		return err
	})
	if err != nil || bytes.Equal(kept, now) {
		return nil, err
	}
	entry := pinning{Tool: change.Tool, Hash: fmt.Sprintf("%x", sha256.Sum256(now))}
	err = k.inbox.store.Update(ctx, func(tx store.Tx) (err error) {
		h, entry.Step = nil, ""
		if kept, err = tx.Get(key); err != nil || bytes.Equal(kept, now) {
			return err
		}
		if kept == nil {
			entry.Step = "seen"
			return tx.Put(key, now, 0)
		}
		call := *change
		call.Needs = []policy.Approvers{{Rule: call.Rule, Count: 1}}
		call.Args = fmt.Appendf(nil, `{"was":%s,"now":%s}`, kept, now)
		call.Act = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %s", call.Policy.Name, call.Tool, call.Args)))
		var stale bool
		switch h, stale, err = k.standing(tx, &call, roster); {
		case err != nil:
			return err
		case h == nil || h.State == Used || h.State == Expired:
			h, entry.Step = &call, "changed"
			return k.park(tx, h)
		case h.State == Approved: // its votes are in the log already
			h.State, entry.Step = Used, "accepted"
			return errors.Join(save(tx, h, k.now()), tx.Put(key, now, 0))
		case stale:
			return save(tx, h, k.now())
		}
		return nil
	})
	if err != nil || entry.Step == "" {
		return h, err
	}
	if h != nil {
		entry.Held = h.ID
	}
	if entry.Step == "accepted" {
		h = nil
	}
	return h, k.inbox.log(&audit.Event{Kind: "definition", Body: entry, Behind: entry.Step == "seen"})
}
