package identity

import (
	"cmp"
	"context"
	"crypto"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/store"
)

// What the authority keeps in the store. None of it is a private key.
const (
	statePrefix   = "identity/state/" // what every process watches
	keysKey       = statePrefix + "keys"
	revokedPrefix = statePrefix + "revoked/"
	usedPrefix    = "identity/used/"
	pastPrefix    = "identity/past/"
	baggagePrefix = "identity/baggage/"
)

// Options configure an [Authority].
type Options struct {
	// Secret is what the default keys derive from. It is required, and the
	// same for all who share the store.
	Secret [32]byte
	// Signer stands in for the authority's derived key. If the store does not
	// know it yet, Open rotates to it.
	Signer crypto.Signer
	// Lifetime is how long a signed grant is good, by default an hour. A token
	// can be accepted for at least half of it.
	Lifetime time.Duration
	// Log, if set, is told of each "rotation" to a key and each "revocation"
	// once it is stored, and of each "renewal" and "reinstatement" before, which its error stops.
	Log func(change string, s Subject) error
}

// An Authority issues, accepts and revokes grants. All that share a store and a
// secret are one authority, on the store's clock. It is safe for use by many
// goroutines.
type Authority struct {
	store    store.Store
	mac      mac
	lifetime time.Duration
	log      func(string, Subject) error
	stop     func()
	seen     *seenChains

	// epoch counts changes to keys and revocations. What was checked in the
	// present epoch needs no checking again.
	epoch   atomic.Uint64
	loaded  atomic.Uint64 // the epoch that state is from
	changes sync.Mutex
	changed []string // keys, where "" is all
	closed  bool

	mu sync.RWMutex
	state
}

// state is what the store said, and the signers that this process holds.
type state struct {
	keys        []KeyInfo
	revoked     map[Subject]bool
	revokedKeys int
	signers     map[PublicKey]crypto.Signer
}

// Open returns the authority in a store, and makes it on first use.
func Open(ctx context.Context, s store.Store, o Options) (*Authority, error) {
	if o.Secret == [32]byte{} {
		return nil, errors.New("identity: Options.Secret is required")
	}
	if o.Lifetime != 0 && o.Lifetime < 4*time.Second {
		return nil, errors.New("identity: a grant's lifetime is at least 4 seconds")
	}
	a := &Authority{store: s, mac: newMAC(o.Secret), lifetime: cmp.Or(o.Lifetime, time.Hour), log: o.Log}
	if a.log == nil {
		a.log = func(string, Subject) error { return nil }
	}
	a.seen, a.signers = newSeenChains(), map[PublicKey]crypto.Signer{}
	a.stop = s.Watch(statePrefix, a.notice)
	a.notice("")
	if err := a.adopt(ctx, o.Signer); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close stops watching the store, which it leaves open. No grant is valid after it.
func (a *Authority) Close() {
	a.stop()
	a.changes.Lock()
	defer a.changes.Unlock()
	a.closed = true
	a.epoch.Add(1)
}

func (a *Authority) notice(key string) {
	a.changes.Lock()
	defer a.changes.Unlock()
	if a.changed = append(a.changed, key); len(a.changed) > 1024 {
		a.changed = []string{""}
	}
	a.epoch.Add(1)
}

// sync brings the state up to date with all that any process has committed.
func (a *Authority) sync(ctx context.Context) error {
	if err := a.store.CatchUp(ctx); err != nil {
		return fmt.Errorf("identity: %w", err)
	}
	_, err := a.refresh(ctx)
	return err
}

// refresh reads the changes that have been noticed, and returns their epoch.
func (a *Authority) refresh(ctx context.Context) (uint64, error) {
	if epoch := a.epoch.Load(); epoch == a.loaded.Load() {
		return epoch, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.changes.Lock()
	changed, closed, epoch := a.changed, a.closed, a.epoch.Load()
	a.changed = nil
	a.changes.Unlock()
	if closed {
		return 0, errors.New("identity: the authority is closed")
	}

	err := a.store.View(ctx, func(r store.Reader) error {
		for _, key := range changed {
			if err := a.load(r, key); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		a.notice("")
		return 0, fmt.Errorf("identity: %w", err)
	}
	a.loaded.Store(epoch)
	return epoch, nil
}

func (s *state) load(r store.Reader, key string) (err error) {
	if strings.HasPrefix(key, revokedPrefix) {
		value, err := r.Get(key)
		return errors.Join(err, s.setRevoked(key, value != nil))
	}
	if s.keys, err = readKeys(r); err != nil || key != "" {
		return err
	}
	s.revoked, s.revokedKeys = map[Subject]bool{}, 0
	return r.Scan(revokedPrefix, func(key string, _ []byte) error { return s.setRevoked(key, true) })
}

// derive returns a default key. Each rotation starts a generation of them.
func (a *Authority) derive(p purpose, generation int, name string) *PrivateKey {
	seed := a.mac(p, append(binary.BigEndian.AppendUint32(nil, uint32(generation)), name...))
	return keyFromSeed(seed[:])
}
