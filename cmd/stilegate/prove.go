package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
)

func proveCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use: "prove ID|INDEX", Short: "Print one entry with the proof that the log holds it, as JSON", Args: cobra.ExactArgs(1),
		Example: "  stilegate audit prove 42 > proof.json\n  stilegate audit check proof.json --key \"$KEY\"",
	}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.withLog(func(storage audit.Storage, _ []byte) error {
			show, hide := progress("searching")
			proof, err := evidence.Prove(cmd.Context(), storage, args[0], show)
			if hide(); err != nil {
				return err
			}
			return printJSON(proof)
		})
	}
	return cmd
}

func checkProofCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "check FILE", Short: "Check a proof or a safety case offline, with the verifier key alone", Args: cobra.ExactArgs(1)}
	o.jsonFlag(cmd)
	key := cmd.Flags().String("key", "", "the log's verifier `key`, as from stilegate audit key")
	page := cmd.Flags().String("html", "", "write a safety case that verifies to this `file`")
	_ = cmd.MarkFlagRequired("key") // the flag exists
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		proof, bundle, err := evidence.Parse(file)
		switch {
		case err != nil:
		case bundle != nil:
			err = o.checkBundle(bundle, *key, *page)
		case *page != "":
			err = errors.New("it is a proof, and --html is for a safety case")
		default:
			err = o.checkProof(proof, *key)
		}
		if errors.Is(err, audit.ErrCorrupt) {
			return exit{statusFailed, fmt.Errorf("%s: %w", args[0], err)}
		} else if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return nil
	}
	return cmd
}

func (o *options) checkProof(proof *evidence.Proof, key string) error {
	e, err := proof.Check(key)
	if err != nil {
		return err
	}
	if o.json {
		return printJSON(e)
	}
	fmt.Printf("%s: the log holds this %s at index %d\n", paint("ok"), text(e.Kind), e.Index)
	d := e.Decision
	if d == nil {
		fmt.Println(text(string(e.Entry)))
		return nil
	}
	fmt.Printf("id       %s\ntime     %s\n", e.ID, d.Time.Format(time.RFC3339))
	fmt.Printf("call     %s, by agent %s in session %s\n", text(d.Tool), text(fmt.Sprintf("%q", d.Agent.ID)), text(d.Session))
	fmt.Printf("verdict  %s (%s): %s\n", paint(d.Verdict.String()), text(d.Rule), text(d.Reason))
	fmt.Printf("policy   %s (%s)\n", text(d.Policy.Name), text(d.Policy.Hash))
	if d.Observed {
		fmt.Println("         only observed, and not enforced")
	}
	return nil
}

func (o *options) checkBundle(bundle *evidence.Bundle, key, page string) error {
	c, err := bundle.Check(key)
	if err == nil && page != "" {
		err = writePage(page, c)
	}
	if err != nil {
		return err
	}
	if o.json {
		return printJSON(c)
	}
	fmt.Printf("%s: the case is as it was sealed, and the log holds the %s that it cites\n", paint("ok"), plural(int64(len(bundle.Entries)), "entry", "entries"))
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
		plural(int64(len(c.Hazards)), "hazard", "hazards"), plural(c.Decisions.Total(), "decision", "decisions"), plural(int64(len(c.Gaps)), "gap", "gaps"))
	if len(c.Gaps) == 0 {
		return nil
	}
	t := newTable("GAP", "CONCERNS", "WHAT IS MISSING")
	for _, g := range c.Gaps {
		if err := t.row(g.Title(), g.Subject, g.Text); err != nil {
			return err
		}
	}
	return t.flush()
}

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
		// Attaching to a folder that holds no log would make one.
		if err := o.withLog(func(storage audit.Storage, secret []byte) error {
			_, err := audit.Key(cmd.Context(), storage)
			if err == nil && secret == nil {
				err = errors.New("a safety case is sealed in the log, and so needs the state's secret: set STILEGATE_SECRET")
			}
			return err
		}); err != nil {
			return err
		}
		return o.withState(cmd, func(gate *enforce.Gate) error {
			p, err := policyOfCase(cmd, gate, *file)
			if err != nil {
				return err
			}
			var hide func()
			q.Progress, hide = progress("reading")
			c, bundle, err := gate.SafetyCase(cmd.Context(), p, q)
			if hide(); errors.Is(err, audit.ErrCorrupt) {
				return exit{statusFailed, err}
			} else if err != nil {
				return err
			}
			return o.writeCase(*out, c, bundle)
		})
	}
	return cmd
}

func policyOfCase(cmd *cobra.Command, gate *enforce.Gate, file string) (*policy.Policy, error) {
	if file != "" {
		return policy.Load(file)
	}
	live, err := gate.Registry().Follow(cmd.Context(), new(registry.Live))
	if err != nil {
		return nil, err
	}
	if live.Policy != nil {
		return live.Policy, nil
	}
	return policy.Load("stilegate.yaml")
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
