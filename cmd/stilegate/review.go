package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/verdict"
)

func reviewCommand() *cobra.Command {
	var o options
	var q audit.Query
	cmd := &cobra.Command{
		Use:     "review",
		Short:   "Set each role's scope against its calls in the log, and propose a narrower one",
		Example: `  stilegate review --since 90d`,
		Args:    cobra.NoArgs,
	}
	o.policyFlag(cmd)
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	periodFlags(cmd, &q.Since, &q.Until)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, err := o.loadPolicy()
		if err != nil {
			return err
		}
		needs, err := replay.Needs(p, "")
		if err != nil {
			return err
		}
		var reviews map[string]*analysis.Review
		err = o.withLoggedCalls(cmd, q, func(calls analysis.Calls) (err error) {
			reviews, err = analysis.ReviewCalls(p, "", calls, needs)
			return err
		})
		if err != nil {
			return err
		}
		return output(&o, reviews, printReviews)
	}
	return cmd
}

func (o *options) withLoggedCalls(cmd *cobra.Command, q audit.Query, use func(analysis.Calls) error) error {
	return o.withLog(func(storage audit.Storage, secret []byte) error {
		var hide func()
		q.Secret = secret
		q.Progress, hide = progress("reading")
		defer hide()
		return use(analysis.FromLog(cmd.Context(), storage, q))
	})
}

func printReviews(reviews map[string]*analysis.Review) error {
	t := newTable("ROLE", "WHAT", "DETAIL")
	for _, role := range slices.Sorted(maps.Keys(reviews)) {
		r := reviews[role]
		add := func(kind, detail string) { t.row(role, kind, detail) }
		add("calls", fmt.Sprint(r.Calls))
		if r.Unknown {
			add("warning", "the policy has no such role")
		}
		if r.Unread > 0 {
			add("warning", "what "+plural(r.Unread, "call", "calls")+" reached or ran cannot be told, so those lists stay as they are")
		}
		for _, c := range r.Outside {
			add("outside", fmt.Sprintf("%s %s (%s)", c.List, c.Name, plural(c.Calls, "attempt", "attempts")))
		}
		some := func(kind string, s verdict.Scope) {
			if !s.IsZero() {
				add(kind, s.String())
			}
		}
		some("unused", r.Unused)
		some("not seen, but kept", r.Unseen)
		if !r.Unknown {
			add("proposed", r.Proposed.String())
		}
		some("proposed passes_on", r.PassesOn)
	}
	return t.flush()
}
