package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/identity/person"
)

func approvalsCommand() *cobra.Command {
	return group("approvals", "See and decide the calls that wait for a person",
		listHeldCommand(), showHeldCommand(), approveCommand(), rejectCommand())
}

func listHeldCommand() *cobra.Command {
	return listing(&cobra.Command{Use: "list", Short: "List the calls that wait, oldest first"}, heldCalls,
		func(h *approval.Held) []string {
			args := excerpt(h.Args)
			if h.Args == nil {
				args = fmt.Sprintf("(%d bytes)", h.Size)
			}
			return []string{h.ID, h.Agent.ID, h.Tool, h.Rule, approval.Describe(h.Needs), args}
		},
		"ID", "AGENT", "TOOL", "RULE", "NEEDS", "ARGUMENTS")
}

func heldCalls(ctx context.Context, gate *enforce.Gate) ([]*approval.Held, error) {
	return gate.Inbox().List(ctx, "", 0)
}

func showHeldCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "show ID", Short: "Show one held call, whole", Args: cobra.ExactArgs(1), ValidArgsFunction: heldIDs}
	o.jsonFlag(cmd)
	return o.onState(cmd, func(ctx context.Context, gate *enforce.Gate, args []string) error {
		h, err := gate.Inbox().Get(ctx, args[0])
		if err != nil {
			return err
		}
		return output(&o, h, printHeld)
	})
}

func printHeld(h *approval.Held) error {
	field := func(name, value string) {
		if value != "" {
			fmt.Printf("%-9s %s\n", name, text(value))
		}
	}
	party := func(p approval.Party) string {
		return fmt.Sprintf("agent %q, role %q, session %q", p.Agent.ID, p.Agent.Role, p.Session)
	}
	field("id", fmt.Sprintf("%s (%s; expires %s)", h.ID, h.State, stamp(h.Expires)))
	field("by", party(h.Party))
	for _, p := range h.Chain {
		field("for", party(p))
	}
	field("rule", fmt.Sprintf("%s (%s): %s", h.Rule, h.Severity, h.Reason))
	field("needs", approval.Describe(h.Needs))
	field("has seen", strings.Join(h.Labels, ", "))
	field("carries", strings.Join(h.Carried, ", "))
	if !h.RanBefore.IsZero() && h.State != approval.Used {
		field("note", "the same call was approved before, and ran at "+stamp(h.RanBefore))
	}
	for _, call := range h.Recent {
		field("earlier", fmt.Sprint(call.Time.Format(time.TimeOnly), " ", call.Verdict, " ", call.Tool, " ", call.Args))
	}
	for _, vote := range h.Votes {
		field(map[bool]string{true: "approved", false: "rejected"}[vote.Approves], strings.TrimSpace(vote.By+" "+vote.Reason))
	}
	if field("tool", h.Tool); h.Changed {
		field("note", "conditions have changed the arguments; these are what would run")
	}
	var args bytes.Buffer
	err := json.Indent(&args, h.Args, "", "  ")
	for line := range strings.SplitSeq(args.String(), "\n") {
		fmt.Println(text(line))
	}
	return err
}

func approveCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "approve ID", Short: "Let one held call run, once", Args: cobra.ExactArgs(1), ValidArgsFunction: heldIDs}
	o.personFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.asPerson(cmd, func(gate *enforce.Gate, key *person.Key) error {
			h, err := gate.Inbox().Approve(cmd.Context(), args[0], key)
			if err != nil {
				return err
			}
			if h.State == approval.Approved {
				fmt.Println(text("approved " + h.ID + ": " + h.Tool + " " + excerpt(h.Args)))
				return nil
			}
			missing, err := gate.Inbox().Missing(cmd.Context(), h.ID)
			fmt.Println(text("signed " + h.ID + ", which still needs " + approval.Describe(missing)))
			return err
		})
	}
	return cmd
}

func rejectCommand() *cobra.Command {
	var o options
	var reason string
	cmd := &cobra.Command{Use: "reject ID", Short: "Refuse one held call", Args: cobra.ExactArgs(1), ValidArgsFunction: heldIDs}
	o.personFlags(cmd)
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the agent and the log")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.withState(cmd, func(gate *enforce.Gate) error {
			// The owner needs no key, so one that was not asked for must not stand in the way.
			key, err := o.listedKey(cmd, gate)
			if err != nil && o.key != "" {
				return err
			}
			h, err := gate.Inbox().Reject(cmd.Context(), args[0], key, reason)
			if errors.Is(err, approval.ErrNeedsKey) && o.key == "" {
				h, err = gate.Inbox().Reject(cmd.Context(), args[0], nil, reason)
			}
			if err == nil {
				fmt.Println("rejected", h.ID)
			}
			return err
		})
	}
	return cmd
}
