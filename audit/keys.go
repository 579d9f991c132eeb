package audit

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit/internal/signing"
)

// Key returns the log's verifier key, in the signed-note form: the newest that
// has signed its checkpoint.
func Key(ctx context.Context, s Storage) (string, error) {
	v := view{ctx: ctx, storage: s}
	signed, _, err := v.checkpoint()
	if err != nil {
		return "", err
	}
	ring, err := v.ring()
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("this copy of the log is without its keys: %w", err)
	}
	if err != nil {
		return "", err
	}
	var keys signing.Trusted
	for _, k := range ring.Keys {
		keys = append(keys, k.Verifier)
	}
	_, key, err := keys.Open(signed)
	if err != nil {
		return "", badCheckpoint(err)
	}
	return key, nil
}

// rotation is the body of a "log-key" entry.
type rotation struct {
	Key         string    `json:"key"`
	Until       time.Time `json:"overlap_until"`
	Endorsement string    `json:"endorsement"`
}

// Rotate gives the log a new signing key, and returns its verifier key. The key
// is next, or if that is nil a fresh one that derives from the secret. For the
// time of the overlap, checkpoints are signed by the old key too.
//
// The rotation is logged and endorsed by the old key, so [Verify] follows it.
// Other processes take up a derived key by themselves. A signer of your own they
// cannot have: open them with it before the overlap ends, or they stop.
func (l *Log) Rotate(ctx context.Context, next crypto.Signer, overlap time.Duration) (string, error) {
	if err := l.Flush(ctx); err != nil {
		return "", err
	}
	if overlap < 0 {
		return "", fmt.Errorf("audit: the overlap %v is negative", overlap)
	}
	until := time.Now().Add(overlap).UTC()
	key, endorsement, err := l.endorse(next)
	if err != nil {
		return "", fmt.Errorf("audit: %w", err)
	}
	if _, err := l.event(&Event{Kind: kindRotation, Body: rotation{key.Verifier, until, string(endorsement)}}, nil); err != nil {
		return "", err
	}
	if err := l.update(l.ctx, func(tx Tx) error { return l.adopt(tx, key, next, until) }); err != nil {
		return "", l.fail(err)
	}
	return key.Verifier, nil
}

// endorse has the present keys sign for the next one. It writes nothing.
func (l *Log) endorse(next crypto.Signer) (key signing.Key, endorsement []byte, err error) {
	l.updating.Lock()
	defer l.updating.Unlock()
	ring, err := l.view().ring()
	if err != nil {
		return key, nil, err
	}
	if key, err = ring.NewKey(l.secret, next); err != nil {
		return key, nil, err
	}
	if ring.Has(key) {
		return key, nil, errors.New("the log has had this key already")
	}
	head, err := l.head(ring)
	if err != nil {
		return key, nil, err
	}
	signers, err := ring.Signers(l.secret, l.signers, time.Now())
	if err == nil {
		endorsement, err = signers.Endorse(key.Verifier, head)
	}
	return key, endorsement, err
}

// adopt starts to use a key whose rotation is in the journal.
func (l *Log) adopt(tx Tx, key signing.Key, signer crypto.Signer, until time.Time) error {
	ring, head, err := l.publish(tx)
	if err != nil {
		return err
	}
	if signer != nil {
		l.signers = append(l.signers, signer)
	}
	// Both keys sign before the ring changes, even with no overlap, so that the
	// checkpoint suits whichever ring a crash leaves.
	both := *ring
	both.Keys = append(slices.Clone(ring.Keys), key)
	if err := l.sign(tx, &both, head); err != nil {
		return err
	}
	ring.Add(key, until)
	return l.saveRing(tx, ring)
}
