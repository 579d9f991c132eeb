package policy_test

import (
	"fmt"
	"log"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func Example() {
	p, err := policy.Compile([]byte(`
name: shop
default: allow
rules:
  - id: refund-ceiling
    when: tool == "refund" && args.amount > 500
    verdict: deny
`))
	if err != nil {
		log.Fatal(err)
	}
	d := p.Eval(&verdict.Action{Tool: "refund", Args: map[string]any{"amount": 900}})
	fmt.Println(d.Verdict, d.Rule)
	fmt.Println(d.Reason)
	// Output:
	// deny refund-ceiling
	// Rule refund-ceiling denies a call where tool == "refund" && args.amount > 500.
}

func ExampleProblems() {
	_, err := policy.Compile([]byte(`name: shop
tools:
  refund: {args: {amount: number}}
rules:
  - id: refund-ceiling
    when: tool == "refund" && args.amuont > 500
    verdikt: deny
`))
	fmt.Println(err)
	// Output:
	// policy:6:35: refund has no argument "amuont"; did you mean "amount"?
	// policy:7:5: unknown key "verdikt" in a rule; did you mean "verdict"?
}
