package audit

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

var (
	// ErrNoLog says that a storage holds no log.
	ErrNoLog = errors.New("there is no log here")
	// ErrCorrupt says that what is stored is not what was written or signed.
	ErrCorrupt = tiles.ErrCorrupt
)

// Options configure a [Log].
type Options struct {
	// Secret is 32 bytes or more. It encrypts content, keys hashes, and derives
	// the signing key.
	Secret []byte
	// Signer, if set, is an Ed25519 key that signs in place of the derived one.
	// To bring one to a log that exists, see [Log.Rotate].
	Signer crypto.Signer
	// Buffered lets [Log.Decide] return before its entry is durable. A crash
	// can then lose the decisions of the last second, whose calls have run.
	Buffered bool
}

// A Log appends entries. It is safe for concurrent use.
//
// Once a write has failed, nobody knows whether it landed, so every later
// append fails with [Log.Err]. Opening the storage again finds out and goes on.
// After [ErrUnavailable] the log does that by itself, and loses nothing: it
// refuses all but outcomes and freezes until it has written what failed.
type Log struct {
	storage  Storage
	ctx      context.Context // of background work, never cancelled
	secret   vault.Secret
	hashKey  [32]byte
	buffered bool

	queue
	publisher
	failure, outage atomic.Pointer[error]

	stop    chan struct{}
	workers sync.WaitGroup
	close   func() error
}

// Open opens the log in s, or makes it. It repairs a torn write, and publishes
// what a crash left in the journal.
func Open(ctx context.Context, s Storage, o Options) (*Log, error) {
	secret, err := newSecret(o.Secret)
	if err != nil {
		return nil, err
	}
	l := &Log{
		storage: s, ctx: context.WithoutCancel(ctx), secret: secret, buffered: o.Buffered,
		hashKey: [32]byte(secret.Derive("digest", "")), stop: make(chan struct{}),
	}
	rand.Read(l.id[:vault.WriterSize])
	l.sealer, l.opener = vault.New(secret), vault.New(secret)
	l.room.L = &l.mu
	l.pending = l.newBatch()
	l.full, l.behind = make(chan struct{}, 1), make(chan struct{}, 1)
	if o.Signer != nil {
		l.signers = append(l.signers, o.Signer)
	}
	if err := l.update(ctx, func(tx Tx) error { return l.start(ctx, tx, o.Signer) }); err != nil {
		return nil, fmt.Errorf("audit: %w", errors.Join(err, s.Close()))
	}
	l.close = sync.OnceValue(l.shutDown)
	l.workers.Go(func() { l.every(writeEvery, l.full, l.writeBehind) })
	l.workers.Go(func() { l.every(publishEvery, l.behind, l.publishBehind) })
	return l, nil
}

func newSecret(key []byte) (vault.Secret, error) {
	if len(key) < 32 {
		return nil, fmt.Errorf("audit: the secret has %d bytes, and needs 32 or more", len(key))
	}
	return vault.NewSecret(key), nil
}

func (l *Log) every(period time.Duration, early <-chan struct{}, work func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-l.stop:
			return
		case <-ticker.C:
		case <-early:
		}
		work()
	}
}

// Digest returns the keyed hash of data: the first half of the SHA-256 of a
// key and data. All who have the log's secret get the same.
func (l *Log) Digest(data []byte) Digest {
	h := sha256.New()
	h.Write(l.hashKey[:])
	h.Write(data)
	var sum [sha256.Size]byte
	return Digest(h.Sum(sum[:0]))
}

// Err returns the failure that has stopped the log, for good or for now, or nil.
func (l *Log) Err() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	if err := l.outage.Load(); err != nil {
		return *err
	}
	return nil
}

// fail stops the log, unless err may pass, and returns the first failure.
func (l *Log) fail(err error) error {
	if errors.Is(err, ErrUnavailable) {
		return fmt.Errorf("audit: %w", err)
	}
	err = fmt.Errorf("audit: the log has stopped: %w", err)
	l.failure.CompareAndSwap(nil, &err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.room.Broadcast()
	return l.Err()
}

// Sync returns once every entry appended before it is durable.
func (l *Log) Sync(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.drain(); err != nil {
		return err
	}
	if _, err := l.storage.Append(l.ctx, nil, 0, true); err != nil {
		return l.fail(err)
	}
	return l.Err()
}

// Flush returns once every entry appended before it is durable and covered by a
// checkpoint.
func (l *Log) Flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.resend()
	if err := l.drain(); err != nil {
		return err
	}
	return l.publishAll()
}

var errClosed = errors.New("audit: the log is closed")

// Close flushes the log and closes its storage. Later appends fail.
func (l *Log) Close() error { return l.close() }

func (l *Log) shutDown() error {
	l.mu.Lock()
	l.closed = true
	l.room.Broadcast()
	l.mu.Unlock()
	close(l.stop)
	l.workers.Wait()
	return errors.Join(l.Flush(l.ctx), l.storage.Close())
}
