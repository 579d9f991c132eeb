package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy"
)

func replayCommand() *cobra.Command {
	var o options
	var config replay.Config
	cmd := &cobra.Command{
		Use: "replay", Short: "Show what a policy would have done otherwise with the calls in the log", Args: cobra.NoArgs,
		Example: "  stilegate replay --policy candidate.yaml --since 30d",
	}
	o.policyFlag(cmd)
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	periodFlags(cmd, &config.Since, &config.Until)
	all := cmd.Flags().Bool("all", false, fmt.Sprintf("list every change in the log's order, not %d a rule; with --json, one a line", replay.Listed))
	check := cmd.Flags().Bool("check", false, "end with status 1 if a call changes or cannot be judged")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, err := o.loadPolicy()
		if err != nil {
			return err
		}
		flush := func() error { return nil }
		if *all {
			config.Each, flush = o.changePrinter()
		}
		report, err := o.replay(cmd, p, config)
		switch err = errors.Join(err, flush()); {
		case err != nil:
		case *all && o.json:
			printSkipped(os.Stderr, report)
		case o.json:
			err = printJSON(report)
		case *all:
			err = printReplay(report, 0)
		default:
			err = printReplay(report, replay.Listed)
		}
		if err == nil && *check && report.Changed+report.Unjudged > 0 {
			return exit{status: statusFailed}
		}
		return err
	}
	return cmd
}

func (o *options) replay(cmd *cobra.Command, p *policy.Policy, config replay.Config) (report *replay.Report, err error) {
	state := options{state: o.state, secretless: true}
	err = state.withLog(func(storage audit.Storage, _ []byte) (err error) {
		if config.Config, err = state.config(); err != nil {
			return err
		}
		config.Policy, config.Log = p, storage
		if config.Each == nil || !isTerminal(os.Stdout) {
			var hide func()
			config.Progress, hide = progress("replaying")
			defer hide()
		}
		report, err = replay.Log(cmd.Context(), config)
		return err
	})
	return report, err
}

func (o *options) changePrinter() (each func(*replay.Change) error, flush func() error) {
	if o.json {
		lines, out := jsonLines()
		return func(c *replay.Change) error { return lines.Encode(c) }, out.Flush
	}
	t := newTable(changeHeading...)
	return func(c *replay.Change) error {
		t.row(changeCells(c)...)
		return nil
	}, t.flush
}

var changeHeading = []string{"CALL", "INDEX", "TIME", "AGENT", "SESSION", "TOOL", "WAS", "WOULD BE", "BY", "ARGUMENTS"}

func changeCells(c *replay.Change) []string {
	return []string{
		fmt.Sprint(c.Call), fmt.Sprint(c.Index), stamp(c.Time), c.Agent.ID, c.Session, c.Tool,
		c.Was.Verdict.String(), c.Now.Verdict.String(), c.Now.Rule, excerpt(c.Args),
	}
}

// printReplay lists up to most calls of each group.
func printReplay(r *replay.Report, most int) error {
	fmt.Printf("replayed %s under %s (%.12s): %d changed", plural(r.Calls, "call", "calls"), text(r.Policy.Name), r.Policy.Hash, r.Changed)
	if r.Loosened > 0 {
		fmt.Printf(", %d of them loosened", r.Loosened)
	}
	fmt.Println()
	printSkipped(os.Stdout, r)
	for _, g := range r.Groups {
		move := paint(g.From.String()) + " becomes " + paint(g.To.String())
		if g.From == g.To {
			move = "other conditions"
		}
		fmt.Printf("\n%s: %s, %s\n", text(g.Rule), move, plural(g.Count, "call", "calls"))
		listed := g.Changes[:min(len(g.Changes), most)]
		if len(listed) == 0 {
			continue
		}
		if err := printRows(listed, changeCells, changeHeading...); err != nil {
			return err
		}
		if more := g.Count - int64(len(listed)); more > 0 {
			fmt.Printf("and %d more, which stilegate replay --all lists\n", more)
		}
	}
	return nil
}

func printSkipped(to *os.File, r *replay.Report) {
	for _, s := range r.Skipped {
		fmt.Fprintf(to, "not judged: %s, the first at index %d: %s\n", plural(s.Count, "call", "calls"), s.Indexes[0], text(s.Why))
	}
}
