package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
)

func policyCommand() *cobra.Command {
	cmd := group("policy", "Take versions of the policy from draft to active",
		draftCommand(), shadowCommand(), signCommand(), promoteCommand(), rollbackCommand(), listVersionsCommand(), showVersionCommand())
	for _, step := range cmd.Commands() {
		if strings.Contains(step.Use, "VERSION") {
			step.ValidArgsFunction = versionNumbers
		}
	}
	cmd.Long = cmd.Short + `.

A VERSION is a number, the start of a hash, "active", "shadow" or "previous".`
	return cmd
}

// withVersion opens the state and finds the version that the argument names.
func (o *options) withVersion(cmd *cobra.Command, name string, use func(*enforce.Gate, *registry.Version) error) error {
	return o.withState(cmd, func(gate *enforce.Gate) error {
		v, err := gate.Registry().Get(cmd.Context(), name)
		if err != nil {
			return fmt.Errorf("%w; stilegate policy list shows the versions", err)
		}
		return use(gate, v)
	})
}

// tellVersion prints where a step has left a version. A step that a check refused has status 1.
func tellVersion(v *registry.Version, err error) error {
	if _, failures := errors.AsType[policy.Problems](err); failures || errors.Is(err, registry.ErrNotReady) {
		return exit{statusFailed, err}
	} else if err != nil {
		return err
	}
	fmt.Printf("version %d (%.12s) is %s\n", v.Number, v.Policy.Hash, standingOf(v))
	return nil
}

func standingOf(v *registry.Version) string {
	switch {
	case v.Stage == registry.Active:
		return "active"
	case v.Missing == "":
		return string(v.Stage) + ", and ready to be promoted"
	}
	return string(v.Stage) + ", and needs " + v.Missing
}

func draftCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "draft", Short: "Add the policy file as a version, with you as its author", Args: cobra.NoArgs}
	o.policyFlag(cmd)
	o.personFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, err := policy.Load(o.policy)
		if err != nil {
			return err
		}
		state := options{state: o.state}
		return state.with(cmd, enforce.Attach, func(gate *enforce.Gate) error {
			key, err := o.signerKey(cmd, gate, p)
			if err != nil {
				return err
			}
			return tellVersion(gate.Registry().Draft(cmd.Context(), p, key))
		})
	}
	return cmd
}

func shadowCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "shadow VERSION", Short: "Let a version judge live traffic, without effect", Args: cobra.MaximumNArgs(1)}
	o.personFlags(cmd)
	stop := cmd.Flags().Bool("stop", false, "shadow no version")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *stop == (len(args) == 1) {
			return errors.New("name a version, or give --stop")
		}
		return o.asSigner(cmd, append(args, "shadow")[0], func(r *registry.Registry, v *registry.Version, key *person.Key) error {
			number := v.Number
			if *stop {
				number = 0
			}
			if err := r.Shadow(cmd.Context(), number, key); err != nil {
				return err
			}
			return tellVersion(r.Get(cmd.Context(), v.Policy.Hash))
		})
	}
	return cmd
}

func promoteCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "promote VERSION", Short: "Make a signed version active in every gate on the state", Args: cobra.ExactArgs(1)}
	o.stateFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.withVersion(cmd, args[0], func(gate *enforce.Gate, v *registry.Version) error {
			return tellVersion(gate.Registry().Promote(cmd.Context(), v.Number))
		})
	}
	return cmd
}
