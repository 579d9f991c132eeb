package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/server"
)

func credentialCommand() *cobra.Command {
	return group("credential", "Make, list and revoke what programs show to `stilegate serve`",
		makeCredentialCommand(), listCredentialsCommand(), revokeCredentialCommand())
}

func makeCredentialCommand() *cobra.Command {
	var o options
	var c server.Credential
	var facts string
	lasts := 30 * 24 * time.Hour
	cmd := &cobra.Command{
		Use: "make", Short: "Print a new credential for an agent or an enforcer", Args: cobra.NoArgs,
		Example: "  stilegate credential make --agent support-1 --role support --for 8h\n  stilegate credential make --agent proxy-1 --enforces support",
	}
	o.stateFlag(cmd)
	f := cmd.Flags()
	f.StringVar(&c.Agent.ID, "agent", "", "the `id` of the agent or enforcer")
	f.StringVar(&c.Agent.Role, "role", "", "the agent's `role`")
	f.IntVar(&c.Agent.Level, "level", 0, "the agent's level, in a policy without roles")
	f.StringVar(&c.Session, "session", "", "the session's `id` (default: the agent's)")
	f.StringVar(&c.Task, "task", "", "the `task`")
	f.StringVar(&facts, "facts", "", "the session's facts, as a JSON `object`")
	f.Var(span{&lasts}, "for", "how long it lasts")
	f.BoolVar(&c.MCP, "mcp", false, "open the MCP gateway, in place of binding decisions")
	f.StringArrayVar(&c.Enforces, "enforces", nil, "list it as an enforcer for the agents in this `role`, or * for all; may be repeated")
	cmd.MarkFlagsOneRequired("agent")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return o.with(cmd, enforce.Attach, func(gate *enforce.Gate) error {
			c.Facts, c.Expires = []byte(facts), gate.Store().Now().Add(lasts)
			secret, err := server.Issue(cmd.Context(), gate, c)
			if err == nil {
				fmt.Println(secret)
				warnOfRoles(cmd, c)
			}
			return err
		})
	}
	return cmd
}

// warnOfRoles only warns, since the server may have another policy than the one here.
func warnOfRoles(cmd *cobra.Command, c server.Credential) {
	p, err := typed(cmd).loadPolicy()
	if err != nil {
		return
	}
	if c.Agent.Role != "" || len(c.Enforces) == 0 {
		err = needRole(p, "role", c.Agent.Role)
	}
	for _, role := range c.Enforces {
		if err == nil && role != "*" {
			err = needRole(p, "enforces", role)
		}
	}
	if err != nil {
		complain(fmt.Errorf("warning: the policy here would refuse its calls: %w", err))
	}
}

func listCredentialsCommand() *cobra.Command {
	return listing(&cobra.Command{Use: "list", Short: "List the credentials that have not expired"}, server.Credentials,
		func(c server.Credential) []string {
			opens := "decisions"
			if c.MCP {
				opens = "mcp"
			}
			return []string{c.ID, c.Agent.ID, c.Agent.Role, c.Session, opens, strings.Join(c.Enforces, ", "), stamp(c.Expires)}
		},
		"ID", "AGENT", "ROLE", "SESSION", "OPENS", "ENFORCES", "EXPIRES")
}

func revokeCredentialCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID|CREDENTIAL", Short: "End a credential at once", Args: cobra.ExactArgs(1), ValidArgsFunction: credentialIDs}
	return new(options).onState(cmd, func(ctx context.Context, gate *enforce.Gate, args []string) error {
		return server.Revoke(ctx, gate, args[0])
	})
}
