package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce"
)

func budgetCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "budget", Short: "Show use against the policy's caps", Args: cobra.NoArgs}
	o.policyFlag(cmd)
	o.jsonFlag(cmd)
	return o.onState(cmd, func(ctx context.Context, gate *enforce.Gate, _ []string) error {
		rows, err := gate.Usage(ctx)
		if err != nil {
			return err
		}
		return output(&o, append([]budget.Usage{}, rows...), printUsage)
	})
}

func printUsage(rows []budget.Usage) error {
	t := newTable("BUDGET", "PER", "OWNER", "KEY", "USED", "LEASED", "LEFT", "CAP", "UNIT", "MORE AT")
	for _, u := range rows {
		per, more := u.Per.String(), ""
		if u.Share {
			per = "share"
		}
		if !u.More.IsZero() {
			more = stamp(u.More)
		}
		t.row(u.Budget, per, u.Owner, u.Key, u.Used.String(), u.Leased.String(), u.Left.String(), u.Cap.String(), u.Unit, more)
	}
	return t.flush()
}
