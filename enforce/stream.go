package enforce

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"strings"
)

// Stream is [DoParts] for a tool that answers in pieces. open starts the tool:
// next returns its pieces and then [io.EOF], and stop is called once at the end.
//
// Range over the pieces exactly once, since the call lasts until then. Each is
// labelled before it is yielded, and their texts together are the call's result.
// An error comes last: the tool's, [ErrRan], or the cause of a freeze or timeout.
func Stream[T any](ctx context.Context, g *Gate, tool string, args any,
	open func(ctx context.Context, judged json.RawMessage) (next func() (T, error), stop func(), err error), split func(T) Parts,
) (pieces iter.Seq2[T, error], _ error) {
	c, err := g.begin(ctx, request{tool: tool, args: args})
	if err != nil {
		return nil, err
	}
	s := &streamed{call: c}
	defer func() {
		if pieces == nil {
			s.abandon()
		}
	}()
	next, stop, err := open(c.ctx, c.Judged)
	if err != nil {
		_, err = c.end(&outcome{err: err})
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
	*call
	text  strings.Builder
	whole Parts
}

func (s *streamed) add(p Parts) error {
	o := outcomeOf(p, nil)
	s.text.Write(o.result)
	s.whole.Failed = s.whole.Failed || p.Failed
	if o.rest != nil {
		s.whole.Rest = append(s.whole.Rest, json.RawMessage(o.rest))
	}
	return s.show(&o)
}

func (s *streamed) finish(err error) error {
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		err = nil
	}
	s.whole.Texts = []string{s.text.String()}
	_, err = s.end(new(outcomeOf(s.whole, err)))
	return err
}

// abandon ends a call whose reader stopped early, or whose tool panicked. What
// was read is labelled as a whole, since a value may span two pieces.
func (s *streamed) abandon() {
	if !s.ended.Load() {
		_, _ = s.end(&outcome{result: []byte(s.text.String()), abandoned: true, unknown: true}) // nobody is left to tell
	}
}
