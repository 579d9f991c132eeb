package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
)

func proveCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use: "prove ID|INDEX", Short: "Print one entry with the proof that the log holds it, as JSON", Args: cobra.ExactArgs(1),
		Example: "  stilegate audit prove 42 > proof.json\n  stilegate audit check proof.json --key \"$KEY\"",
	}
	o.stateFlag(cmd)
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

const maxEvidence = 256 << 20

func checkProofCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "check FILE", Short: "Check a proof or a safety case offline, with the verifier key alone", Args: cobra.ExactArgs(1)}
	o.jsonFlag(cmd)
	key := cmd.Flags().String("key", "", "the log's verifier `key`, as from stilegate audit key")
	page := cmd.Flags().String("html", "", "write a safety case that verifies to this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *key == "" {
			return errors.New("give --key: what `stilegate audit key` prints where the log is, by a way that you trust")
		}
		file, err := readText(cmd.Context(), args[0], maxEvidence)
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
		if err != nil {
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
	fmt.Printf("id       %s\ntime     %s\n", e.ID, stamp(d.Time))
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
	fmt.Printf("%s: the case is as it was sealed, and the log holds the %s that it cites\n", paint("ok"), plural(len(bundle.Entries), "entry", "entries"))
	return printGaps(c)
}
