package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy/analysis"
)

func initCommand() *cobra.Command {
	var o options
	var q audit.Query
	var target string
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter policy, or the narrowest one for some calls",
		Long: `Write a commented starter policy. Given a FILE of calls (- for standard input),
or the log in --state, write the narrowest policy that lets those calls through.

A file that exists is never overwritten.`,
		Example: "  stilegate init\n  stilegate init calls.jsonl\n  stilegate init --state .stilegate --since 30d --policy narrow.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&target, "policy", defaultPolicy, "the policy `file` to write, or - for standard output")
	cmd.Flags().StringVar(&o.state, "state", "", "draft from the log in this `folder`")
	o.jsonFlag(cmd)
	periodFlags(cmd, &q.Since, &q.Until)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		proposal := &analysis.Proposal{Source: analysis.Starter, Warnings: []string{}}
		draft := func(calls analysis.Calls) error {
			needs, err := replay.Needs(nil, "")
			if err == nil {
				proposal, err = analysis.Draft("", calls, needs)
			}
			return err
		}
		switch _, missing := os.Lstat(target); {
		case missing == nil && target != "-":
			err = notOverwritten(target)
		case o.state != "" && len(args) > 0:
			err = errors.New("give a file of calls or --state, not both")
		case o.state != "":
			err = o.withLoggedCalls(cmd, q, draft)
		case !q.Since.IsZero() || !q.Until.IsZero():
			err = errors.New("--since and --until choose among the calls of a log: name its folder with --state")
		case len(args) > 0:
			err = withInput(cmd.Context(), args[0], func(in *input) error { return draft(replay.Calls(in)) })
		}
		if err != nil {
			return err
		}
		return writeProposal(target, proposal, o.json)
	}
	return cmd
}

func notOverwritten(name string) error {
	return fmt.Errorf("%s exists, and is left as it is: name another file with --policy, or - to print", name)
}

func writeProposal(target string, p *analysis.Proposal, asJSON bool) error {
	for _, warning := range p.Warnings {
		complain(errors.New("warning: " + warning))
	}
	if target != "-" {
		if err := createFile(target, p.Source); err != nil {
			return err
		}
	}
	var err error
	switch {
	case asJSON:
		err = printJSON(struct {
			File   string `json:"file"`
			Policy string `json:"policy"`
			*analysis.Proposal
		}{target, p.Source, p})
	case target == "-":
		_, err = fmt.Print(p.Source)
	case p.Calls > 0:
		_, err = fmt.Printf("Wrote %s from %s. Read it before you use it.\n", text(target), plural(p.Calls, "call", "calls"))
	default:
		_, err = fmt.Printf("Wrote %s. Put your tools in it, and run stilegate check.\n", text(target))
	}
	return err
}

// createFile leaves no part of a file behind: half a policy may be a looser one.
func createFile(name, content string) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return notOverwritten(name)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
