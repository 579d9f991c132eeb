package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce"
)

func budgetCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "budget", Short: "Show use against the policy's caps", Args: cobra.NoArgs}
	o.policyFlag(cmd)
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, missing := os.Stat(o.policy)
		follow := missing != nil && !cmd.Flags().Changed("policy")
		if follow {
			o.policy = ""
		}
		return o.withState(cmd, func(gate *enforce.Gate) error {
			if follow {
				if _, err := policyOfCase(cmd, gate, ""); err != nil {
					return err
				}
			}
			rows, err := gate.Usage(cmd.Context())
			if err != nil {
				return err
			}
			if o.json {
				return printJSON(append([]budget.Usage{}, rows...))
			}
			return printUsage(rows)
		})
	}
	return cmd
}

func printUsage(rows []budget.Usage) error {
	t := newTable("BUDGET", "PER", "OWNER", "KEY", "USED", "LEASED", "LEFT", "CAP", "UNIT", "MORE AT")
	for _, u := range rows {
		per, more := u.Per.String(), ""
		if u.Share {
			per = "share"
		}
		if !u.More.IsZero() {
			more = u.More.UTC().Format(time.RFC3339)
		}
		err := t.row(u.Budget, per, u.Owner, u.Key, u.Used.String(), u.Leased.String(), u.Left.String(), u.Cap.String(), u.Unit, more)
		if err != nil {
			return err
		}
	}
	return t.flush()
}
