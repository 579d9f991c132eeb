package identity

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/store"
)

// A lineage is the links of a grant, with all else that it can be revoked by.
type lineage struct {
	links []Link
	// since is, for each link, the first generation of default keys that it
	// has been held with, or ownKey.
	since   []int
	issuers []PublicKey // the authority's keys, from the tokens it came by
}

const ownKey = -1

// lineageOf returns what a chain shows of its lineage. [Authority.trace] adds the rest.
func lineageOf(c *Chain) lineage {
	links := c.Links()
	return lineage{links, slices.Repeat([]int{ownKey}, len(links)), []PublicKey{c.authority}}
}

// unrevoked refuses a lineage of which any part is revoked.
func (a *Authority) unrevoked(l *lineage) error {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if len(a.revoked) == 0 {
		return nil
	}
	for _, s := range a.subjects(l) {
		if a.revoked[s] {
			return refuse(errRevoked, "%s", s)
		}
	}
	return nil
}

func (a *Authority) subjects(l *lineage) (all []Subject) {
	for i := range l.links {
		all = append(all, GrantSubject(l.links[i].ID), AgentSubject(l.links[i].Agent))
	}
	if a.revokedKeys == 0 {
		return all // deriving keys is slow
	}
	for _, key := range l.issuers {
		all = append(all, KeySubject(key))
	}
	for i := range l.links {
		all = append(all, KeySubject(l.links[i].Key))
		for generation := l.since[i]; generation != ownKey && generation < len(a.keys); generation++ {
			all = append(all, KeySubject(a.derive(forAgentKey, generation, l.links[i].Agent).public))
		}
	}
	return all
}

func (a *Authority) revokesKeys() bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.revokedKeys > 0
}

// A past is the keys that a grant had before a rotation, which its renewed chain
// no longer shows. Whatever stops the grant must stop its tokens too.
type past struct {
	Version int         `json:"version"`
	Since   []int       `json:"since"`
	Issuers []PublicKey `json:"issuers"`
}

func pastKey(renewed *Chain) string { return pastPrefix + hex.EncodeToString(renewed.hash[:]) }

// keepPast stores the past of a chain that was renewed in this generation, if it has one.
func (a *Authority) keepPast(ctx context.Context, renewed *Chain, l *lineage, generation int) error {
	if !slices.ContainsFunc(l.since, func(since int) bool { return since != ownKey && since < generation }) &&
		!slices.ContainsFunc(l.issuers, func(key PublicKey) bool { return key != renewed.authority }) {
		return nil
	}
	value, err := json.Marshal(past{1, l.since, l.issuers})
	if err == nil {
		keep := a.keepFor(renewed.Expires()) + ResultLifetime
		err = a.store.Update(ctx, func(tx store.Tx) error { return tx.Put(pastKey(renewed), value, keep) })
	}
	if err != nil {
		return fmt.Errorf("identity: %w", err)
	}
	return nil
}

// trace completes the lineage of c: which keys are default ones, and its past.
func (a *Authority) trace(ctx context.Context, c *Chain, l *lineage) error {
	for i := range l.links {
		_, l.since[i] = a.defaultKey(&l.links[i])
	}
	for c.before != nil && c.last.kind != kindGrant {
		c = c.before
	}
	var value []byte
	err := a.store.View(ctx, func(r store.Reader) (err error) {
		value, err = r.Get(pastKey(c))
		return err
	})
	if err != nil {
		return fmt.Errorf("identity: %w", err)
	}
	if value == nil {
		return nil
	}
	var p past
	if err := json.Unmarshal(value, &p); err != nil || p.Version != 1 {
		return errors.New("identity: a grant's earlier keys are not stored in format 1")
	}
	copy(l.since, p.Since)
	l.issuers = append(slices.DeleteFunc(p.Issuers, func(key PublicKey) bool { return key == c.authority }), c.authority)
	return nil
}
