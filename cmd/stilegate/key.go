package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
)

func keyCommand() *cobra.Command {
	return group("key", "Make, inspect, rotate and revoke keys", makeKeyCommand(), inspectKeyCommand(), rotateKeyCommand(), revokeKeyCommand())
}

func parseKey(text string) (key identity.PublicKey, err error) {
	err = key.UnmarshalText([]byte(text))
	return key, err
}

func makeKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "make FILE", Short: "Write a new private key to a file, and print its public key", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			key := identity.GenerateKey()
			if err := key.Save(args[0]); err != nil {
				return err
			}
			fmt.Println(key.PublicKey())
			return nil
		},
	}
}

func inspectKeyCommand() *cobra.Command {
	var o options
	var agent string
	cmd := &cobra.Command{
		Use: "inspect [FILE]", Short: "List the authority's keys, or print the public key of a file or an agent", Args: cobra.MaximumNArgs(1),
	}
	o.stateFlag(cmd)
	o.jsonFlag(cmd)
	cmd.Flags().StringVar(&agent, "agent", "", "print the default key of the agent with this `id`")
	printKey := func(key identity.PublicKey) error {
		if o.json {
			return printJSON(map[string]identity.PublicKey{"key": key})
		}
		fmt.Println(key)
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			key, err := identity.LoadKey(args[0])
			if err != nil {
				return err
			}
			return printKey(key.PublicKey())
		}
		return o.withState(cmd, func(gate *enforce.Gate) error {
			if agent != "" {
				key, err := gate.Authority().AgentKey(cmd.Context(), agent)
				if err != nil {
					return err
				}
				return printKey(key)
			}
			keys, err := gate.Authority().Keys(cmd.Context())
			if err != nil {
				return err
			}
			return output(&o, keys, func(keys []identity.KeyInfo) error { return printKeys(keys, gate.Store().Now()) })
		})
	}
	return cmd
}

func printKeys(keys []identity.KeyInfo, now time.Time) error {
	t := newTable("STATUS", "CREATED", "RETIRES", "KEY")
	for _, k := range keys {
		status := "retired"
		switch {
		case k.Revoked:
			status = "revoked"
		case k.Retires.IsZero():
			status = "signing"
		case k.Retires.After(now):
			status = "accepted"
		}
		t.row(status, stamp(k.Created), stamp(k.Retires), k.Key.String())
	}
	return t.flush()
}

func rotateKeyCommand() *cobra.Command {
	var o options
	var log bool
	var to string
	overlap := 24 * time.Hour
	cmd := &cobra.Command{
		Use: "rotate", Short: "Give the authority or the log a new key, and print its public key", Args: cobra.NoArgs,
	}
	o.stateFlag(cmd)
	cmd.Flags().BoolVar(&log, "log", false, "rotate the log's key, not the authority's")
	cmd.Flags().StringVar(&to, "to", "", "the `file` of the new private key (default: derive one from the secret)")
	cmd.Flags().Var(span{&overlap}, "overlap", "how long the old key stays good")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		next, err := loadSigner(to)
		if err != nil {
			return err
		}
		return o.withState(cmd, func(gate *enforce.Gate) (err error) {
			var key any
			if log {
				key, err = gate.Log().Rotate(cmd.Context(), next, overlap)
			} else {
				key, err = gate.Authority().Rotate(cmd.Context(), next, overlap)
			}
			if err == nil {
				fmt.Println(key)
			}
			return err
		})
	}
	return cmd
}
