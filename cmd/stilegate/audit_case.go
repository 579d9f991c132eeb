package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

func safetyCaseCommand() *cobra.Command {
	var o options
	var q audit.Query
	cmd := &cobra.Command{Use: "safety-case", Short: "Write safety-case.html, and safety-case.json to check it offline", Args: cobra.NoArgs}
	file := cmd.Flags().String("policy", "", "the policy `file` (default: the active version, or else stilegate.yaml)")
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	periodFlags(cmd, &q.Since, &q.Until)
	out := cmd.Flags().String("out", ".", "the `folder` to write to")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := o.needOwnLog(cmd.Context(), "a safety case is sealed in the log"); err != nil {
			return err
		}
		return o.withState(cmd, func(gate *enforce.Gate) error {
			p, err := activePolicy(cmd.Context(), gate)
			if err == nil && (p == nil || *file != "") {
				p, err = policy.Load(cmp.Or(*file, defaultPolicy))
			}
			if err != nil {
				return err
			}
			var hide func()
			q.Progress, hide = progress("reading")
			c, bundle, err := gate.SafetyCase(cmd.Context(), p, q)
			if hide(); err != nil {
				return err
			}
			return o.writeCase(*out, c, bundle)
		})
	}
	return cmd
}

func (o *options) writeCase(dir string, c *evidence.Case, bundle *evidence.Bundle) error {
	data, err := json.MarshalIndent(bundle, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	name := filepath.Join(dir, "safety-case")
	if err := errors.Join(os.WriteFile(name+".json", append(data, '\n'), 0o600), writePage(name+".html", c)); err != nil {
		return err
	}
	if o.json {
		return printJSON(bundle)
	}
	fmt.Printf("wrote %s.html and %[1]s.json\n", text(name))
	return printGaps(c)
}

func writePage(name string, c *evidence.Case) error {
	var page bytes.Buffer
	if err := c.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(name, page.Bytes(), 0o600)
}

func printGaps(c *evidence.Case) error {
	fmt.Printf("%s (%.12s): %s, %s, %s\n", text(c.Title()), c.Policy.Hash,
		plural(len(c.Hazards), "hazard", "hazards"), plural(c.Decisions.Total(), "decision", "decisions"), plural(len(c.Gaps), "gap", "gaps"))
	if len(c.Gaps) == 0 {
		return nil
	}
	t := newTable("GAP", "CONCERNS", "WHAT IS MISSING")
	for _, g := range c.Gaps {
		t.row(g.Title(), g.Subject, g.Text)
	}
	return t.flush()
}
