package verdict

import (
	"fmt"
	"strings"
)

// names spells the values of a small enumeration.
type names[T ~uint8] struct {
	kind  string
	words []string
}

func (n names[T]) of(v T) string {
	if int(v) < len(n.words) {
		return n.words[v]
	}
	return fmt.Sprintf("%s(%d)", n.kind, uint8(v))
}

func (n names[T]) parse(v *T, text []byte) error {
	*v = 0
	for i, word := range n.words {
		if strings.EqualFold(word, string(text)) {
			*v = T(i)
			return nil
		}
	}
	return fmt.Errorf("%q is no %s: use one of %s", text, n.kind, strings.Join(n.words, ", "))
}
