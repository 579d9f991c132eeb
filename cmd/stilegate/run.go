package main

import (
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/sandbox"
)

func runCommand() *cobra.Command {
	var o options
	var session enforce.SessionConfig
	var limits sandbox.Limits
	var unconfined bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run one command through the gate and the sandbox",
		Long: "Run one command through the gate and the sandbox.\n\n" +
			"The exit status is the command's own, 1 if it was refused or passed a limit, and 2 if it could not start.",
		Args: cobra.MinimumNArgs(1),
	}
	o.policyFlag(cmd)
	o.stateFlag(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&session.Role, "role", "", "the `role` to run it in")
	flags.StringVar(&session.Agent, "agent", "", "the agent's `id`")
	flags.StringVar(&session.ID, "session", "", "the `id` of a session to go on with")
	flags.Var(span{&limits.Time}, "timeout", "kill it after this `time` (default 10m)")
	flags.BoolVar(&unconfined, "unconfined", false, "run it without a sandbox, and say so in the log")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := o.config()
		if err != nil {
			return err
		}
		if err := needRole(config.Policy, "role", session.Role); err != nil {
			return err
		}
		config.Limits, config.Unconfined = limits, unconfined
		gate, err := enforce.Open(cmd.Context(), config)
		if err != nil {
			return err
		}
		ctx, s, err := gate.Start(cmd.Context(), session)
		if err != nil {
			return closing(runStatus(err, false), gate.Close())
		}
		run := gate.Command(ctx, args[0], args[1:]...)
		run.Stdin, run.Stdout, run.Stderr = os.Stdin, os.Stdout, os.Stderr
		err = run.Run()
		return closing(runStatus(err, run.ProcessState != nil), errors.Join(s.Close(), gate.Close()))
	}
	return cmd
}

func runStatus(err error, ran bool) error {
	_, refused := errors.AsType[*enforce.Refusal](err)
	switch own, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return nil
	case exited && own.ExitCode() > 0 && !errors.Is(err, enforce.ErrRan):
		return exit{status: own.ExitCode()}
	case refused || ran:
		return exit{statusFailed, err}
	}
	return err
}
