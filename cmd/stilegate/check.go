package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

func checkCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Compile a policy, warn of likely mistakes, and run its tests",
		Args:  cobra.NoArgs,
	}
	o.policyFlag(cmd)
	o.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := o.config()
		if problems, ok := errors.AsType[policy.Problems](err); ok && o.json {
			return closing(exit{status: statusBadInput}, printJSON(map[string]policy.Problems{"errors": problems}))
		} else if err != nil {
			return err
		}
		review, err := enforce.Review(cmd.Context(), config)
		if err != nil {
			return err
		}
		if o.json {
			err = printJSON(review)
		} else {
			printReview(review)
		}
		if err == nil && len(review.Failures) > 0 {
			return exit{status: statusFailed}
		}
		return err
	}
	return cmd
}

func printReview(r *enforce.PolicyReview) {
	for _, p := range r.Warnings {
		fmt.Printf("%s: %s\n", paint("warning"), text(p.String()))
	}
	for _, p := range r.Failures {
		fmt.Printf("%s: %s\n", paint("failed"), text(p.String()))
	}
	fmt.Printf("policy    %s (%.12s)\n", text(strings.TrimSpace(r.Policy.Name+" "+r.Policy.Version)), r.Policy.Hash)
	fmt.Printf("rules     %d, of which %d on the tree\n", r.Rules, r.Rules-len(r.Interpreted))
	if len(r.Interpreted) > 0 {
		fmt.Printf("slower    %s (left to cel-go)\n", text(strings.Join(r.Interpreted, ", ")))
	}
	fmt.Printf("external  %s\n", text(strings.Join(append(r.External, "any tool or host not listed as inside"), ", ")))
	fmt.Printf("tests     %d passed, %d failed\n", r.Tests-len(r.Failures), len(r.Failures))
}
