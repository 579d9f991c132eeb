package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit/internal/relay"
	"github.com/stilegate/stilegate/audit/internal/signing"
	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// VerifyOptions say what [Verify] may rely on. Each is optional.
type VerifyOptions struct {
	// Key is a verifier key that the log has or once had. Without it the key is
	// read from the storage, where whoever can rewrite the log can replace it.
	Key string
	// Saved is an earlier checkpoint, kept where the log's writers cannot reach.
	// Only against one can a log that was cut off, or rewritten with the signing
	// key, be told from a true one.
	Saved []byte
	// Secret lets kept content, the journal and the stored key be checked too.
	Secret []byte
	// Progress is called now and then, with counts of entries.
	Progress func(done, total int64)
}

// A Report describes a log that verifies.
type Report struct {
	Origin     string `json:"origin"`
	Size       int64  `json:"size"`       // entries under the checkpoint
	Root       string `json:"root"`       // in base64
	Key        string `json:"key"`        // the newest trusted key that signed the checkpoint
	Checkpoint string `json:"checkpoint"` // as signed: save it for next time
	Rotations  int    `json:"rotations"`  // of the key, followed from the trusted one
	Pending    int64  `json:"pending"`    // later entries, which the next checkpoint will cover
	Kept       int64  `json:"kept"`       // contents that match their entries; needs the secret
	Pruned     int64  `json:"pruned"`     // contents erased by [Log.Prune]; needs the secret
}

// Verify hashes every entry, and checks every tile and the checkpoint against
// them, and that no writer has dropped or repeated any. A log that fails gives an error that is [ErrCorrupt], and that names the
// first bad entry or file. It holds one bundle of entries at a time.
func Verify(ctx context.Context, s Storage, o VerifyOptions) (*Report, error) {
	view, err := newView(ctx, s, o.Secret)
	if err != nil {
		return nil, err
	}
	v := &verifier{walker: walker{view: view, progress: o.Progress}}
	v.census.counts = map[[vault.WriterSize]byte]*uint64{}
	signed, head, err := v.checkpoint()
	if err != nil {
		return nil, err
	}
	if v.trusted, err = v.trust(o.Key); err != nil {
		return nil, err
	}
	if o.Saved != nil {
		saved, err := parseSaved(o.Saved)
		if err != nil {
			return nil, err
		}
		v.earlier = append(v.earlier, earlier{saved, "the saved checkpoint"})
	}
	if err := v.tree(head.Tree); err != nil {
		return nil, err
	}
	if _, v.Key, err = v.trusted.Open(signed); err != nil {
		return nil, badCheckpoint(err)
	}
	for _, e := range v.earlier {
		if err := v.extends(head, e); err != nil {
			return nil, err
		}
	}
	v.progress = nil
	if err := v.rest(v.check); err != nil {
		return nil, err
	}
	v.Origin, v.Size, v.Root, v.Checkpoint, v.Pending = head.Origin, head.N, head.Hash.String(), string(signed), v.index-head.N
	report := v.Report
	return &report, nil
}

type verifier struct {
	walker
	Report
	trusted signing.Trusted
	earlier []earlier
	census  census
	leaves  []byte // the stored hashes of the bundle being visited
	tile    []byte
}

// An earlier is a tree that the log must start with.
type earlier struct {
	signing.Head
	name string
}

func parseSaved(saved []byte) (signing.Head, error) {
	head, err := signing.ParseHead([]byte(signing.Tidy(string(saved)) + "\n"))
	if err != nil {
		err = fmt.Errorf("the saved checkpoint cannot be read: %w", err)
	}
	return head, err
}

