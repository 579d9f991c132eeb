package enforce

import (
	"container/list"
	"context"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/line"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// An Evaluator takes calls that are described as lines of JSON through the
// whole gate, and runs none of them. It is for one goroutine.
//
// A line has "tool" and "args", and may have "session", "task", "parent",
// "agent", "facts", "time", "result" and "want". A line that leaves out its
// session's agent, task, parent or facts has those of its last line, in any run.
//
// Of more than 4,096 sessions the idlest is closed, and its next line goes on as
// in a later run: one with a parent also gets what that has learned meanwhile.
type Evaluator struct {
	// Explain adds the rules that matched or failed to each answer.
	Explain bool

	gate    *Gate
	ownGate bool
	current map[string]*conversation // by session id
	all     map[conversationKey]*conversation
	idle    list.List // of every open conversation, by its last use
}

// An Answer is the gate's decision on one line.
type Answer struct {
	verdict.Decision
	Rules []policy.Finding `json:"rules,omitempty"` // if [Evaluator.Explain] is set
	// ID names the held call, if there is one.
	ID string `json:"id,omitempty"`
	// Want is the verdict that the line expected, if it got another.
	Want *verdict.Verdict `json:"want,omitempty"`
}

// Evaluator returns an evaluator whose decisions are logged and spend budgets.
func (g *Gate) Evaluator() *Evaluator {
	return &Evaluator{gate: g, current: map[string]*conversation{}, all: map[conversationKey]*conversation{}}
}

// DryRun returns an evaluator with a gate of its own, which starts empty and
// keeps nothing. It uses only the Policy, Root and LiveFacts of config.
func DryRun(ctx context.Context, config Config) (*Evaluator, error) {
	if config.Policy == nil {
		return nil, errors.New("the gate needs a policy: set Config.Policy")
	}
	g := &Gate{config: Config{Policy: config.Policy, Root: config.Root, OwnFiles: config.OwnFiles, LiveFacts: config.LiveFacts}}
	if _, err := g.open(ctx, state.Dry()); err != nil {
		return nil, err
	}
	e := g.Evaluator()
	e.ownGate = true
	return e, nil
}

// ErrNoCall marks a line that does not describe a call.
var ErrNoCall = errors.New("the line is no call")

// Eval judges one line. If the call is let through, it ends with the line's
// result. With an error, the answer is a denial.
func (e *Evaluator) Eval(ctx context.Context, text []byte) (Answer, error) {
	l, err := line.Parse(text)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrNoCall, err)
		return e.denial(guard.Args.Because(err.Error()), err)
	}
	answer, err := e.judge(ctx, l)
	if l.Want != nil && *l.Want != answer.Verdict {
		answer.Want = l.Want
	}
	return answer, err
}

func (e *Evaluator) judge(ctx context.Context, l *line.Line) (answer Answer, err error) {
	talk, err := e.conversation(ctx, l)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		answer.Decision = refusal.Decision
		return answer, refusal.cause
	} else if err != nil {
		return e.denial(unjudged, err)
	}
	if l.Session == "" {
		defer func() { err = errors.Join(err, talk.session.Close()) }()
	}

	ctx = talk.context(ctx)
	r := request{tool: l.Tool, args: l.Args, recorded: l.Time}
	if e.Explain {
		answer.Rules = e.gate.explain(ctx, r).Rules
	}
	c, err := e.gate.begin(ctx, r)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		answer.Decision, answer.ID = refusal.Decision, refusal.ID
		return answer, refusal.cause
	} else if err != nil {
		return e.denial(unjudged, err)
	}
	if _, err := c.end(&outcome{result: l.Result, unknown: l.Result == nil, at: l.Time}); err != nil {
		return e.denial(unjudged, err)
	}
	answer.Decision = c.Decision
	return answer, nil
}

var unjudged = guard.Fault.Because("The gate could not judge the line.")

func (e *Evaluator) denial(d *verdict.Decision, cause error) (answer Answer, _ error) {
	answer.Decision = *d
	answer.Policy = e.gate.Policy().ID()
	return answer, cause
}

// Sync makes the decisions so far durable, where the gate's log is buffered.
func (e *Evaluator) Sync(ctx context.Context) error { return e.gate.log.sync(ctx) }

// Close ends the sessions of all lines.
func (e *Evaluator) Close() (err error) {
	for turn := e.idle.Front(); turn != nil; turn = turn.Next() {
		err = errors.Join(err, turn.Value.(*conversation).session.Close())
	}
	if e.ownGate {
		err = errors.Join(err, e.gate.Close())
	}
	return err
}
