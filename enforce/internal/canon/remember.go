package canon

import (
	lru "github.com/hashicorp/golang-lru/v2"
)

// Remembering returns a Resolver that looks at a file once, while it is among
// the recent ones. It is for the analysis of past calls, and never for a call
// that is about to run: it would miss a link that was made since.
func (r *Resolver) Remembering() *Resolver {
	quick := *r
	quick.files.lstat = remembered(r.files.lstat)
	quick.files.readlink = remembered(r.files.readlink)
	return &quick
}

func remembered[T any](ask func(path string) (T, error)) func(string) (T, error) {
	type answer struct {
		value T
		err   error
	}
	recent, _ := lru.New[string, answer](1 << 14) // it fails only for a size below 1
	return func(path string) (T, error) {
		a, known := recent.Get(path)
		if !known {
			a.value, a.err = ask(path)
			recent.Add(path, a)
		}
		return a.value, a.err
	}
}