func (v *verifier) trust(key string) (signing.Trusted, error) {
	if key != "" {
		return signing.Trust(key)
	}
	ring, err := v.ring()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("give the log's verifier key: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return signing.Trusted{ring.Keys[0].Verifier}, nil
}

// tree checks that the entries and tiles make up the tree.
func (v *verifier) tree(tree tlog.Tree) error {
	// One core hashes entries into leaves, and another leaves into the root.
	var edge tiles.Edge
	above := relay.New(func(_ tiles.Tile, leaves []byte) (err error) {
		for ; len(leaves) > 0 && err == nil; leaves = leaves[tlog.HashSize:] {
			err = edge.AddHash(tlog.Hash(leaves), v.sameTile)
		}
		return err
	})
	err := v.published(tree.N, func(entry []byte) (err error) {
		place := int(v.index % tiles.Width)
		if place == 0 {
			t := tiles.At(0, v.index/tiles.Width, tree.N)
			if v.leaves, err = v.tiles().Read(t, v.leaves); err != nil {
				return err
			}
			// A bad entry says more than the bad tile above it, so it is reported first.
			_ = above.Send(t, v.leaves)
		}
		if tlog.RecordHash(entry) != tlog.Hash(v.leaves[place*tlog.HashSize:]) {
			return tiles.Corrupt("entry %d does not match its hash: it was changed, removed or moved", v.index)
		}
		if bytes.HasPrefix(entry, []byte(`{"kind":"`+kindRotation+`"`)) {
			v.follow(entry)
		}
		return v.check(entry)
	})
	if err := cmp.Or(err, above.Wait()); err != nil {
		return err
	}
	if err := edge.Partial(v.samePartial); err != nil {
		return err
	}
	root, err := edge.Root()
	if err == nil && root != tree.Hash {
		err = tiles.Corrupt("its entries are not those that the checkpoint signs")
	}
	return err
}

// sameTile compares a tile above the leaves, which are compared one by one.
func (v *verifier) sameTile(t tiles.Tile, want []byte) (err error) {
	if t.Level < 1 {
		return nil
	}
	if v.tile, err = v.tiles().Read(t, v.tile); err == nil && !bytes.Equal(v.tile, want) {
		err = badTile(t)
	}
	return err
}

// samePartial also compares the narrower tiles that served earlier checkpoints.
func (v *verifier) samePartial(t tiles.Tile, want []byte) error {
	if t.Level == tiles.Entries {
		want = v.bundle
	}
	if err := v.sameTile(t, want); err != nil {
		return err
	}
	for t.W--; t.W > 0; t.W-- {
		switch got, err := v.read(t.Path(), v.tile[:0]); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !bytes.Equal(got, want[:t.Length(want)]):
			return badTile(t)
		}
	}
	return nil
}

func badTile(t tiles.Tile) error { return tiles.Corrupt("%s does not match the entries", t.Path()) }

// follow trusts the key of a rotation that a trusted key endorsed. Others, such
// as those from before the trusted key's time, prove nothing and do no harm.
func (v *verifier) follow(entry []byte) {
	var e struct{ Body rotation }
	if json.Unmarshal(entry, &e) != nil {
		return
	}
	if next, head, ok := v.trusted.Endorsed([]byte(e.Body.Endorsement)); ok {
		v.Rotations++
		v.trusted = append(v.trusted, next)
		v.earlier = append(v.earlier, earlier{head, fmt.Sprint("the key rotation in entry ", v.index)})
	}
}

func (v view) extends(head signing.Head, e earlier) error {
	if e.Origin != head.Origin {
		return tiles.Corrupt("it is the log %q, and %s is of %q", head.Origin, e.name, e.Origin)
	}
	if e.N > head.N {
		return tiles.Corrupt("it was cut off: it has %d entries, and %s has %d", head.N, e.name, e.N)
	}
	root, err := tlog.TreeHash(e.N, v.tiles().Hashes(head.N))
	if err == nil && root != e.Hash {
		err = tiles.Corrupt("it was rewritten: its first %d entries are not those of %s", e.N, e.name)
	}
	return err
}

func (v *verifier) check(entry []byte) error {
	if err := v.census.add(v.index, entry); err != nil {
		return err
	}
	return v.checkContent(entry)
}

func (v *verifier) checkContent(entry []byte) error {
	if v.vault == nil || vault.Binding(entry) == nil {
		return nil
	}
	_, err := v.content(entry)
	if err == nil {
		v.Kept++
		return nil
	}
	if errors.Is(err, errPruned) {
		v.Pruned++
		return nil
	}
	if _, lost := errors.AsType[lostError](err); lost {
		return tiles.Corrupt("the content of entry %d is lost, not pruned: %w", v.index, err)
	}
	return err
}
