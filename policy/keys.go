package policy

import (
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/stilegate/stilegate/policy/internal/outline"
)

// A keyTree holds the keys that the policy reads in a value, and in its parts.
// The elements of a list have the keyTree of the list.
type keyTree struct {
	exact  map[string]*keyTree // nil for a key below which nothing is read
	folded map[string]string   // the same keys, by their fold
	every  *keyTree            // what is read under keys that only a run can tell
}

func (k *keyTree) add(path []string) *keyTree {
	if len(path) == 0 || len(path) == 1 && path[0] == outline.Any {
		return k
	}
	if k == nil {
		k = &keyTree{exact: map[string]*keyTree{}, folded: map[string]string{}}
	}
	if key := path[0]; key == outline.Any {
		k.every = k.every.add(path[1:])
	} else {
		k.exact[key] = k.exact[key].add(path[1:])
		k.folded[string(appendFold(nil, key))] = key
	}
	return k
}

func (k *keyTree) check(v any) error {
	if k == nil {
		return nil
	}
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			if err := k.check(element); err != nil {
				return err
			}
		}
	case map[string]any:
		var buf [64]byte
		for key, part := range v {
			below, exact := k.exact[key]
			if !exact {
				if read, clash := k.folded[string(appendFold(buf[:0], key))]; clash {
					return fmt.Errorf("the key %q is spelled in another letter case: write it just so, and only once", read)
				}
			}
			if err := below.check(part); err != nil {
				return err
			}
			if err := k.every.check(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendFold appends one spelling for all keys that encoding/json takes for
// the same: each character becomes the least of its case folds.
func appendFold(b []byte, key string) []byte {
	for _, r := range key {
		least := r
		if 'a' <= r && r <= 'z' {
			least -= 'a' - 'A'
		} else if r >= utf8.RuneSelf {
			for f := unicode.SimpleFold(r); f != r; f = unicode.SimpleFold(f) {
				least = min(least, f)
			}
		}
		b = utf8.AppendRune(b, least)
	}
	return b
}
