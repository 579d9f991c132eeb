package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
)

// withState attaches to a state that exists, for a command that runs no call.
func (o *options) withState(cmd *cobra.Command, use func(*enforce.Gate) error) error {
	if err := o.needState(); err != nil {
		return err
	}
	return o.with(cmd, enforce.Attach, use)
}

func (o *options) with(cmd *cobra.Command, open func(context.Context, enforce.Config) (*enforce.Gate, error), use func(*enforce.Gate) error) error {
	config, err := o.config()
	if err != nil {
		return err
	}
	gate, err := open(cmd.Context(), config)
	if err != nil {
		return err
	}
	return closing(use(gate), gate.Close())
}

// needState keeps a command from making a state at a mistyped path, where a
// freeze would seem to work and stop nobody.
func (o *options) needState() error {
	if o.onFleet() {
		return o.needFleet()
	}
	if notAFolder.MatchString(o.state) {
		return errNotAState
	}
	// An empty folder was made for the purpose. An export has only the checkpoint.
	if files, err := os.ReadDir(o.state); errors.Is(err, fs.ErrPermission) || err == nil && len(files) == 0 {
		return err
	}
	if isState(o.state) {
		return nil
	}
	for _, near := range []string{filepath.Join(o.state, defaultState), filepath.Join("..", defaultState)} {
		if isState(near) {
			return fmt.Errorf("there is no state at %s: did you mean --state %s?", o.state, near)
		}
	}
	return errors.New("there is no state at " + o.state + ": name its folder with --state")
}

func isState(dir string) bool {
	return len(regularFiles(filepath.Join(dir, "state.db"), filepath.Join(dir, "log", "checkpoint"))) > 0
}

// needSameState keeps a command in the wrong folder from starting a second state
// for a policy, which would know nothing of the first one's freezes and spending.
func (o *options) needSameState() error {
	beside := filepath.Join(filepath.Dir(o.policy), defaultState)
	if o.state != defaultState || o.cmd.Flags().Changed("state") || isState(o.state) || !isState(beside) {
		return nil
	}
	return fmt.Errorf("there is no state here, and one beside the policy: give --state %s for that one, or --state %s for a new one", beside, defaultState)
}

// withLog hands use the log's storage, and its secret if there is one to be had.
func (o *options) withLog(use func(storage audit.Storage, secret []byte) error) error {
	if err := o.needState(); err != nil {
		return err
	}
	config, err := (&options{state: o.state, secretless: true}).config()
	if err != nil {
		return err
	}
	storage, secret, err := config.Audit()
	if err != nil {
		return err
	}
	if o.onFleet() && config.Secret == nil {
		secret = nil // that of a state folder which happens to be here
	}
	return closing(use(storage, secret), storage.Close())
}

// onState gives cmd the flag --state, and has it run attached to that state.
func (o *options) onState(cmd *cobra.Command, run func(ctx context.Context, gate *enforce.Gate, args []string) error) *cobra.Command {
	o.stateFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return o.withState(cmd, func(gate *enforce.Gate) error { return run(cmd.Context(), gate, args) })
	}
	return cmd
}

// needOwnLog fails unless the state has a log, and its secret is at hand.
// Opening a state would otherwise make them, as in the folder of an export.
func (o *options) needOwnLog(ctx context.Context, whyTheSecret string) error {
	return o.withLog(func(storage audit.Storage, secret []byte) error {
		_, err := audit.Key(ctx, storage)
		if err == nil && secret == nil {
			err = errors.New(whyTheSecret + ", and so needs the state's secret: set STILEGATE_SECRET")
		}
		return err
	})
}

// activePolicy returns the state's active version, or nil.
func activePolicy(ctx context.Context, gate *enforce.Gate) (*policy.Policy, error) {
	live, err := gate.Registry().Follow(ctx, new(registry.Live))
	if err != nil {
		return nil, err
	}
	return live.Policy, nil
}
