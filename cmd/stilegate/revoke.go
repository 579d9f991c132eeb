package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

func revokeKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke KEY", Short: "Stop every grant that a public key holds or signed, and all that came from them", Args: cobra.ExactArgs(1),
	}
	return revoking(cmd, func(args []string) (identity.Subject, error) {
		key, err := parseKey(args[0])
		return identity.KeySubject(key), err
	})
}

// revoking makes cmd revoke, or reinstate, the subject that its arguments name.
func revoking(cmd *cobra.Command, named func(args []string) (identity.Subject, error)) *cobra.Command {
	var o options
	undo := cmd.Flags().Bool("undo", false, "reinstate it")
	return o.onState(cmd, func(ctx context.Context, gate *enforce.Gate, args []string) error {
		subject, err := named(args)
		if err != nil {
			return err
		}
		change, done := gate.Authority().Revoke, "revoked"
		if *undo {
			change, done = gate.Authority().Reinstate, "reinstated"
		}
		if err := change(ctx, subject); err != nil {
			return err
		}
		if fmt.Println(done, subject); *undo {
			return nil
		}
		return o.needKnown(ctx, gate, subject)
	})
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
		token, err := readToken(cmd.Context(), args[0])
		if err != nil {
			return identity.Subject{}, fmt.Errorf("this is no grant's id, token or file: %w", err)
		}
		id, err := identity.IDOf(token)
		return identity.GrantSubject(id), err
	})
}

// needKnown fails if neither the authority nor the log knows the subject, as after
// a typing error. It runs after the revocation, which must not wait for the log.
func (o *options) needKnown(ctx context.Context, gate *enforce.Gate, s identity.Subject) error {
	keys, err := gate.Authority().Keys(ctx)
	if err != nil || slices.ContainsFunc(keys, func(k identity.KeyInfo) bool { return identity.KeySubject(k.Key) == s }) {
		return err
	}
	return o.withLog(func(storage audit.Storage, _ []byte) error {
		agents := map[string]bool{}
		for e, err := range audit.Read(ctx, storage, audit.Query{Unmasked: true}) {
			if err != nil || slices.Contains(subjectsOf(e), s) {
				return err
			}
			if e.Decision != nil {
				agents[e.Decision.Agent.ID] = true
			}
		}
		for agent := range agents { // an agent's default key is in no entry
			if key, err := gate.Authority().AgentKey(ctx, agent); err != nil || identity.KeySubject(key) == s {
				return err
			}
		}
		return exit{statusFailed, fmt.Errorf("the log knows no %s: it is mistyped, belongs to another --state, or has made no call yet. It stays revoked until --undo", s)}
	})
}

// subjectsOf returns the grants, keys and agents that an entry shows at work, or being given work.
func subjectsOf(e *audit.Entry) []identity.Subject {
	if d := e.Decision; d != nil {
		return []identity.Subject{identity.GrantSubject(d.Grant), identity.AgentSubject(d.Agent.ID)}
	}
	if e.Event == nil || e.Kind == "revocation" || e.Kind == "reinstatement" {
		return nil
	}
	var body struct {
		Grant string
		Key   identity.PublicKey
		To    verdict.Agent
	}
	raw, _ := e.Event.Body.(json.RawMessage)
	_ = json.Unmarshal(raw, &body) // a body of another shape names none
	return []identity.Subject{
		identity.GrantSubject(body.Grant), identity.KeySubject(body.Key), identity.AgentSubject(body.To.ID), identity.AgentSubject(e.Event.Agent.ID),
	}
}

func revokedCommand() *cobra.Command {
	return listing(&cobra.Command{Use: "revoked", Short: "List the grants, agents and keys that are revoked"},
		func(ctx context.Context, gate *enforce.Gate) ([]identity.Subject, error) {
			return gate.Authority().Revoked(ctx)
		},
		func(s identity.Subject) []string { return []string{s.String()} },
		"REVOKED")
}
