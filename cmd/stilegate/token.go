package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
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
	f.DurationVar(&lasts, "for", 0, "how long the grant lasts (default: until it is revoked)")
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
		return o.withGate(cmd, func(gate *enforce.Gate) error {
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

// failedIf makes an error of type E a failed check, not bad input.
func failedIf[E error](err error) error {
	if _, ok := errors.AsType[E](err); ok {
		return exit{statusFailed, err}
	}
	return err
}

// readToken reads a token from an argument, the file that it names, or standard input.
func readToken(arg string) (string, error) {
	if strings.HasPrefix(strings.TrimSpace(arg), "sg1_") {
		return arg, nil
	}
	in := os.Stdin
	if arg != "-" {
		f, err := os.Open(arg)
		if err != nil {
			return "", err
		}
		defer f.Close()
		in = f
	}
	token, err := io.ReadAll(io.LimitReader(in, 2*identity.MaxToken))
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
		if o.json {
			return printJSON(chain)
		}
		return printChain(chain)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys := make([]identity.PublicKey, len(keyTexts))
		for i, text := range keyTexts {
			if err := keys[i].UnmarshalText([]byte(text)); err != nil {
				return err
			}
		}
		token, err := readToken(append(args, "-")[0])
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
		err := t.row(l.ID, l.Agent, l.Role, fmt.Sprint(l.Level), cmp.Or(l.Session, "-"), l.Task, fmt.Sprint(l.Depth), stamp(l.Until), scope)
		if err != nil {
			return err
		}
	}
	return t.flush()
}

var grantPattern = regexp.MustCompile(`^[A-Za-z2-7]{26}$`)

func revokeTokenCommand() *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use: "revoke GRANT|TOKEN|FILE", Short: "Stop a grant, and all that came from it, at its next call", Args: cobra.MaximumNArgs(1),
		Long: `Stop a grant, and all that came from it, at its next call.

A grant's id is in each of its decisions (stilegate audit show --json).
If the log does not know the grant or agent, it is revoked and the status is 1.`,
	}
	cmd.Flags().StringVar(&agent, "agent", "", "revoke every grant of the agent with this `id`, and refuse it new ones")
	return revoking(cmd, func(args []string) (identity.Subject, error) {
		switch {
		case (agent == "") == (len(args) == 0):
			return identity.Subject{}, errors.New("name either a grant's id, a token, or --agent")
		case agent != "":
			return identity.AgentSubject(agent), nil
		case grantPattern.MatchString(args[0]):
			return identity.GrantSubject(strings.ToUpper(args[0])), nil
		}
		token, err := readToken(args[0])
		if err != nil {
			return identity.Subject{}, fmt.Errorf("this is no grant's id, token or file: %w", err)
		}
		id, err := identity.IDOf(token)
		return identity.GrantSubject(id), err
	}, func(o *options, s identity.Subject) error { return o.needLogged(cmd.Context(), s) })
}

// needLogged fails if no logged session, token or credential was the subject's, as
// after a typing error. It runs after the revocation, which must not wait for the log.
func (o *options) needLogged(ctx context.Context, s identity.Subject) error {
	return o.withLog(func(storage audit.Storage, _ []byte) error {
		for e, err := range audit.Read(ctx, storage, audit.Query{Unmasked: true}) {
			if err != nil || slices.Contains(subjectsOf(e), s) {
				return err
			}
		}
		return exit{statusFailed, fmt.Errorf("the log knows no %s: it is mistyped, belongs to another --state, or has made no call yet. It stays revoked until --undo", s)}
	})
}

// subjectsOf returns the grants and agents that an entry shows at work, or being given work.
func subjectsOf(e *audit.Entry) []identity.Subject {
	if d := e.Decision; d != nil {
		return []identity.Subject{identity.GrantSubject(d.Grant), identity.AgentSubject(d.Agent.ID)}
	}
	if e.Event == nil || e.Kind == "revocation" || e.Kind == "reinstatement" {
		return nil
	}
	var body struct {
		Grant string
		To    verdict.Agent
	}
	raw, _ := e.Event.Body.(json.RawMessage)
	_ = json.Unmarshal(raw, &body) // a body of another shape names none
	return []identity.Subject{identity.GrantSubject(body.Grant), identity.AgentSubject(body.To.ID), identity.AgentSubject(e.Event.Agent.ID)}
}

func revokedCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "revoked", Short: "List the grants, agents and keys that are revoked", Args: cobra.NoArgs}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return o.withState(cmd, func(gate *enforce.Gate) error {
			subjects, err := gate.Authority().Revoked(cmd.Context())
			if err != nil {
				return err
			}
			if o.json {
				return printJSON(append([]identity.Subject{}, subjects...))
			}
			for _, s := range subjects {
				fmt.Println(s)
			}
			return nil
		})
	}
	return cmd
}
