package main

import (
	"context"
	"encoding/hex"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

const defaultState = ".stilegate"

// options are the flags that commands share. Each command adds those it takes.
type options struct {
	policy string
	state  string
	json   bool
	key    string // a person's

	secretless bool // the command can do without STILEGATE_SECRET
}

func (o *options) policyFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.policy, "policy", "stilegate.yaml", "the policy `file`")
}

func (o *options) stateFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.state, "state", defaultState, "the state `folder`, or a postgres:// URL")
}

func (o *options) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

// config returns the gate's configuration, with the policy if the command takes one.
func (o *options) config() (config enforce.Config, err error) {
	if text := strings.TrimSpace(os.Getenv("STILEGATE_SECRET")); text != "" {
		if config.Secret, err = hex.DecodeString(text); err != nil {
			return config, errors.New("STILEGATE_SECRET must be 32 bytes or more, as hex")
		}
	}
	if config.AuthorityKey, err = loadSigner(os.Getenv("STILEGATE_AUTHORITY_KEY")); err != nil {
		return config, err
	}
	if config.LogKey, err = loadSigner(os.Getenv("STILEGATE_LOG_KEY")); err != nil {
		return config, err
	}
	if o.policy != "" {
		if config.Policy, err = policy.Load(o.policy); err != nil {
			return config, err
		}
	}
	err = o.locate(&config)
	return config, err
}

// withGate opens the gate for the length of use.
func (o *options) withGate(cmd *cobra.Command, use func(*enforce.Gate) error) error {
	return o.with(cmd, enforce.Open, use)
}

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

// closing returns a command's error, unless what it used could not be closed.
func closing(err, closeErr error) error {
	if closeErr == nil {
		return err
	}
	exitStatus(err)
	return closeErr
}

// needState keeps a command that only reads from making a state folder at a mistyped path.
func (o *options) needState() error {
	if o.onFleet() {
		return o.needFleet()
	}
	if notAFolder.MatchString(o.state) {
		return errNotAState
	}
	if _, err := os.Stat(o.state); err != nil {
		return errors.New("there is no state at " + o.state + ": name its folder with --state")
	}
	return nil
}
