package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
)

// signerKey finds the key of one of those who decide about p: the people in
// force, or for a first version its own.
func (o *options) signerKey(cmd *cobra.Command, gate *enforce.Gate, p *policy.Policy) (*person.Key, error) {
	active, err := activePolicy(cmd.Context(), gate)
	if err != nil {
		return nil, err
	}
	var listed []string
	for _, who := range cmp.Or(active, p).People() {
		listed = append(listed, who.Key)
	}
	return o.personKey(listed)
}

// asSigner is withVersion with a person's key.
func (o *options) asSigner(cmd *cobra.Command, name string, use func(*registry.Registry, *registry.Version, *person.Key) error) error {
	return o.withVersion(cmd, name, func(gate *enforce.Gate, v *registry.Version) error {
		p, err := gate.Registry().Policy(cmd.Context(), v)
		if err != nil {
			return err
		}
		key, err := o.signerKey(cmd, gate, p)
		if err != nil {
			return err
		}
		return use(gate.Registry(), v, key)
	})
}

func signCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "sign VERSION", Short: "See a version's replay, and sign that it should follow the active one", Args: cobra.ExactArgs(1)}
	o.personFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.asSigner(cmd, args[0], func(r *registry.Registry, v *registry.Version, key *person.Key) error {
			if err := o.showSigner(cmd, r, v); err != nil {
				return err
			}
			return tellVersion(r.Sign(cmd.Context(), v.Number, key))
		})
	}
	return cmd
}

func rollbackCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use: "rollback [VERSION]", Args: cobra.MaximumNArgs(1),
		Short: "Sign for going back to the previous version, which the last signature promotes",
	}
	o.personFlags(cmd)
	hurry := cmd.Flags().Bool("no-replay", false, "do not wait for the version's replay")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.asSigner(cmd, append(args, "previous")[0], func(r *registry.Registry, v *registry.Version, key *person.Key) error {
			if len(v.Promotions) == 0 {
				return fmt.Errorf("version %d has never been active", v.Number)
			}
			if v.Missing != "" {
				if !*hurry {
					if err := o.showSigner(cmd, r, v); err != nil {
						return err
					}
				}
				if _, err := r.Sign(cmd.Context(), v.Number, key); err != nil {
					return err
				}
			}
			return tellVersion(r.Promote(cmd.Context(), v.Number))
		})
	}
	return cmd
}

// replayVersion returns nil for the active version, which nobody is asked to
// sign. A log that cannot be replayed is told of, and must not stop a rollback.
func (o *options) replayVersion(cmd *cobra.Command, r *registry.Registry, v *registry.Version) (*replay.Report, error) {
	if v.Stage == registry.Active {
		return nil, nil
	}
	p, err := r.Policy(cmd.Context(), v)
	if err != nil {
		return nil, err
	}
	report, err := o.replay(cmd, p, replay.Config{})
	if err != nil && cmd.Context().Err() == nil {
		complain(fmt.Errorf("there is no replay to show: %w", err))
		return nil, nil
	}
	return report, err
}

// listedForSigners keeps a version's replay to about a screen.
const listedForSigners = 5

// showSigner prints a version's replay. At a terminal it then asks whether to sign, if anything would change.
func (o *options) showSigner(cmd *cobra.Command, r *registry.Registry, v *registry.Version) error {
	report, err := o.replayVersion(cmd, r, v)
	if report == nil {
		return err
	}
	if err := printReplay(report, listedForSigners); err != nil || report.Changed+report.Unjudged == 0 || !isTerminal(os.Stdin) {
		return err
	}
	fmt.Fprintf(os.Stderr, "\nSign version %d? [y/N] ", v.Number)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return exit{statusFailed, errors.New("not signed")}
	}
	return nil
}
