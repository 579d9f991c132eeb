package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
)

func evalCommand() *cobra.Command {
	var o options
	var explain bool
	cmd := &cobra.Command{
		Use:   "eval [FILE]",
		Short: "Judge JSON Lines of calls with the whole gate, and run none",
		Long: `Judge JSON Lines of calls, from FILE or standard input, and run none.

A line has "tool" and "args", and may have "session", "task", "parent", "agent",
"facts", "time", "result" and "want". Each is answered by one line with
"verdict", "rule" and "reason". The status is 1 if a line wanted another
verdict, and 2 if a line was no call.`,
		Example: `  echo '{"tool": "refund", "args": {"amount": 900}}' | stilegate eval`,
		Args:    cobra.MaximumNArgs(1),
	}
	o.policyFlag(cmd)
	cmd.Flags().StringVar(&o.state, "state", "", "log decisions and spend budgets in this `folder` or postgres:// URL (default: keep nothing)")
	cmd.Flags().BoolVar(&explain, "explain", false, "list every rule that matched or failed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := o.config()
		if err != nil {
			return err
		}
		return withInput(cmd.Context(), append(args, "-")[0], func(in *input) error {
			return withEvaluator(cmd.Context(), config, o.state != "", func(e *enforce.Evaluator) error {
				e.Explain = explain
				return closing(evalLines(cmd.Context(), e, in), e.Close())
			})
		})
	}
	return cmd
}

func withEvaluator(ctx context.Context, config enforce.Config, keep bool, use func(*enforce.Evaluator) error) error {
	if !keep {
		e, err := enforce.DryRun(ctx, config)
		if err != nil {
			return err
		}
		return use(e)
	}
	config.Buffered = true // replay.Lines syncs the log before it answers
	gate, err := enforce.Open(ctx, config)
	if err != nil {
		return err
	}
	return closing(use(gate.Evaluator()), gate.Close())
}

func evalLines(ctx context.Context, e *enforce.Evaluator, in *input) error {
	var hint error
	sum, err := replay.Lines(ctx, e, in, os.Stdout, func(line int, problem error) {
		if in.hide(); errors.Is(problem, enforce.ErrNoCall) {
			hint = errors.New("eval reads one JSON object on each line")
		}
		complain(fmt.Errorf("line %d: %w", line, problem))
	})
	switch {
	case err != nil:
		return err
	case sum.Errors > 0:
		return exit{statusBadInput, hint}
	case sum.Mismatches > 0:
		return exit{status: statusFailed}
	}
	return nil
}
