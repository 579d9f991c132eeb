package expr

import (
	"fmt"

	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// An Env checks and compiles the expressions of one policy. It is safe for
// concurrent use.
type Env struct {
	numbers numberKinds
}

// numberKinds holds, by an argument's name and then by tool, whether the
// catalogue makes it a kDouble or a kInt.
type numberKinds map[string]map[string]kind

// NewEnv returns an Env in which, in calls of a tool, the arguments that numbers
// lists for it are doubles, whatever Go number the action holds, and those that
// integers lists are ints, if the action holds a whole number such as 2.0.
func NewEnv(numbers, integers map[string][]string) *Env {
	e := &Env{numberKinds{}}
	e.declare(numbers, kDouble)
	e.declare(integers, kInt)
	return e
}

func (e *Env) declare(byTool map[string][]string, k kind) {
	for tool, names := range byTool {
		for _, name := range names {
			if e.numbers[name] == nil {
				e.numbers[name] = map[string]kind{}
			}
			e.numbers[name][tool] = k
		}
	}
}

// An Issue is a fault in the text of an expression.
type Issue struct {
	Line, Column int // inside the expression, in characters, from 1
	Message      string
}

func (i *Issue) Error() string { return fmt.Sprintf("%d:%d: %s", i.Line, i.Column, i.Message) }

// A Checked is an expression that parses and is well typed. It is large: what
// is compiled from it does not keep it.
type Checked struct{ ast *ast.AST }

// Check parses and checks an expression over tool, args, agent, session,
// carried, facts and now. Its error is an [*Issue].
func (e *Env) Check(source string) (*Checked, error) { return parse(dialect().plain, source) }

// CheckResult is [Env.Check] for an expression that also sees result.
func (e *Env) CheckResult(source string) (*Checked, error) {
	return parse(dialect().withResult, source)
}

// AST returns the checked tree, with macros expanded. Do not change it.
func (c *Checked) AST() *ast.AST { return c.ast }

// Type returns the static type: dyn if only a run can tell.
func (c *Checked) Type() *types.Type { return c.ast.GetType(c.ast.Expr().ID()) }

func parse(env *checker.Env, source string) (*Checked, error) {
	text := common.NewTextSource(source)
	parsed, errs := dialect().parser.Parse(text)
	if faults := errs.GetErrors(); len(faults) > 0 {
		return nil, issueOf(faults[0])
	}
	tree, errs := checker.Check(parsed, text, env)
	if len(errs.GetErrors()) == 0 {
		dialect().validate(tree, errs)
	}
	if faults := errs.GetErrors(); len(faults) > 0 {
		return nil, issueOf(faults[0])
	}
	return &Checked{tree}, nil
}

func issueOf(e *common.Error) *Issue {
	return &Issue{max(e.Location.Line(), 1), max(e.Location.Column(), 0) + 1, e.Message}
}
