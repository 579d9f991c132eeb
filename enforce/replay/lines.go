package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

// A Summary counts the lines that [Lines] answered.
type Summary struct {
	Lines      int
	Mismatches int // lines that wanted another verdict
	Errors     int // lines that were no call, or that the gate could not judge
}

// Lines judges JSON Lines of calls, and writes one line of JSON for each, in
// order. Blank lines get no answer. Answers are written, with their decisions
// on disk, before more input is awaited, so a program can converse through a
// pipe. A line's mismatch or error goes to report, and the run goes on.
func Lines(ctx context.Context, e *enforce.Evaluator, in io.Reader, out io.Writer, report func(line int, problem error)) (Summary, error) {
	s := &stream{ctx: ctx, evaluator: e, in: in, out: out}
	answers := json.NewEncoder(&s.pending)
	answers.SetEscapeHTML(false)

	var sum Summary
	lines := readLines(s)
	for lines.next() {
		if ctx.Err() != nil {
			return sum, errors.Join(fmt.Errorf("stopped before line %d: %w", lines.number, context.Cause(ctx)), s.flush())
		}
		var answer enforce.Answer
		var err error
		if lines.bad != nil {
			err = fmt.Errorf("%w: %w", enforce.ErrNoCall, lines.bad)
			answer.Rule, answer.Reason = verdict.GuardArgs, err.Error()
		} else {
			answer, err = e.Eval(context.WithoutCancel(ctx), lines.text) // a line is judged whole or not at all
		}
		sum.Lines++
		if err != nil {
			sum.Errors++
			report(lines.number, err)
		} else if answer.Want != nil {
			sum.Mismatches++
			report(lines.number, fmt.Errorf("wants %s and gets %s (%s)", answer.Want, answer.Verdict, answer.Rule))
		}
		if err := answers.Encode(&answer); err != nil {
			return sum, err
		}
	}
	return sum, errors.Join(lines.failure(), s.flush())
}

// A stream hands over the pending answers each time that it needs more input,
// so that one sync of the log serves all the lines that came together.
type stream struct {
	ctx       context.Context
	evaluator *enforce.Evaluator
	in        io.Reader
	out       io.Writer
	pending   bytes.Buffer
	buffer    [64 << 10]byte
	unread    []byte
}

func (s *stream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.flush(); err != nil {
			return 0, err
		}
		n, err := s.in.Read(s.buffer[:])
		if n == 0 {
			return 0, err
		}
		s.unread = s.buffer[:n]
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) flush() error {
	if s.pending.Len() == 0 {
		return nil
	}
	defer s.pending.Reset()
	if err := s.evaluator.Sync(context.WithoutCancel(s.ctx)); err != nil {
		return fmt.Errorf("answers are withheld, since their decisions could not be recorded: %w", err)
	}
	_, err := s.pending.WriteTo(s.out)
	return err
}
