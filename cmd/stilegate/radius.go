package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/policy/analysis"
)

func radiusCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "radius",
		Short: "Show the most that a compromised agent of each role can do",
		Args:  cobra.NoArgs,
	}
	o.policyFlag(cmd)
	o.jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		p, err := o.loadPolicy()
		if err != nil {
			return err
		}
		radii, err := analysis.RadiusOf(p, "")
		if err != nil {
			return err
		}
		return output(&o, radii, printRadii)
	}
	return cmd
}

func listed(items []string) string { return cmp.Or(strings.Join(items, ", "), "-") }

func printRadii(radii map[string]*analysis.Radius) error {
	t, notes := newTable("ROLE", "READ", "WRITE", "HOSTS", "COMMANDS", "SPEND", "TOOLS"), [][]string{}
	for _, role := range slices.Sorted(maps.Keys(radii)) {
		r := radii[role]
		var caps []string
		for _, c := range r.Spend {
			caps = append(caps, c.Budget+": "+c.String())
		}
		t.row(role, listed(r.Read), listed(r.Write), listed(r.Hosts), listed(r.Commands), cmp.Or(strings.Join(caps, ", "), "no cap"), listed(r.Tools))
		notes = append(notes, radiusNotes(role, r)...)
	}
	if err := t.flush(); err != nil || len(notes) == 0 {
		return err
	}
	fmt.Println()
	return printRows(notes, slices.Clone, "ROLE", "NOTE", "DETAIL")
}

func radiusNotes(role string, r *analysis.Radius) (rows [][]string) {
	add := func(kind string, details ...string) {
		for _, detail := range details {
			rows = append(rows, []string{role, kind, detail})
		}
	}
	add("finding", r.Findings...)
	add("unbounded", r.Unbounded...)
	for _, e := range r.Exceptions {
		add("exception", e.Guard+" does not apply if "+e.When)
	}
	for _, a := range r.Approvals {
		which := "some calls of "
		if a.Always {
			which = "every call of "
		}
		add("needs a person", which+a.Tool+" ("+listed(a.Rules)+")")
	}
	for _, delegate := range slices.Sorted(maps.Keys(r.Through)) {
		add("delegates", "through "+delegate+" it gains "+r.Through[delegate].String())
	}
	return rows
}
