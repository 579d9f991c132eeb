package approval

import (
	"bytes"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A witness remembers what this process asked the user, and what they agreed to.
// No key signs their answer, so against an agent that can write the store only
// memory can vouch for it. What it has forgotten is asked again.
type witness struct{ seen *lru.Cache[string, struct{}] }

const asked, agreed = "asked ", "agreed "

func newWitness() witness {
	seen, _ := lru.New[string, struct{}](1 << 16) // the size is positive
	return witness{seen}
}

func (w witness) note(what string, h *Held)     { w.seen.Add(what+string(h.statement()), struct{}{}) }
func (w witness) saw(what string, h *Held) bool { return w.seen.Contains(what + string(h.statement())) }

// vouch reports whether the stored request h is known to have the arguments of
// call, and drops from it any answer that was not given here.
func (w witness) vouch(h, call *Held) bool {
	if !w.saw(agreed, h) {
		h.Votes = slices.DeleteFunc(h.Votes, Vote.byUser)
	}
	return bytes.Equal(h.Args, call.Args) || w.saw(asked, h)
}
