package approval

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/stilegate/stilegate/store"
)

// A state cannot tell a renamed policy from a second one. So a policy with
// people retires the rosters of all others, and a gate that still enforces one
// of those keeps it in force under a lease.
const (
	rosterKeys = "held/1/roster/"
	leaseKeys  = "held/1/lease/"

	leaseFor = 30 * time.Second
)

// A listing is a roster as it is stored.
type listing struct {
	Roster
	// Retired people decide their policy's held calls, and nothing else.
	Retired bool `json:"retired,omitempty"`
}

func keyOf(prefix, name string) string {
	return fmt.Sprintf("%s%x", prefix, sha256.Sum256([]byte(name)))
}

// listings returns the rosters under a prefix, by their policy's name.
func listings(r store.Reader, prefix string) (map[string]listing, error) {
	all := map[string]listing{}
	return all, r.Scan(prefix, func(_ string, value []byte) error {
		var l listing
		err := json.Unmarshal(value, &l)
		all[l.Policy] = l
		return err
	})
}

func (l listing) put(tx store.Tx, prefix string, ttl time.Duration) error {
	value, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return tx.Put(keyOf(prefix, l.Policy), value, ttl)
}

// loadRoster returns who decides a policy's held calls.
func loadRoster(r store.Reader, policy string) (*Roster, error) {
	value, err := r.Get(keyOf(rosterKeys, policy))
	if value == nil && err == nil {
		value, err = r.Get(keyOf(leaseKeys, policy))
	}
	roster := &Roster{Policy: policy}
	if value != nil {
		err = json.Unmarshal(value, roster)
	}
	return roster, err
}

// outdates reports whether a later promotion than r's has been published.
func outdates(stored map[string]listing, r *Roster) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(stored)), func(l listing) bool { return l.Promotion > r.Promotion })
}

// Publish tells the inbox who may decide under a policy that goes live, in
// place of the policy named replaces, if any. An active version replaces all
// others, and nothing older replaces it. A release checks the votes again, by
// the roster that it is given.
func (k *Keeper) Publish(ctx context.Context, roster *Roster, replaces string) error {
	return k.inbox.store.Update(ctx, func(tx store.Tx) error {
		stored, err := listings(tx, rosterKeys)
		if err != nil || outdates(stored, roster) {
			return err
		}
		leased, err := listings(tx, leaseKeys)
		ends := func(name string) bool { return name == replaces || roster.Promotion > 0 }
		for name := range leased {
			if name == roster.Policy || ends(name) {
				err = errors.Join(err, tx.Delete(keyOf(leaseKeys, name)))
			}
		}
		for name, l := range stored {
			if name != roster.Policy && !l.Retired && (ends(name) || len(roster.People) > 0) {
				l.Retired = true
				err = errors.Join(err, l.put(tx, rosterKeys, 0))
			}
		}
		// A roster that leaves everything to the owner is the same as none, so most gates never write.
		switch own, listed := stored[roster.Policy]; {
		case roster.ownerDecides() && listed:
			return errors.Join(err, tx.Delete(keyOf(rosterKeys, roster.Policy)))
		case roster.ownerDecides() || reflect.DeepEqual(own, listing{Roster: *roster}):
			return err
		}
		return errors.Join(err, listing{Roster: *roster}.put(tx, rosterKeys, 0))
	})
}

// Uphold calls renew whenever it is time to call [Keeper.Renew], until ctx ends.
func (k *Keeper) Uphold(ctx context.Context, renew func() (leased bool, err error)) {
	changed, unwatch := k.inbox.watch(rosterKeys)
	defer unwatch()
	for {
		var again <-chan time.Time
		if leased, err := renew(); leased || err != nil {
			again = time.After(leaseFor / 6)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-again:
		}
	}
}

// Renew keeps the roster of a running gate in force for half a minute more, if
// another gate's policy has retired or removed it.
func (k *Keeper) Renew(ctx context.Context, roster *Roster) (leased bool, err error) {
	if roster.ownerDecides() {
		return false, nil
	}
	look := func(r store.Reader) error {
		stored, err := listings(r, rosterKeys)
		own, listed := stored[roster.Policy]
		leased = err == nil && (!listed || own.Retired) && !outdates(stored, roster)
		return err
	}
	if err := k.inbox.store.View(ctx, look); !leased {
		return false, err
	}
	err = k.inbox.store.Update(ctx, func(tx store.Tx) error {
		if err := look(tx); !leased {
			return err
		}
		return listing{Roster: *roster}.put(tx, leaseKeys, leaseFor)
	})
	return leased, err
}

// Rosters returns the rosters in force: that of the last policy with people to
// go live on this state, and those of others that gates still enforce. One that
// leaves everything to the state's owner is not among them.
func (in *Inbox) Rosters(ctx context.Context) (all []*Roster, err error) {
	err = in.store.View(ctx, func(r store.Reader) error {
		stored, err := listings(r, rosterKeys)
		leased, leaseErr := listings(r, leaseKeys)
		maps.DeleteFunc(stored, func(_ string, l listing) bool { return l.Retired })
		maps.Copy(leased, stored)
		all = nil
		for _, name := range slices.Sorted(maps.Keys(leased)) {
			all = append(all, new(leased[name].Roster))
		}
		return errors.Join(err, leaseErr)
	})
	return all, err
}

// Keys returns the public keys of all who may have something to decide, for
// choosing among the keys at hand. It says nothing of what each may decide.
func (in *Inbox) Keys(ctx context.Context) (keys []string, err error) {
	err = in.store.View(ctx, func(r store.Reader) error {
		stored, err := listings(r, rosterKeys)
		leased, leaseErr := listings(r, leaseKeys)
		keys = nil
		for _, l := range slices.AppendSeq(slices.Collect(maps.Values(stored)), maps.Values(leased)) {
			for _, p := range l.People {
				keys = append(keys, p.Key)
			}
		}
		return errors.Join(err, leaseErr)
	})
	return keys, err
}
