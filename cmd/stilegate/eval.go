package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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
		ctx, in := cmd.Context(), os.Stdin
		config, err := o.config()
		if err != nil {
			return err
		}
		if len(args) == 1 && args[0] != "-" {
			if in, err = os.Open(args[0]); err != nil {
				return err
			}
			defer in.Close()
		}
		run := func(e *enforce.Evaluator) error {
			e.Explain = explain
			return closing(evalLines(ctx, e, in), e.Close())
		}
		if o.state == "" {
			e, err := enforce.DryRun(ctx, config)
			if err != nil {
				return err
			}
			return run(e)
		}
		config.Buffered = true // replay.Lines syncs the log before it answers
		gate, err := enforce.Open(ctx, config)
		if err != nil {
			return err
		}
		return closing(run(gate.Evaluator()), gate.Close())
	}
	return cmd
}

func evalLines(ctx context.Context, e *enforce.Evaluator, file *os.File) error {
	in, hide := watchInput(ctx, file)
	defer hide()
	sum, err := replay.Lines(ctx, e, in, os.Stdout, func(line int, problem error) {
		hide()
		complain(fmt.Errorf("line %d: %w", line, problem))
	})
	switch {
	case err != nil:
		return err
	case sum.Errors > 0:
		return exit{status: statusBadInput}
	case sum.Mismatches > 0:
		return exit{status: statusFailed}
	}
	return nil
}

// watchInput reads a file so that a signal ends a read that is waiting, and
// shows progress if the answers are not going to the terminal.
func watchInput(ctx context.Context, file *os.File) (in io.Reader, hide func()) {
	var size int64
	if info, err := file.Stat(); err == nil && !isTerminal(os.Stdout) {
		size = info.Size()
	}
	show, hide := progress("judging")
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(errors.New("interrupted")) })
	go func() {
		_, err := io.Copy(w, file)
		w.CloseWithError(err)
	}()
	return &counter{Reader: r, size: size, show: show}, hide
}

type counter struct {
	io.Reader
	done, size int64
	show       func(done, total int64)
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.done += int64(n)
	c.show(c.done, c.size)
	return n, err
}
