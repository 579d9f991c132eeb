package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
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
	cmd.MarkFlagsMutuallyExclusive(flags...)
	return func() (verdict.Frozen, error) {
		for _, extent := range named {
			if flag := cmd.Flag(extent.String()); flag.Changed {
				return verdict.Frozen{Extent: extent, Name: flag.Value.String()}, nil
			}
		}
		if !*all {
			return verdict.Frozen{}, errors.New("say whom: --session, --task, --agent or --role with a name, or --all for the fleet")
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
				warnIfUnseen(cmd.Context(), gate, f)
			}
			return err
		})
	}
	return cmd
}

// warnIfUnseen catches a mistyped name, whose freeze would seem to work and stop
// nobody. It is no error, since one may freeze what has yet to start.
func warnIfUnseen(ctx context.Context, gate *enforce.Gate, f verdict.Frozen) {
	const depth = 20_000
	if f.Extent == verdict.PerFleet {
		return
	}
	entries, from, _, err := gate.Log().Latest(ctx, audit.Query{Unmasked: true}, audit.Tail{Depth: depth, Content: 1})
	names := map[string]bool{}
	for _, e := range entries {
		names[nameIn(e, f.Extent)] = true
	}
	if err != nil || names[f.Name] {
		return
	}
	where, fix := "the log shows", "Check the name and --state."
	if from > 0 {
		where = fmt.Sprintf("the log's last %d entries show", depth)
	}
	if near := nearest(f.Name, slices.Sorted(maps.Keys(names))); near != "" {
		fix = fmt.Sprintf("Did you mean %q?", near)
	}
	complain(fmt.Errorf("warning: %s no %s at work, so this may stop nobody. %s", where, f, fix))
}

// nameIn returns the session, task, agent or role that an entry shows at work.
func nameIn(e *audit.Entry, extent verdict.Extent) string {
	var who audit.Event
	if d := e.Decision; d != nil {
		who = audit.Event{Agent: d.Agent, Session: d.Session, Task: d.Task}
	} else if e.Kind != audit.KindFreeze && e.Kind != "unfreeze" {
		who = *e.Event
	}
	switch extent {
	case verdict.PerSession:
		return who.Session
	case verdict.PerTask:
		return cmp.Or(who.Task, who.Session)
	case verdict.PerAgent:
		return who.Agent.ID
	}
	return who.Agent.Role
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
