package verdict

import (
	"fmt"
	"slices"
	"strings"
)

// The most tools, resources and delegates of each tier.
var tiers = map[string][3]int{
	"T1": {4, 4, 6}, "T2": {6, 8, 12}, "T3": {8, 6, 12}, "T4": {12, 20, 30}, "T5": {20, 12, 30},
}

// CheckTier returns an error unless the scope fits a tier, "T1" to "T5". A tier
// caps the number of tools, of resources (hosts and paths) and of delegates, and
// allows no pattern that is only wildcards.
func (s Scope) CheckTier(tier string) error {
	limits, ok := tiers[strings.ToUpper(tier)]
	if !ok {
		return fmt.Errorf("%q is no tier: use T1, T2, T3, T4 or T5", tier)
	}
	m, err := s.Compile()
	if err != nil {
		return err
	}
	for i, bare := range [...]string{
		m.tools.Bare(), m.hosts.Bare(), m.read.Bare(), m.write.Bare(), m.commands.Bare(), m.env.Bare(), m.delegates.Bare(),
	} {
		if bare != "" {
			return fmt.Errorf("tier %s allows no bare wildcard, and %s has %q: list what is needed", tier, scopeLists[i], bare)
		}
	}
	sizes := [...]int{distinct(s.Tools), distinct(s.Hosts) + distinct(m.read.Spelled(), m.write.Spelled()), distinct(s.Delegates)}
	for i, what := range [...]string{"tools", "resources (hosts and paths)", "roles to delegate to"} {
		if sizes[i] > limits[i] {
			return fmt.Errorf("tier %s allows at most %d %s, and the scope has %d", tier, limits[i], what, sizes[i])
		}
	}
	return nil
}

func distinct(lists ...[]string) int {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return len(slices.Compact(all))
}
