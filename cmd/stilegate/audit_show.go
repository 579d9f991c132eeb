package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/verdict"
)

func showCommand() *cobra.Command {
	var o options
	var q audit.Query
	cmd := &cobra.Command{
		Use:   "show",
		Short: "List entries, with credentials masked",
		Long: `List entries, with credentials masked.

The table has the decisions, unless --kind names another kind or "all".
With --task, the task's tree of handoffs comes before it.
With --json, every entry is one line, whole, with its kept content.`,
		Args: cobra.NoArgs,
	}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	flags := cmd.Flags()
	periodFlags(cmd, &q.Since, &q.Until)
	for name, field := range map[string]*string{
		"kind": &q.Kind, "agent": &q.Agent, "session": &q.Session, "task": &q.Task,
		"tool": &q.Tool, "rule": &q.Rule, "verdict": &q.Verdict,
	} {
		flags.StringVar(field, name, "", "only entries of this "+name)
	}
	tree := flags.Bool("tree", false, "show only the tree of handoffs, of --task or of every task")
	for _, name := range []string{"kind", "agent", "session", "tool", "rule", "verdict"} {
		cmd.MarkFlagsMutuallyExclusive("tree", name)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if q.Verdict != "" {
			var v verdict.Verdict
			if err := v.UnmarshalText([]byte(q.Verdict)); err != nil {
				return err
			}
			q.Verdict = v.String()
		}
		if *tree || q.Task != "" && !o.json {
			if err := printReportOf(cmd, &o, q, evidence.Handoffs, printHandoffs); err != nil || *tree {
				return err
			}
			fmt.Println()
		}
		if q.Kind == "all" {
			q.Kind = ""
		} else if q.Kind == "" && !o.json {
			q.Kind = audit.KindDecision
		}
		return o.withLog(func(storage audit.Storage, secret []byte) error {
			q.Secret = secret
			if !isTerminal(os.Stdout) {
				var hide func()
				q.Progress, hide = progress("reading")
				defer hide()
			}
			if o.json {
				return printEntriesJSON(audit.Read(cmd.Context(), storage, q))
			}
			return printEntries(audit.Read(cmd.Context(), storage, q))
		})
	}
	return cmd
}

func printEntriesJSON(entries iter.Seq2[*audit.Entry, error]) error {
	lines, out := jsonLines()
	for e, err := range entries {
		if err == nil {
			err = lines.Encode(e)
		}
		if err != nil {
			return closing(err, out.Flush())
		}
	}
	return out.Flush()
}

func printEntries(entries iter.Seq2[*audit.Entry, error]) error {
	t := newTable("INDEX", "TIME", "AGENT", "SESSION", "WHAT", "RESULT", "RULE", "DETAIL")
	for e, err := range entries {
		if err != nil {
			return closing(err, t.flush())
		}
		t.row(append([]string{strconv.FormatInt(e.Index, 10), stamp(e.Time)}, describe(e)...)...)
	}
	return t.flush()
}

// describe returns an entry's cells from AGENT on.
func describe(e *audit.Entry) []string {
	if d := e.Decision; d != nil {
		return []string{d.Agent.ID, d.Session, d.Tool, d.Verdict.String(), d.Rule, arguments(e)}
	}
	if o := e.Outcome; o != nil {
		return []string{"", "", e.Kind, string(o.Status), "", strings.TrimSpace(fmt.Sprint(o.Size, " bytes ", strings.Join(o.Labels, " ")))}
	}
	body, _ := e.Event.Body.(json.RawMessage)
	return []string{e.Event.Agent.ID, e.Event.Session, e.Kind, "", "", excerpt(body)}
}

func arguments(e *audit.Entry) string {
	switch {
	case e.Pruned:
		return "(pruned)"
	case e.Lost:
		return "(lost)"
	case e.Content == nil:
		return ""
	case e.Content.Args == nil:
		return destination(e.Content.Data) + "(not kept)"
	case e.Decision.Tool == verdict.HTTP && e.Content.Changed != nil:
		return destination(e.Content.Changed) + excerpt(e.Content.Args)
	case e.Decision.Tool == verdict.HTTP:
		return destination(e.Content.Args) + excerpt(e.Content.Args)
	}
	return excerpt(e.Content.Args)
}

// destination returns a request's URL and a space. In the arguments it comes after the body and the headers.
func destination(request json.RawMessage) string {
	var fields map[string]json.RawMessage
	var url string
	if json.Unmarshal(request, &fields) != nil || json.Unmarshal(fields["url"], &url) != nil {
		return ""
	}
	return excerpt([]byte(url)) + " "
}

func printHandoffs(roots []*evidence.Session) error {
	t := newTable("AGENT", "ROLE", "SESSION", "TASK", "STARTED", "CALLS", "LABELS", "NOTE")
	var add func(s *evidence.Session, branch, below string)
	add = func(s *evidence.Session, branch, below string) {
		note := ""
		if s.Refused != "" {
			note = "refused by " + s.Refused
		} else if s.ID == "" {
			note = "its token was not accepted"
		}
		t.row(branch+cmp.Or(s.Agent.ID, "-"), s.Agent.Role, s.ID, s.Task, stamp(s.Time), s.Calls.String(), strings.Join(s.Labels, " "), note)
		for i, child := range s.Handoffs {
			if i < len(s.Handoffs)-1 {
				add(child, below+"├─ ", below+"│  ")
			} else {
				add(child, below+"└─ ", below+"   ")
			}
		}
	}
	for _, root := range roots {
		add(root, "", "")
	}
	return t.flush()
}
