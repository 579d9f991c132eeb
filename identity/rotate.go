package identity

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/store"
)

// A KeyInfo is one of the keys that the authority has had.
type KeyInfo struct {
	Key     PublicKey `json:"key"`
	Created time.Time `json:"created"`
	// Retires is when tokens under the key stop being accepted. It is zero for the present key.
	Retires time.Time `json:"retires,omitzero"`
	Revoked bool      `json:"revoked,omitempty"`
}

func (k KeyInfo) retired(now time.Time) bool { return !k.Retires.IsZero() && !now.Before(k.Retires) }

type keyRecord struct {
	Version int       `json:"version"`
	Keys    []KeyInfo `json:"keys"` // by generation
}

func readKeys(r store.Reader) ([]KeyInfo, error) {
	value, err := r.Get(keysKey)
	if err != nil || value == nil {
		return nil, err
	}
	var record keyRecord
	if err := json.Unmarshal(value, &record); err != nil || record.Version != 1 {
		return nil, errors.New("the authority's keys are not stored in format 1")
	}
	return record.Keys, nil
}

func generationOf(keys []KeyInfo, key PublicKey) int {
	return slices.IndexFunc(keys, func(k KeyInfo) bool { return k.Key == key })
}

// Keys returns every key that the authority has had. The present one is last.
func (a *Authority) Keys(ctx context.Context) ([]KeyInfo, error) {
	err := a.sync(ctx)
	a.mu.RLock()
	defer a.mu.RUnlock()
	keys := slices.Clone(a.keys)
	for i := range keys {
		keys[i].Revoked = a.revoked[KeySubject(keys[i].Key)]
	}
	return keys, err
}

// Rotate gives the authority a new key: next, or a derived one if next is nil.
// The agents' default keys change with it. Grants go on, and move to the new
// keys by themselves. Tokens and results under the old keys are accepted for
// the overlap, which loses no token if it is at least the grants' lifetime.
func (a *Authority) Rotate(ctx context.Context, next crypto.Signer, overlap time.Duration) (PublicKey, error) {
	if overlap < 0 {
		return PublicKey{}, errors.New("identity: the overlap is negative")
	}
	return a.addKey(ctx, next, overlap, true)
}

// adopt makes sure that the store has a key, and knows signer if there is one.
func (a *Authority) adopt(ctx context.Context, signer crypto.Signer) error {
	keys, err := a.Keys(ctx)
	if err != nil || signer == nil && len(keys) > 0 {
		return err
	}
	_, err = a.addKey(ctx, signer, a.lifetime, false)
	return err
}

// addKey appends a generation. Unless forced, it does so only for a new signer or the first key.
func (a *Authority) addKey(ctx context.Context, signer crypto.Signer, overlap time.Duration, force bool) (key PublicKey, err error) {
	if signer != nil {
		if key, err = publicKeyOf(signer); err != nil {
			return key, err
		}
		a.mu.Lock()
		a.signers[key] = signer
		a.mu.Unlock()
	}
	var rotated bool
	err = a.store.Update(ctx, func(tx store.Tx) error {
		keys, err := readKeys(tx)
		if rotated = false; err != nil {
			return err
		}
		if signer == nil {
			key = a.derive(forAuthorityKey, len(keys), "").public
		}
		switch known := generationOf(keys, key) >= 0; {
		case known && force:
			return fmt.Errorf("%s has been the authority's key already: make a new one", key)
		case known, !force && signer == nil && len(keys) > 0:
			return nil
		}
		now := a.store.Now().UTC()
		for i := range keys {
			if !keys[i].retired(now.Add(overlap)) {
				keys[i].Retires = now.Add(overlap)
			}
		}
		rotated = len(keys) > 0
		value, err := json.Marshal(keyRecord{1, append(keys, KeyInfo{Key: key, Created: now})})
		return errors.Join(err, tx.Put(keysKey, value, 0))
	})
	if err != nil {
		return key, fmt.Errorf("identity: %w", err)
	}
	if rotated {
		err = a.log("rotation", KeySubject(key))
	}
	return key, errors.Join(err, a.sync(ctx))
}

// trust refuses a key that is not the authority's now.
func (a *Authority) trust(key PublicKey) error {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.trustLocked(key)
}

func (a *Authority) trustLocked(key PublicKey) error {
	generation := generationOf(a.keys, key)
	switch {
	case generation < 0:
		return errOtherAuthority(key)
	case a.revokedKeys > 0 && a.revoked[KeySubject(key)]:
		return refuse(errRevoked, "the authority's key %s", key)
	case !a.keys[generation].Retires.IsZero() && a.keys[generation].retired(a.store.Now()):
		return refuse(errExpired, "the authority's key %s retired at %s", key, stamp(a.keys[generation].Retires))
	}
	return nil
}

// signingKey returns the newest trusted key that this process holds.
func (a *Authority) signingKey() (crypto.Signer, PublicKey, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for generation, info := range slices.Backward(a.keys) {
		if a.trustLocked(info.Key) != nil {
			continue
		}
		if a.signers[info.Key] == nil {
			if key := a.derive(forAuthorityKey, generation, ""); key.public == info.Key {
				a.signers[info.Key] = key
			}
		}
		if signer := a.signers[info.Key]; signer != nil {
			return signer, info.Key, nil
		}
	}
	return nil, PublicKey{}, errors.New("identity: this process does not hold the authority's present key: give it the signer, or rotate")
}

// generation returns the present generation of default keys.
func (a *Authority) generation() int {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return len(a.keys) - 1
}

// AgentKey returns an agent's present default key.
func (a *Authority) AgentKey(ctx context.Context, agent string) (PublicKey, error) {
	if err := a.sync(ctx); err != nil {
		return PublicKey{}, err
	}
	return a.derive(forAgentKey, a.generation(), agent).public, nil
}
