package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/verdict"
)

// targetFlags adds the flags that say whom a freeze covers, and returns a
// function that reads them.
func targetFlags(cmd *cobra.Command) func() (verdict.Frozen, error) {
	named := []verdict.Extent{verdict.PerSession, verdict.PerTask, verdict.PerAgent, verdict.PerRole}
	flags := []string{"all"}
	all := cmd.Flags().Bool("all", false, "the whole fleet")
	for _, extent := range named {
		flags = append(flags, extent.String())
		cmd.Flags().String(extent.String(), "", "the "+extent.String()+" of this `name`")
	}
	cmd.MarkFlagsOneRequired(flags...)
	cmd.MarkFlagsMutuallyExclusive(flags...)
	return func() (verdict.Frozen, error) {
		for _, extent := range named {
			if flag := cmd.Flag(extent.String()); flag.Changed {
				return verdict.Frozen{Extent: extent, Name: flag.Value.String()}, nil
			}
		}
		if !*all {
			return verdict.Frozen{}, errors.New("--all=false names nobody")
		}
		return verdict.Frozen{Extent: verdict.PerFleet}, nil
	}
}

func freezeCommand() *cobra.Command {
	var o options
	var reason, by string
	cmd := &cobra.Command{Use: "freeze", Short: "Stop a session, task, agent, role or the fleet until a person lifts it", Args: cobra.NoArgs}
	o.stateFlag(cmd)
	target := targetFlags(cmd)
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the log and the alert")
	cmd.Flags().StringVar(&by, "by", "owner", "who or what freezes, such as a watchdog's `name`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		f, err := target()
		if err != nil {
			return err
		}
		f.Reason, f.By = reason, by
		return o.withState(cmd, func(gate *enforce.Gate) error {
			if err = gate.Freeze(cmd.Context(), f); err == nil {
				fmt.Println("froze", text(f.String()))
			}
			return err
		})
	}
	return cmd
}

func unfreezeCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{Use: "unfreeze", Short: "Lift one freeze", Args: cobra.NoArgs}
	o.personFlags(cmd)
	target := targetFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		f, err := target()
		if err != nil {
			return err
		}
		return o.asPerson(cmd, func(gate *enforce.Gate, key *person.Key) error {
			if err := gate.Unfreeze(cmd.Context(), f.Extent, f.Name, key); errors.Is(err, approval.ErrNeedsKey) {
				return err
			} else if err != nil {
				return fmt.Errorf("%w; stilegate frozen lists the freezes", err)
			}
			fmt.Println("lifted the freeze of", text(f.String()))
			return nil
		})
	}
	return cmd
}

func frozenCommand() *cobra.Command {
	return listing(&cobra.Command{Use: "frozen", Short: "List the freezes in force"},
		func(ctx context.Context, gate *enforce.Gate) ([]verdict.Frozen, error) { return gate.Frozen(ctx) },
		func(f verdict.Frozen) []string { return []string{f.String(), stamp(f.Time), f.By, f.Reason} },
		"WHO", "SINCE", "BY", "REASON")
}
