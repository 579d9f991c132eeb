package main

import (
	"crypto"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/policy"
)

const (
	defaultPolicy = "stilegate.yaml"
	defaultState  = ".stilegate"
)

// options are the flags that commands share. Each command adds those it takes.
type options struct {
	policy string
	state  string
	json   bool
	key    string // a person's

	cmd        *cobra.Command // set with the flag --policy
	secretless bool           // the command can do without STILEGATE_SECRET
}

func (o *options) policyFlag(cmd *cobra.Command) {
	o.cmd = cmd
	cmd.Flags().StringVar(&o.policy, "policy", defaultPolicy, "the policy `file`")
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
	if o.policy != "" || o.cmd != nil && o.cmd.Flags().Changed("policy") {
		if config.Policy, err = o.loadPolicy(); err != nil {
			return config, err
		}
		if err = o.needSameState(); err != nil {
			return config, err
		}
	}
	err = o.locate(&config)
	return config, err
}

// loadPolicy reads --policy. Where that is empty, or is not given and there is
// no default file, the state's active version stands in.
func (o *options) loadPolicy() (*policy.Policy, error) {
	_, err := os.Lstat(o.policy)
	missing := errors.New("there is no " + defaultPolicy + " here: name a policy with --policy, or write one with stilegate init")
	if o.policy == "" {
		missing = errors.New("--policy is empty, and there is no active version to stand in")
	} else if !errors.Is(err, fs.ErrNotExist) || o.cmd.Flags().Changed("policy") {
		return policy.Load(o.policy)
	}
	state := options{state: o.state}
	if o.state == "" || !o.onFleet() && state.needState() != nil {
		return nil, missing
	}
	var active *policy.Policy
	if err = state.needOwnLog(o.cmd.Context(), "its active version is encrypted"); err == nil {
		err = state.withState(o.cmd, func(gate *enforce.Gate) (err error) {
			active, err = activePolicy(o.cmd.Context(), gate)
			return err
		})
	}
	if active == nil {
		return nil, errors.Join(missing, err)
	}
	return active, err
}

// loadSigner reads a private key's file, and returns nil for no file.
func loadSigner(path string) (crypto.Signer, error) {
	if path == "" {
		return nil, nil
	}
	key, err := identity.LoadKey(path)
	if err != nil {
		return nil, err
	}
	return key, nil
}
