package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
)

// printReportOf reads the log with ask, and prints its answer as JSON or with show.
func printReportOf[T any](cmd *cobra.Command, o *options, q audit.Query, ask func(context.Context, audit.Storage, audit.Query) (T, error), show func(T) error) error {
	return o.withLog(func(storage audit.Storage, _ []byte) error {
		var hide func()
		q.Progress, hide = progress("reading")
		answer, err := ask(cmd.Context(), storage, q)
		if hide(); err != nil {
			return err
		}
		return output(o, answer, show)
	})
}

// reportCommand prints a report of a period of the log. The caller may bind more flags to q.
func reportCommand[T any](use, short string, q *audit.Query, ask func(context.Context, audit.Storage, audit.Query) (T, error), show func(T) error) *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	periodFlags(cmd, &q.Since, &q.Until)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return printReportOf(cmd, &o, *q, ask, show) }
	return cmd
}

func patternsCommand() *cobra.Command {
	var q audit.Query
	cmd := reportCommand("patterns", "Rank repeated hits by agent and rule, and escalations that are always approved", &q, evidence.FindPatterns, printPatterns)
	cmd.Flags().StringVar(&q.Agent, "agent", "", "only calls of this agent")
	return cmd
}

func printPatterns(p *evidence.Patterns) error {
	fmt.Printf("%s in %s\n", plural(len(p.Hits), "repeated hit", "repeated hits"), plural(p.Decisions, "decision", "decisions"))
	if len(p.Hits) > 0 {
		t := newTable("CALLS", "AGENT", "RULE", "VERDICTS", "LAST", "TREND")
		for _, h := range p.Hits {
			t.row(fmt.Sprint(h.Count), h.Agent, h.Rule, h.Verdicts.String(), stamp(h.Last), sparkline(h.Trend))
		}
		if err := t.flush(); err != nil {
			return err
		}
		fmt.Printf("trends start at %s, in steps of %s\n", stamp(p.Axis.Start), p.Axis.Step())
	}
	if len(p.AlwaysApproved) == 0 {
		return nil
	}
	fmt.Println("\nalways approved, so the rule may ask too often:")
	t := newTable("REQUESTS", "RULE", "TOOL")
	for _, e := range p.AlwaysApproved {
		t.row(fmt.Sprint(e.Approved), e.Rule, e.Tool)
	}
	return t.flush()
}

func sparkline(trend []int64) string {
	marks, most := []rune("·▁▂▃▄▅▆▇█"), slices.Max(trend)
	var line strings.Builder
	for _, n := range trend {
		line.WriteRune(marks[(8*n+most-1)/most])
	}
	return line.String()
}

func acksCommand() *cobra.Command {
	return reportCommand("acks", "List the verdicts that outside enforcers did not honour, or did not acknowledge in time", new(audit.Query), evidence.Acknowledgements, printObedience)
}

func printObedience(o *evidence.Obedience) error {
	t := newTable("ENFORCER", "DECISIONS", "HONOURED", "NOT YET DUE", "NOT OBEYED", "LATE OR MISSING")
	for _, e := range o.Enforcers {
		t.row(e.Name, fmt.Sprint(e.Bound), fmt.Sprint(e.Honoured), fmt.Sprint(e.Waiting), fmt.Sprint(e.Disobeyed), fmt.Sprint(e.Overdue))
	}
	if err := t.flush(); err != nil || o.Breached == 0 {
		return err
	}
	fmt.Println()
	t = newTable("TIME", "DECISION", "ENFORCER", "TOOL", "VERDICT", "RULE", "PROBLEM")
	for _, b := range o.Breaches {
		t.row(stamp(b.Time), b.Decision.String(), b.Enforcer, b.Tool, b.Verdict.String(), b.Rule, b.Problem)
	}
	err := t.flush()
	if more := o.Breached - int64(len(o.Breaches)); more > 0 {
		fmt.Printf("and %d more: list them with a later --since\n", more)
	}
	return err
}
