package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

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
		if o.json {
			return printJSON(answer)
		}
		return show(answer)
	})
}

func patternsCommand() *cobra.Command {
	var o options
	var q audit.Query
	cmd := &cobra.Command{Use: "patterns", Short: "Rank repeated hits by agent and rule, and escalations that are always approved", Args: cobra.NoArgs}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	periodFlags(cmd, &q.Since, &q.Until)
	cmd.Flags().StringVar(&q.Agent, "agent", "", "only calls of this agent")
	top := cmd.Flags().Uint("top", 25, "how many hits the table has; 0 for all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return printReportOf(cmd, &o, q, evidence.FindPatterns, func(p *evidence.Patterns) error { return printPatterns(p, *top) })
	}
	return cmd
}

func printPatterns(p *evidence.Patterns, top uint) error {
	fmt.Printf("%s in %s\n", plural(int64(len(p.Hits)), "repeated hit", "repeated hits"), plural(p.Decisions, "decision", "decisions"))
	if hits := p.Hits[:min(uint(len(p.Hits)), cmp.Or(top, uint(len(p.Hits))))]; len(hits) > 0 {
		t := newTable("CALLS", "AGENT", "RULE", "VERDICTS", "LAST", "TREND")
		for _, h := range hits {
			if err := t.row(fmt.Sprint(h.Count), h.Agent, h.Rule, h.Verdicts.String(), h.Last.Format(time.RFC3339), sparkline(h.Trend)); err != nil {
				return err
			}
		}
		if err := t.flush(); err != nil {
			return err
		}
		fmt.Printf("trends start at %s, in steps of %s\n", p.Axis.Start.Format(time.RFC3339), p.Axis.Step())
	}
	if len(p.AlwaysApproved) == 0 {
		return nil
	}
	fmt.Println("\nalways approved, so the rule may ask too often:")
	t := newTable("REQUESTS", "RULE", "TOOL")
	for _, e := range p.AlwaysApproved {
		if err := t.row(fmt.Sprint(e.Approved), e.Rule, e.Tool); err != nil {
			return err
		}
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
	var o options
	var q audit.Query
	cmd := &cobra.Command{Use: "acks", Short: "List the verdicts that outside enforcers did not honour, or did not acknowledge in time", Args: cobra.NoArgs}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	periodFlags(cmd, &q.Since, &q.Until)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return printReportOf(cmd, &o, q, evidence.Acknowledgements, printObedience)
	}
	return cmd
}

func printObedience(o *evidence.Obedience) error {
	t := newTable("ENFORCER", "DECISIONS", "HONOURED", "NOT YET DUE", "NOT OBEYED", "LATE OR MISSING")
	for _, e := range o.Enforcers {
		if err := t.row(e.Name, fmt.Sprint(e.Bound), fmt.Sprint(e.Honoured), fmt.Sprint(e.Waiting), fmt.Sprint(e.Disobeyed), fmt.Sprint(e.Overdue)); err != nil {
			return err
		}
	}
	if err := t.flush(); err != nil || o.Breached == 0 {
		return err
	}
	fmt.Println()
	t = newTable("TIME", "DECISION", "ENFORCER", "TOOL", "VERDICT", "RULE", "PROBLEM")
	for _, b := range o.Breaches {
		if err := t.row(b.Time.Format(time.RFC3339), b.Decision.String(), b.Enforcer, b.Tool, b.Verdict.String(), b.Rule, b.Problem); err != nil {
			return err
		}
	}
	err := t.flush()
	if more := o.Breached - int64(len(o.Breaches)); more > 0 {
		fmt.Printf("and %d more: list them with a later --since\n", more)
	}
	return err
}

func printHandoffs(roots []*evidence.Session) error {
	t := newTable("AGENT", "ROLE", "SESSION", "TASK", "STARTED", "CALLS", "LABELS", "NOTE")
	var add func(s *evidence.Session, branch, below string) error
	add = func(s *evidence.Session, branch, below string) error {
		note := ""
		if s.Refused != "" {
			note = "refused by " + s.Refused
		} else if s.ID == "" {
			note = "its token was not accepted"
		}
		err := t.row(branch+cmp.Or(s.Agent.ID, "-"), s.Agent.Role, s.ID, s.Task, s.Time.Format(time.RFC3339), s.Calls.String(), strings.Join(s.Labels, " "), note)
		for i := 0; i < len(s.Handoffs) && err == nil; i++ {
			if i == len(s.Handoffs)-1 {
				return add(s.Handoffs[i], below+"└─ ", below+"   ")
			}
			err = add(s.Handoffs[i], below+"├─ ", below+"│  ")
		}
		return err
	}
	for _, root := range roots {
		if err := add(root, "", ""); err != nil {
			return err
		}
	}
	return t.flush()
}
