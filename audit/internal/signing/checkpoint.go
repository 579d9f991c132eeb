// Package signing holds the log's keys, and the notes that they sign.
package signing

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// maxSize keeps tlog's index arithmetic from overflowing.
const maxSize = 1 << 56

// A Head is what a C2SP checkpoint says.
type Head struct {
	Origin string
	tlog.Tree
}

func (h Head) String() string { return fmt.Sprintf("%s\n%d\n%s\n", h.Origin, h.N, h.Hash) }

// ParseHead reads a checkpoint without looking at its signatures.
func ParseHead(text []byte) (Head, error) {
	lines := strings.SplitN(string(text), "\n", 4)
	if len(lines) < 4 || lines[0] == "" {
		return Head{}, errors.New("it does not start with three lines: origin, size and root hash")
	}
	size, err := strconv.ParseInt(lines[1], 10, 64)
	if err != nil || size < 0 || size > maxSize || strconv.FormatInt(size, 10) != lines[1] {
		return Head{}, fmt.Errorf("its size %.40q is no count", lines[1])
	}
	root, err := tlog.ParseHash(lines[2])
	if err != nil || root.String() != lines[2] {
		return Head{}, fmt.Errorf("its root %.60q is no SHA-256 hash in base64", lines[2])
	}
	return Head{lines[0], tlog.Tree{N: size, Hash: root}}, nil
}

// Tidy undoes what editors and mail do to a saved text: a BOM, CRLF, and white
// space around it.
func Tidy(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
}

// Trusted is a list of verifier keys, oldest first.
type Trusted []string

// Trust checks the form of a verifier key.
func Trust(key string) (Trusted, error) {
	key = Tidy(key)
	if _, err := note.NewVerifier(key); err != nil {
		return nil, fmt.Errorf("the verifier key is not of the form NAME+HASH+KEY: %w", err)
	}
	return Trusted{key}, nil
}

// open returns a note's text, and the newest trusted key that signed it.
func (t Trusted) open(signed []byte) (text, key string, err error) {
	for i := len(t) - 1; i >= 0; i-- {
		v, err := note.NewVerifier(t[i])
		if err != nil {
			return "", "", err
		}
		n, err := note.Open(signed, note.VerifierList(v))
		if _, unsigned := errors.AsType[*note.UnverifiedNoteError](err); unsigned {
			continue
		}
		if err != nil {
			return "", "", err
		}
		if key == "" {
			text, key = n.Text, t[i]
		}
	}
	if key == "" {
		return "", "", errors.New("no trusted key signed it")
	}
	return text, key, nil
}

// Open checks a checkpoint, and returns the newest trusted key that signed it.
func (t Trusted) Open(checkpoint []byte) (Head, string, error) {
	text, key, err := t.open(checkpoint)
	if err != nil {
		return Head{}, "", err
	}
	head, err := ParseHead([]byte(text))
	if err == nil && !strings.HasPrefix(key, head.Origin+"+") {
		err = fmt.Errorf("its origin %.80q is not the key's", head.Origin)
	}
	return head, key, err
}

// An endorsement is a note in which old keys name the next one, and the tree
// that it takes over. Its first line is no log's origin, so it is no checkpoint.
const endorsement = "stilegate log key rotation v1\n"

// Endorsed returns what an endorsement says, if a trusted key signed it.
func (t Trusted) Endorsed(signed []byte) (next string, head Head, ok bool) {
	text, _, err := t.open(signed)
	text, ok = strings.CutPrefix(text, endorsement)
	if err != nil || !ok {
		return "", Head{}, false
	}
	next, text, _ = strings.Cut(text, "\n")
	head, err = ParseHead([]byte(text))
	return next, head, err == nil
}
