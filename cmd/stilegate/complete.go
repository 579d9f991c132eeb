package main

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/policy/registry"
)

// complete teaches shells what the flags of cmd take.
func complete(cmd *cobra.Command) {
	if cmd.Runnable() && cmd.ValidArgsFunction == nil && !strings.Contains(cmd.Use, " ") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		values := cobra.NoFileCompletions
		switch takes, _ := pflag.UnquoteUsage(f); {
		case takes == "role" || f.Name == "role":
			values = roles
		case takes == "folder":
			values = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		case f.Name == "verdict":
			values = cobra.FixedCompletions([]string{"allow", "conditional", "escalate", "deny", "freeze"}, cobra.ShellCompDirectiveNoFileComp)
		case strings.Contains(f.Usage, "file"):
			return
		}
		_ = cmd.RegisterFlagCompletionFunc(f.Name, values) // the flag exists
	})
}

// typed returns the options as far as they have been typed.
func typed(cmd *cobra.Command) *options {
	policy, _ := cmd.Flags().GetString("policy") // "" without the flag
	state, _ := cmd.Flags().GetString("state")
	return &options{cmd: cmd, policy: cmp.Or(policy, defaultPolicy), state: state}
}

func roles(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	p, err := typed(cmd).loadPolicy()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return p.Roles(), cobra.ShellCompDirectiveNoFileComp
}

// fromState completes a command's one argument with what it finds in the state.
func fromState[T any](find func(context.Context, *enforce.Gate) ([]T, error), describe func(T) (word, about string)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		o := options{state: typed(cmd).state}
		_ = o.withState(cmd, func(gate *enforce.Gate) error { // an error is no completion
			all, err := find(cmd.Context(), gate)
			for _, item := range all {
				word, about := describe(item)
				words = append(words, cobra.CompletionWithDesc(word, notPlain.ReplaceAllString(about, "?")))
			}
			return err
		})
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

var (
	// Agents choose some of what is described, and shells expand what they are handed.
	notPlain = regexp.MustCompile(`[^\w .@/-]`)

	heldIDs        = fromState(heldCalls, func(h *approval.Held) (string, string) { return h.ID, h.Agent.ID + " " + h.Tool })
	credentialIDs  = fromState(server.Credentials, func(c server.Credential) (string, string) { return c.ID, c.Agent.ID })
	versionNumbers = fromState(versions, func(v *registry.Version) (string, string) { return fmt.Sprint(v.Number), string(v.Stage) })
)
