package analysis_test

import (
	"fmt"
	"log"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis"
)

func Example() {
	load := func(limit int) *policy.Policy {
		p, err := policy.Compile(fmt.Appendf(nil, `
name: desk
default: allow
roles:
  support: {tools: [refund], delegates: [researcher], passes_on: {tools: [search]}}
  researcher: {tools: [search, crawl]}
rules:
  - {id: ceiling, when: tool == "refund" && args.amount > %d, verdict: deny}
`, limit))
		if err != nil {
			log.Fatal(err)
		}
		return p
	}

	radii, err := analysis.RadiusOf(load(500), "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(radii["support"].Tools)

	diff, err := analysis.Compare(load(500), load(900), "")
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range diff.Changes {
		fmt.Println(c.Effect, c.Name, "as when", c.Example)
	}
	// Output:
	// [refund search]
	// widens ceiling as when tool is "refund", args.amount is 501
}
