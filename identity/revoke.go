package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/store"
)

// A Subject is what can be revoked: a grant, an agent or a key.
type Subject struct{ kind, name string }

// GrantSubject is the grant or handoff whose link has this ID.
func GrantSubject(id string) Subject { return Subject{"grant", id} }

// AgentSubject is every grant of an agent, now and later.
func AgentSubject(agent string) Subject { return Subject{"agent", agent} }

// KeySubject is every grant that is held or was signed with a key.
func KeySubject(key PublicKey) Subject { return Subject{"key", key.String()} }

func (s Subject) String() string { return fmt.Sprintf("%s %q", s.kind, s.name) }

// MarshalJSON returns an object with one member: "grant", "agent" or "key".
func (s Subject) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{s.kind: s.name})
}

func (s Subject) key() string { return revokedPrefix + s.kind + "/" + url.PathEscape(s.name) }

func (s *state) setRevoked(key string, revoked bool) error {
	kind, escaped, _ := strings.Cut(strings.TrimPrefix(key, revokedPrefix), "/")
	name, err := url.PathUnescape(escaped)
	subject, change := Subject{kind, name}, -1
	if err != nil || s.revoked[subject] == revoked {
		return err
	}
	if delete(s.revoked, subject); revoked {
		s.revoked[subject], change = true, 1
	}
	if kind == "key" {
		s.revokedKeys += change
	}
	return nil
}

// Revoke stops the subject's grants, and all that came from them, in every
// process that shares the store. To revoke the authority's key, rotate first.
func (a *Authority) Revoke(ctx context.Context, s Subject) error {
	if s.name == "" {
		return errNoSubject
	}
	err := a.change(ctx, func(tx store.Tx) error {
		keys, err := readKeys(tx)
		if len(keys) > 0 && s == KeySubject(keys[len(keys)-1].Key) {
			return errors.New("this is the authority's present key: rotate first")
		}
		return errors.Join(err, tx.Put(s.key(), []byte{1}, 0))
	})
	if err != nil {
		return err
	}
	return a.log("revocation", s)
}

// Reinstate undoes [Authority.Revoke].
func (a *Authority) Reinstate(ctx context.Context, s Subject) error {
	revoked, err := a.Revoked(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(revoked, s) {
		return fmt.Errorf("identity: %s is not revoked", s)
	}
	if err := a.log("reinstatement", s); err != nil {
		return err
	}
	return a.change(ctx, func(tx store.Tx) error { return tx.Delete(s.key()) })
}

var errNoSubject = errors.New("identity: name a grant, an agent or a key")

func (a *Authority) change(ctx context.Context, fn func(store.Tx) error) error {
	if err := a.store.Update(ctx, fn); err != nil {
		return fmt.Errorf("identity: %w", err)
	}
	return a.sync(ctx)
}

// Revoked returns all that is revoked, in order.
func (a *Authority) Revoked(ctx context.Context) ([]Subject, error) {
	err := a.sync(ctx)
	a.mu.RLock()
	defer a.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(a.revoked), func(s, t Subject) int { return strings.Compare(s.key(), t.key()) }), err
}
