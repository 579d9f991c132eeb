package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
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
		p, err := policy.Load(o.policy)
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

func periodFlags(cmd *cobra.Command, since, until *time.Time) {
	cmd.Flags().Var(moment{since}, "since", "from an age (2h, 7d), a date or a time")
	cmd.Flags().Var(moment{until}, "until", "up to an age, a date or a time")
}

func (o *options) replay(cmd *cobra.Command, p *policy.Policy, config replay.Config) (report *replay.Report, err error) {
	state := options{state: o.state}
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
		out := bufio.NewWriter(os.Stdout)
		lines := json.NewEncoder(out)
		lines.SetEscapeHTML(false)
		return func(c *replay.Change) error { return lines.Encode(c) }, out.Flush
	}
	t := changeTable()
	return func(c *replay.Change) error { return changeRow(t, c) }, t.flush
}

func changeTable() *table {
	return newTable("CALL", "INDEX", "TIME", "AGENT", "SESSION", "TOOL", "WAS", "WOULD BE", "BY", "ARGUMENTS")
}

func changeRow(t *table, c *replay.Change) error {
	return t.row(fmt.Sprint(c.Call), fmt.Sprint(c.Index), c.Time.Format(time.RFC3339), c.Agent.ID, c.Session, c.Tool,
		c.Was.Verdict.String(), c.Now.Verdict.String(), c.Now.Rule, excerpt(c.Args))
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
		t := changeTable()
		for _, c := range listed {
			if err := changeRow(t, c); err != nil {
				return err
			}
		}
		if err := t.flush(); err != nil {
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

// replayVersion returns nil for the active version, which nobody is asked to
// sign. A log that cannot be replayed is told of, and must not stop a rollback.
func (o *options) replayVersion(cmd *cobra.Command, r *registry.Registry, v *registry.Version) (*replay.Report, error) {
	if v.Stage == registry.Active {
		return nil, nil
	}
	p, err := r.Policy(cmd.Context(), v)
	if err != nil {
		return nil, err
	}
	report, err := o.replay(cmd, p, replay.Config{})
	if err != nil && cmd.Context().Err() == nil {
		complain(fmt.Errorf("there is no replay to show: %w", err))
		return nil, nil
	}
	return report, err
}

// listedForSigners keeps a version's replay to about a screen.
const listedForSigners = 5

// showSigner prints a version's replay. At a terminal it then asks whether to sign, if anything would change.
func (o *options) showSigner(cmd *cobra.Command, r *registry.Registry, v *registry.Version) error {
	report, err := o.replayVersion(cmd, r, v)
	if report == nil {
		return err
	}
	if err := printReplay(report, listedForSigners); err != nil || report.Changed+report.Unjudged == 0 || !isTerminal(os.Stdin) {
		return err
	}
	fmt.Fprintf(os.Stderr, "\nSign version %d? [y/N] ", v.Number)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return exit{statusFailed, errors.New("not signed")}
	}
	return nil
}
