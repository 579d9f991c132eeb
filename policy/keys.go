package policy

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stilegate/stilegate/policy/internal/outline"
)

// A keyTree holds what the policy looks for in a value, and in its parts, so
// that no other spelling of it gets past a rule and on to a lenient decoder.
// The elements of a list have the keyTree of the list.
type keyTree struct {
	exact  map[string]*keyTree // nil for a key below which nothing is looked for
	folded map[string]string   // the same keys, by their fold
	every  *keyTree            // for keys that only a run can tell
	sought map[scalar]bool     // the constants that the value is compared with
}

// A scalar is a number or a boolean, or text that spells one.
type scalar struct {
	meaning any // a float64 or a bool
	text    bool
}

func scalarOf(v any) (s scalar, ok bool) {
	switch v := v.(type) {
	case bool:
		return scalar{meaning: v}, true
	case string:
		v = strings.TrimSpace(v)
		if yes := strings.EqualFold(v, "true"); yes || strings.EqualFold(v, "false") {
			return scalar{yes, true}, true
		}
		n, err := strconv.ParseFloat(v, 64)
		return scalar{n, true}, err == nil && !math.IsNaN(n)
	}
	n, ok := floatOf(v)
	return scalar{meaning: n}, ok
}

// add notes a path that is read, and the constant that it is compared with, or nil.
func (k *keyTree) add(path []string, constant any) *keyTree {
	s, sought := scalarOf(constant)
	if !sought && (len(path) == 0 || len(path) == 1 && path[0] == outline.Any) {
		return k
	}
	if k == nil {
		k = &keyTree{exact: map[string]*keyTree{}, folded: map[string]string{}, sought: map[scalar]bool{}}
	}
	switch {
	case len(path) == 0:
		k.sought[s] = true
	case path[0] == outline.Any:
		k.every = k.every.add(path[1:], constant)
	default:
		k.exact[path[0]] = k.exact[path[0]].add(path[1:], constant)
		k.folded[string(appendFold(nil, path[0]))] = path[0]
	}
	return k
}

// check looks at v, which stands at or below the policy's key name.
func (k *keyTree) check(name string, v any) error {
	if k == nil {
		return nil
	}
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			if err := k.check(name, element); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		return k.checkObject(name, v)
	}
	if len(k.sought) == 0 {
		return nil
	}
	switch s, ok := scalarOf(v); {
	case !ok, k.sought[s], !k.sought[scalar{s.meaning, !s.text}]:
		return nil
	case s.text:
		return fmt.Errorf("%s holds a number or boolean as text: write it without quotes", name)
	}
	return fmt.Errorf("%s holds a number or boolean where the policy reads text: write it in quotes", name)
}

func (k *keyTree) checkObject(name string, object map[string]any) error {
	if len(k.exact) == 0 && k.every == nil {
		return nil
	}
	var buf [64]byte
	for key, part := range object {
		below, exact := k.exact[key]
		if !exact {
			if read, clash := k.folded[string(appendFold(buf[:0], key))]; clash {
				return fmt.Errorf("the key %q is spelled in another letter case: write it just so, and only once", read)
			}
		}
		if err := below.check(key, part); err != nil {
			return err
		}
		if err := k.every.check(name, part); err != nil {
			return err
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
