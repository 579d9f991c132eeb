package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
)

// logFloor measures what a call must cost in any log of this format, on the very
// bytes that a gate has written. Each part runs on one core.
func (b *bench) logFloor() {
	w := newWorkload(100)
	config := enforce.Config{Policy: compile(w.source("")), Buffered: true}
	calls, n := w.keepAllowed(), b.size(50000)
	gate, dir := b.openGate(config)
	each("", b.sessionPerRole(calls, "")(gate)).run(n)
	check(gate.Close())
	storage, secret, err := enforce.Config{Dir: dir}.Audit()
	check(err)

	times := b.raceOver(n, w.opa(b.ctx).over(len(calls)), b.cryptographyAlone(storage, secret), b.filesAlone(dir))
	b.beside("Floor of a logged call: SHA-256 and AES alone", times[1], times[0])
	b.beside("Floor of a logged call: writing its tiles, with no sync", times[2], times[0])
}

// cryptographyAlone hashes each entry into a tree, hashes each result, and hashes
// and encrypts what is kept.
func (b *bench) cryptographyAlone(storage audit.Storage, secret []byte) contender {
	const saltSize = 16
	var entries, hashed, kept [][]byte
	for e, err := range audit.Read(b.ctx, storage, audit.Query{Secret: secret, Unmasked: true}) {
		check(err)
		if entries = append(entries, e.Raw); e.Outcome != nil {
			hashed = append(hashed, make([]byte, len(secret)+len(result)))
		} else if e.Content != nil {
			kept = append(kept, make([]byte, saltSize+len(e.Content.Args)))
		}
	}
	gcm := must(cipher.NewGCM(must(aes.NewCipher(secret))))
	nonce, sealed := make([]byte, gcm.NonceSize()), []byte(nil)
	return contender{"", func(int) time.Duration {
		began := time.Now()
		var root tlog.Hash
		for _, entry := range entries {
			root = tlog.NodeHash(root, tlog.RecordHash(entry)) // a tree has one node for each leaf
		}
		for _, data := range hashed {
			sha256.Sum256(data)
		}
		for _, data := range kept {
			sha256.Sum256(data)
			sealed = gcm.Seal(sealed[:0], nonce, data, nil)
		}
		return time.Since(began)
	}}
}

// filesAlone writes the tiles and the kept content from memory, with no journal.
func (b *bench) filesAlone(dir string) contender {
	var folders []string
	files := map[string][]byte{}
	for _, top := range []string{"log", "kept"} {
		check(fs.WalkDir(os.DirFS(dir), top, func(name string, d fs.DirEntry, err error) error {
			if check(err); d.IsDir() {
				folders = append(folders, name)
			} else {
				files[name] = must(os.ReadFile(filepath.Join(dir, name)))
			}
			return nil
		}))
	}
	return contender{"", func(int) time.Duration {
		to, began := b.folder(), time.Now()
		for _, name := range folders {
			check(os.Mkdir(filepath.Join(to, name), 0o700))
		}
		for name, data := range files {
			check(os.WriteFile(filepath.Join(to, name), data, 0o600))
		}
		return time.Since(began)
	}}
}
