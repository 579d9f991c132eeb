// Stilegate checks policies, judges calls, and reads the audit log.
//
// Its exit status is 0 when it is done, 1 when a check failed, and 2 for bad
// usage or input.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/audit"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	status := exitStatus(rootCommand().ExecuteContext(ctx))
	leaveFleet()
	os.Exit(status)
}

func rootCommand() *cobra.Command {
	root := group("stilegate", "Decide what AI agents may do, and prove it afterwards")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Write a policy", initCommand(), checkCommand(), radiusCommand(), diffCommand(), reviewCommand(), replayCommand(), policyCommand())
	section("Put calls through the gate", evalCommand(), runCommand(), mcpCommand(), serveCommand())
	section("Oversee", approvalsCommand(), freezeCommand(), unfreezeCommand(), frozenCommand(), budgetCommand(), alertsCommand(), auditCommand(), loginCommand())
	section("Keys and state", credentialCommand(), keyCommand(), tokenCommand(), stateCommand())
	prepare(root)
	// So that a script can pass the same flags to every command. One that takes
	// no policy goes by what the gate has stored.
	root.PersistentFlags().String("policy", "", "")
	root.PersistentFlags().Lookup("policy").Hidden = true
	root.SilenceErrors, root.SilenceUsage = true, true
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.SetFlagErrorFunc(badFlag)
	return root
}

// prepare gives cmd and those below it their completion, and the checks of their usage.
func prepare(cmd *cobra.Command) {
	complete(cmd)
	countArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if countArgs != nil && countArgs(cmd, args) != nil {
			return badArguments(cmd, args)
		}
		// An unset variable in a script must not choose a default, or skip a check.
		for _, name := range []string{"state", "role", "session", "task", "key", "checkpoint"} {
			if f := cmd.Flag(name); f != nil && f.Changed && strings.TrimSpace(f.Value.String()) == "" {
				return fmt.Errorf("--%s is empty", name)
			}
		}
		return nil
	}
	for _, sub := range cmd.Commands() {
		prepare(sub)
	}
}

// group returns a command that only holds others. Without one of them it is bad usage.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknownCommand(cmd, args[0])
		}
		fmt.Fprint(os.Stderr, cmd.UsageString())
		return exit{status: statusBadInput}
	}}
	cmd.AddCommand(commands...)
	return cmd
}

const (
	statusFailed   = 1
	statusBadInput = 2
)

// An exit ends the program with a status of its own, and says why if it has an error.
type exit struct {
	status int
	err    error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

func exitStatus(err error) int {
	if err == nil {
		return 0
	}
	e, ok := errors.AsType[exit](err)
	if !ok {
		e = exit{statusBadInput, err}
		if errors.Is(err, audit.ErrCorrupt) {
			e.status = statusFailed
		}
	}
	if e.err != nil {
		complain(e.err)
	}
	return e.status
}

// closing returns a command's error, unless what it used could not be closed.
func closing(err, closeErr error) error {
	if closeErr == nil {
		return err
	}
	exitStatus(err)
	return closeErr
}

// failedIf makes an error of type E a failed check, not bad input.
func failedIf[E error](err error) error {
	if _, ok := errors.AsType[E](err); ok {
		return exit{statusFailed, err}
	}
	return err
}
