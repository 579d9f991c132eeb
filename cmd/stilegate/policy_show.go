package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy/registry"
)

func listVersionsCommand() *cobra.Command {
	return listing(&cobra.Command{Use: "list", Short: "List the versions, newest first"}, versions,
		func(v *registry.Version) []string {
			signed := v.Signoffs
			if v.Stage == registry.Active {
				signed = v.Promotions[len(v.Promotions)-1].Signoffs
			}
			name := strings.TrimSpace(v.Policy.Name + " " + v.Policy.Version)
			return []string{fmt.Sprint(v.Number), v.Policy.Hash[:12], name, string(v.Stage), v.Author.By, signers(signed), v.Missing}
		},
		"VERSION", "HASH", "POLICY", "STAGE", "AUTHOR", "SIGNED BY", "NEEDS")
}

func versions(ctx context.Context, gate *enforce.Gate) ([]*registry.Version, error) {
	return gate.Registry().List(ctx)
}

func signers(signoffs []registry.Signoff) string {
	var names []string
	for _, s := range signoffs {
		names = append(names, fmt.Sprintf("%s (line %d)", s.By, s.Line))
	}
	return cmp.Or(strings.Join(names, ", "), "nobody")
}

func showVersionCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "show VERSION", Short: "Show a version's signatures, what it found as the shadow, and its replay", Args: cobra.ExactArgs(1)}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	source := cmd.Flags().Bool("source", false, "print its text alone")
	cmd.MarkFlagsMutuallyExclusive("source", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.withVersion(cmd, args[0], func(gate *enforce.Gate, v *registry.Version) error {
			if *source {
				return printSource(cmd, gate.Registry(), v)
			}
			tally, err := gate.Registry().Differences(cmd.Context(), v.Number)
			if err != nil {
				return err
			}
			report, err := o.replayVersion(cmd, gate.Registry(), v)
			if err != nil {
				return err
			}
			if o.json {
				return printJSON(struct {
					*registry.Version
					Shadow *registry.Tally `json:"shadow"`
					Replay *replay.Report  `json:"replay,omitempty"`
				}{v, tally, report})
			}
			if err := printVersion(v, tally); err != nil || report == nil {
				return err
			}
			fmt.Println()
			return printReplay(report, listedForSigners)
		})
	}
	return cmd
}

// printSource gives a file the exact text, and a terminal one that hides nothing.
func printSource(cmd *cobra.Command, r *registry.Registry, v *registry.Version) error {
	p, err := r.Policy(cmd.Context(), v)
	if err != nil {
		return err
	}
	lines := strings.Split(p.Source(), "\n")
	if isTerminal(os.Stdout) {
		for i := range lines {
			lines[i] = text(lines[i])
		}
	}
	_, err = fmt.Print(strings.Join(lines, "\n"))
	return err
}

func printVersion(v *registry.Version, tally *registry.Tally) error {
	fmt.Printf("version   %d of %s: %s\n", v.Number, text(v.Policy.Name), standingOf(v))
	fmt.Printf("hash      %s\n", v.Policy.Hash)
	fmt.Printf("author    %s, %s\n", text(v.Author.By), stamp(v.Author.Signature.Time))
	for _, p := range v.Promotions {
		what := "promoted"
		if p.Rollback {
			what = "restored"
		}
		fmt.Printf("%s  %s, signed by %s\n", what, stamp(p.Time), text(signers(p.Signoffs)))
	}
	if v.Stage != registry.Active {
		fmt.Printf("signed    by %s\n", text(signers(v.Signoffs)))
	}
	if v.Shadowed {
		fmt.Printf("shadow    %s judged, %d otherwise; %d dropped\n", plural(tally.Judged, "call", "calls"), tally.Differed, tally.Dropped)
	}
	if len(tally.Differences) == 0 {
		return nil
	}
	fmt.Println()
	t := newTable("CALLS", "TOOL", "WAS", "BY", "WOULD BE", "BY", "LATEST DECISION")
	for _, d := range tally.Differences {
		t.row(fmt.Sprint(d.Count), d.Tool, d.Live.Verdict.String(), d.Live.Rule, d.Shadow.Verdict.String(), d.Shadow.Rule, d.Entry)
	}
	return t.flush()
}
