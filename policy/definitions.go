package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

// Definitions returns a short hash of each part of the policy that carries
// something from one call to the next, under the names "label:NAME",
// "remember:NAME", "budget:ID" and "guard:loop". Where two policies have the
// same hash, they word that part alike.
func (p *Policy) Definitions() map[string]string {
	parts := map[string]string{verdict.GuardLoop: fmt.Sprint(p.repeats, wording(p.excepts[verdict.GuardLoop]))}
	for _, s := range p.sources {
		parts["label:"+s.label[0]] += wording(s.when)
	}
	for _, m := range p.memos {
		parts["remember:"+m.name] += wording(m.when, m.key, m.value)
	}
	for _, b := range p.budgets {
		parts["budget:"+b.ID] = fmt.Sprint(b.Budget, wording(b.when, b.key, b.amount))
	}
	for name, text := range parts {
		sum := sha256.Sum256([]byte(text))
		parts[name] = hex.EncodeToString(sum[:8])
	}
	return parts
}

func wording(uses ...*use) string {
	texts := make([]string, len(uses))
	for i, u := range uses {
		if u != nil {
			texts[i] = strings.TrimSpace(u.text)
		}
	}
	return fmt.Sprintf("%q", texts)
}
