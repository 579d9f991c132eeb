package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

func tokenCommand() *cobra.Command {
	return group("token", "Make, inspect and revoke grants and handoff tokens",
		makeTokenCommand(), inspectTokenCommand(), revokeTokenCommand(), revokedCommand())
}

func makeTokenCommand() *cobra.Command {
	var o options
	var h enforce.Handoff
	var key, message string
	var lasts time.Duration
	var scope verdict.Scope
	cmd := &cobra.Command{
		Use: "make", Short: "Print a token from which an agent can start one session", Args: cobra.NoArgs,
		Example: "  stilegate token make --agent worker-1 --role worker --tool search --for 8h",
	}
	o.policyFlag(cmd)
	o.stateFlag(cmd)
	f := cmd.Flags()
	f.StringVar(&h.Agent, "agent", "", "the agent's `id`")
	f.StringVar(&h.Role, "role", "", "the agent's `role`")
	f.StringVar(&h.Task, "task", "", "the `task`")
	f.StringVar(&key, "key", "", "the agent's own public `key` (default: the one that the gate derives)")
	f.StringVar(&message, "message", "", "the `text` that goes with the token")
	f.Var(span{&lasts}, "for", "how long the grant lasts (default: until it is revoked)")
	f.IntVar(&h.Depth, "depth", 0, "how many agents deep the work may go")
	for name, list := range map[string]*[]string{
		"tool": &scope.Tools, "host": &scope.Hosts, "read": &scope.Read, "write": &scope.Write, "command": &scope.Commands, "env": &scope.Env,
	} {
		f.StringArrayVar(list, name, nil, "a `pattern` of the scope, which is then only what is listed; may be repeated")
	}
	cmd.MarkFlagsOneRequired("agent")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if f.Changed("key") {
			if h.Key, err = parseKey(key); err != nil {
				return err
			}
		}
		if h.Message = []byte(message); !scope.IsZero() {
			h.Scope = &scope
		}
		return o.with(cmd, enforce.Open, func(gate *enforce.Gate) error {
			if f.Changed("for") {
				h.Until = gate.Store().Now().Add(lasts)
			}
			token, err := gate.Invite(cmd.Context(), h)
			if err == nil {
				fmt.Println(token)
			}
			return failedIf[*enforce.Refusal](err)
		})
	}
	return cmd
}

// readToken reads a token from an argument, the file that it names, or standard input.
func readToken(ctx context.Context, arg string) (string, error) {
	if strings.HasPrefix(strings.TrimSpace(arg), "sg1_") {
		return arg, nil
	}
	token, err := readText(ctx, arg, 2*identity.MaxToken)
	return string(token), err
}

func inspectTokenCommand() *cobra.Command {
	var o options
	var keyTexts []string
	cmd := &cobra.Command{
		Use: "inspect [TOKEN|FILE]", Short: "Check a token, and show its links", Args: cobra.MaximumNArgs(1),
		Long: `Check a token, and show its links. The status is 1 if it is no good.

With --key it needs no state, and cannot tell whether the token is revoked.`,
	}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	cmd.Flags().StringArrayVar(&keyTexts, "key", nil, "a public `key` of the authority; may be repeated")
	show := func(chain *identity.Chain, err error) error {
		if err != nil {
			return failedIf[*identity.Refusal](err)
		}
		return output(&o, chain, printChain)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys := make([]identity.PublicKey, len(keyTexts))
		for i, text := range keyTexts {
			if err := keys[i].UnmarshalText([]byte(text)); err != nil {
				return err
			}
		}
		token, err := readToken(cmd.Context(), append(args, "-")[0])
		if err != nil {
			return err
		}
		if len(keys) > 0 {
			return show(identity.NewVerifier(keys...).Verify(token, time.Now()))
		}
		return o.withState(cmd, func(gate *enforce.Gate) error { return show(gate.Authority().Verify(cmd.Context(), token)) })
	}
	return cmd
}

func printChain(chain *identity.Chain) error {
	fmt.Printf("%s: signed by %s, good until %s\n", paint("ok"), chain.Authority(), stamp(chain.Expires()))
	t := newTable("GRANT", "AGENT", "ROLE", "LEVEL", "SESSION", "TASK", "DEPTH", "UNTIL", "SCOPE")
	for _, l := range chain.Links() {
		scope := "unbounded"
		if l.Scope != nil {
			scope = l.Scope.Scope().String()
		}
		if l.PassesOn != nil && !l.PassesOn.Scope().IsZero() {
			scope += "; passes on " + l.PassesOn.Scope().String()
		}
		if len(l.Shares) > 0 {
			scope += "; shares " + strings.TrimPrefix(fmt.Sprint(l.Shares), "map")
		}
		t.row(l.ID, l.Agent, l.Role, fmt.Sprint(l.Level), cmp.Or(l.Session, "-"), l.Task, fmt.Sprint(l.Depth), stamp(l.Until), scope)
	}
	return t.flush()
}
