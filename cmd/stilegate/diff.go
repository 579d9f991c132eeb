package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis"
)

func diffCommand() *cobra.Command {
	var o options
	var markdown bool
	cmd := &cobra.Command{
		Use:   "diff OLD [NEW]",
		Short: "Show what a change to a policy widens and narrows",
		Long: `Show what a change to a policy widens and narrows. NEW defaults to --policy.

The status is 1 if the change widens anything, or if that cannot be ruled out.`,
		Example: `  stilegate diff <(git show main:stilegate.yaml) --markdown`,
		Args:    cobra.RangeArgs(1, 2),
	}
	o.policyFlag(cmd)
	o.jsonFlag(cmd)
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print Markdown for a pull request")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		before, beforeErr := policy.Load(args[0])
		after, err := policy.Load(append(args, o.policy)[1])
		if err = errors.Join(beforeErr, err); err != nil {
			return err
		}
		d, err := analysis.Compare(before, after, "")
		switch {
		case err != nil:
		case o.json:
			err = printJSON(d)
		case markdown:
			_, err = fmt.Print(d.Markdown())
		default:
			err = printDiff(d)
		}
		if err == nil && d.Widens {
			return exit{status: statusFailed}
		}
		return err
	}
	return cmd
}

func printDiff(d *analysis.Diff) error {
	if _, err := fmt.Println(d.Summary()); err != nil || len(d.Changes) == 0 {
		return err
	}
	fmt.Println()
	return printRows(d.Changes, func(c analysis.Change) []string {
		if c.Example != "" {
			c.Detail += ", as when " + c.Example
		}
		return []string{string(c.Effect), c.Part, c.Name, c.Detail}
	}, "EFFECT", "PART", "NAME", "CHANGE")
}
