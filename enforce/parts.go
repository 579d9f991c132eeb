package enforce

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// Parts is all that a framework's type of result would show the agent, without
// the wrapping. Every part gets the call's labels.
type Parts struct {
	// Structured is the policy's result. If it is nil, Texts are, one a line.
	Structured any
	Texts      []string
	// Rest are other JSON values, such as images.
	Rest []any
	// Failed says that the answer is the tool's own word of failure.
	Failed bool
}

var errToolFailed = errors.New("the tool failed")

// DoParts is [Gate.Do] for a result of any type. split tells the gate what is
// in a result that came without an error.
func DoParts[Out any](ctx context.Context, g *Gate, tool string, args any,
	fn func(ctx context.Context, judged json.RawMessage) (Out, error), split func(Out) Parts,
) (none Out, _ error) {
	c := borrowCall(tool, args)
	defer c.giveBack()
	if err := c.begin(ctx, g); err != nil {
		return none, err
	}
	out, err := fn(c.ctx, c.judged)
	if err != nil {
		_, err = c.End(nil, err)
		return none, err
	}
	ok, err := c.endParts(split(out), nil)
	if !ok {
		return none, err
	}
	return out, err
}

func (c *Call) endParts(p Parts, err error) (ok bool, _ error) {
	result, rest := canon.JoinParts(p.Structured, p.Texts, p.Rest)
	if err != nil || !p.Failed {
		return c.EndWith(result, rest, err)
	}
	if ok, err = c.EndWith(result, rest, errToolFailed); !errors.Is(err, ErrRan) {
		err = nil // the answer itself says so
	}
	return ok, err
}

// Stream is [DoParts] for a tool that answers in pieces. open starts the tool:
// next returns its pieces and then [io.EOF], and stop is called once at the end.
//
// Range over the pieces exactly once, since the call lasts until then. Each is
// labelled before it is yielded, and their texts together are the call's result.
// An error comes last: the tool's, [ErrRan], or the cause of a freeze or timeout.
func Stream[T any](ctx context.Context, g *Gate, tool string, args any,
	open func(ctx context.Context, judged json.RawMessage) (next func() (T, error), stop func(), err error), split func(T) Parts,
) (pieces iter.Seq2[T, error], _ error) {
	c, err := g.Begin(ctx, tool, args)
	if err != nil {
		return nil, err
	}
	s := &streamed{Call: c}
	defer func() {
		if pieces == nil {
			s.abandon()
		}
	}()
	next, stop, err := open(c.ctx, c.judged)
	if err != nil {
		_, err = c.End(nil, err)
		return nil, err
	}
	return func(yield func(T, error) bool) {
		var none T
		if c.ended.Load() {
			yield(none, errEnded)
			return
		}
		defer s.abandon()
		defer stop()
		for {
			piece, err := next()
			if c.ctx.Err() != nil { // a tool may ignore its context, or just stop early
				err = context.Cause(c.ctx)
			} else if err == nil {
				err = s.add(split(piece))
			}
			if err != nil {
				if err = s.finish(err); err != nil {
					yield(none, err)
				}
				return
			}
			if !yield(piece, nil) {
				return
			}
		}
	}, nil
}

// A streamed call gathers its pieces into one result.
type streamed struct {
	*Call
	text  strings.Builder
	whole Parts
}

func (s *streamed) add(p Parts) error {
	result, rest := canon.JoinParts(p.Structured, p.Texts, p.Rest)
	s.text.Write(result)
	s.whole.Failed = s.whole.Failed || p.Failed
	if rest != nil {
		s.whole.Rest = append(s.whole.Rest, json.RawMessage(rest))
	}
	if err := s.show(result, rest); err != nil {
		return errors.Join(ErrRan, err)
	}
	return nil
}

func (s *streamed) finish(err error) error {
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		err = nil
	}
	s.whole.Texts = []string{s.text.String()}
	_, err = s.endParts(s.whole, err)
	return err
}

// abandon ends a call whose reader stopped early, or whose tool panicked. What
// was read is labelled as a whole, since a value may span two pieces.
func (s *streamed) abandon() {
	if !s.ended.Load() {
		_, _ = s.end(&outcome{result: []byte(s.text.String()), abandoned: true, unknown: true}) // nobody is left to tell
	}
}
