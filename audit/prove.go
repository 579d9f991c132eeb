package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit/internal/signing"
	"github.com/stilegate/stilegate/audit/internal/tiles"
)

// An inclusion proof is a C2SP tlog-proof. A consistency proof is laid out
// likewise: the line "old SIZE", hashes, an empty line and the checkpoint.
const (
	inclusionStart   = "c2sp.org/tlog-proof@v1\nindex "
	consistencyStart = "old "
)

// Prove returns the entry at index, byte for byte, and the proof that it is under
// the latest checkpoint, as a C2SP tlog-proof.
func Prove(ctx context.Context, s Storage, index int64) (entry, proof []byte, err error) {
	v := view{ctx: ctx, storage: s}
	signed, head, err := v.checkpoint()
	if err != nil {
		return nil, nil, err
	}
	if index < 0 || index >= head.N {
		return nil, nil, fmt.Errorf("the checkpoint covers %d entries, and none has index %d", head.N, index)
	}
	rest, err := v.tiles().Read(tiles.At(tiles.Entries, index/tiles.Width, head.N), nil)
	if err != nil {
		return nil, nil, err
	}
	for range index%tiles.Width + 1 {
		entry, rest = tiles.Next(rest)
	}
	hashes, err := tlog.ProveRecord(head.N, index, v.tiles().Hashes(head.N))
	if err != nil {
		return nil, nil, err
	}
	if tlog.CheckRecord(hashes, head.N, head.Hash, index, tlog.RecordHash(entry)) != nil {
		return nil, nil, tiles.Corrupt("entry %d is not under the checkpoint", index)
	}
	return entry, formatProof(inclusionStart, index, hashes, signed), nil
}

// CheckProof checks, offline, that the log with the verifier key holds entry, and
// returns its index. That key must have signed the proof's checkpoint.
func CheckProof(key string, entry, proof []byte) (index int64, err error) {
	index, hashes, head, err := openProof(key, inclusionStart, proof)
	if err != nil {
		return 0, err
	}
	if tlog.CheckRecord(hashes, head.N, head.Hash, index, tlog.RecordHash(entry)) != nil {
		return 0, tiles.Corrupt("the proof does not put this entry at index %d", index)
	}
	return index, nil
}

// ProveConsistency returns the proof that the latest checkpoint extends a saved
// one. The proof ends with the latest checkpoint.
func ProveConsistency(ctx context.Context, s Storage, saved []byte) ([]byte, error) {
	old, err := parseSaved(saved)
	if err != nil {
		return nil, err
	}
	v := view{ctx: ctx, storage: s}
	signed, head, err := v.checkpoint()
	if err != nil {
		return nil, err
	}
	if err := v.extends(head, earlier{old, "the saved checkpoint"}); err != nil {
		return nil, err
	}
	var hashes tlog.TreeProof
	if old.N > 0 {
		if hashes, err = tlog.ProveTree(head.N, old.N, v.tiles().Hashes(head.N)); err != nil {
			return nil, err
		}
	}
	return formatProof(consistencyStart, old.N, hashes, signed), nil
}

// CheckConsistency checks, offline, that the checkpoint in a proof is signed by
// the verifier key and extends a saved one, and returns its size.
func CheckConsistency(key string, saved, proof []byte) (size int64, err error) {
	old, err := parseSaved(saved)
	if err != nil {
		return 0, err
	}
	n, hashes, head, err := openProof(key, consistencyStart, proof)
	if err != nil {
		return 0, err
	}
	if n != old.N || head.Origin != old.Origin || n > 0 && tlog.CheckTree(hashes, head.N, head.Hash, n, old.Hash) != nil {
		return 0, tiles.Corrupt("the proof does not show that it extends the saved checkpoint")
	}
	return head.N, nil
}

func formatProof(start string, n int64, hashes []tlog.Hash, checkpoint []byte) []byte {
	b := bytes.NewBufferString(start)
	fmt.Fprintln(b, n)
	for _, hash := range hashes {
		fmt.Fprintln(b, hash)
	}
	fmt.Fprintf(b, "\n%s", checkpoint)
	return b.Bytes()
}

func openProof(key, start string, proof []byte) (n int64, hashes []tlog.Hash, head signing.Head, err error) {
	trusted, err := signing.Trust(key)
	if err != nil {
		return 0, nil, head, err
	}
	text, ok := strings.CutPrefix(signing.Tidy(string(proof))+"\n", start)
	if !ok {
		return 0, nil, head, fmt.Errorf("the proof does not start with %q", start)
	}
	text, checkpoint, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(text, "\n")
	n, err = strconv.ParseInt(lines[0], 10, 64)
	for _, line := range lines[1:] {
		hash, hashErr := tlog.ParseHash(line)
		if hashes = append(hashes, hash); hashErr != nil {
			err = errors.New("a line is no hash")
		}
	}
	if err != nil {
		return 0, nil, head, fmt.Errorf("the proof cannot be read: %w", err)
	}
	if head, _, err = trusted.Open([]byte(checkpoint)); err != nil {
		return 0, nil, head, tiles.Corrupt("the proof's checkpoint: %w", err)
	}
	return n, hashes, head, nil
}
