package expr

import (
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// An Env checks and compiles the expressions of one policy. It is safe for
// concurrent use.
type Env struct {
	numbers map[string][]string
}

// NewEnv returns an Env in which the arguments that numbers lists for a tool
// are doubles in calls of that tool, whatever Go number the action holds.
func NewEnv(numbers map[string][]string) *Env {
	return &Env{numbers: numbers}
}

// An Issue is a fault in the text of an expression.
type Issue struct {
	Line, Column int // inside the expression, in characters, from 1
	Message      string
}

func (i *Issue) Error() string { return fmt.Sprintf("%d:%d: %s", i.Line, i.Column, i.Message) }

// A Checked is an expression that parses and is well typed. It is large: what
// is compiled from it does not keep it.
type Checked struct {
	source string
	result bool
	ast    *cel.Ast
}

// Check parses and checks an expression over tool, args, agent, session,
// carried, facts and now. Its error is an [*Issue].
func (e *Env) Check(source string) (*Checked, error) { return check(source, false) }

// CheckResult is [Env.Check] for an expression that also sees result.
func (e *Env) CheckResult(source string) (*Checked, error) { return check(source, true) }

// AST returns the checked tree, with macros expanded. Do not change it.
func (c *Checked) AST() *ast.AST { return c.ast.NativeRep() }

// Type returns the static type: dyn if only a run can tell.
func (c *Checked) Type() *types.Type { return c.ast.OutputType() }

// Position returns the line and column, from 1, of the node with this id.
func (c *Checked) Position(id int64) (line, column int) {
	at := c.AST().SourceInfo().GetStartLocation(id)
	return max(at.Line(), 1), max(at.Column(), 0) + 1
}

func check(source string, result bool) (*Checked, error) {
	tree, issues := languageOf(result).Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, &Issue{max(first.Location.Line(), 1), max(first.Location.Column(), 0) + 1, first.Message}
	}
	return &Checked{source, result, tree}, nil
}

func languageOf(result bool) *cel.Env { return languages()[result] }

var languages = sync.OnceValue(func() map[bool]*cel.Env {
	object := cel.MapType(cel.StringType, cel.DynType)
	base := must(cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Network()))
	plain := must(base.Extend(
		cel.CustomTypeProvider(records{base.CELTypeProvider()}),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.Variable("tool", cel.StringType), cel.Variable("args", object), cel.Variable("facts", object),
		cel.Variable("agent", cel.ObjectType("Agent")), cel.Variable("session", cel.ObjectType("Session")),
		cel.Variable("carried", cel.ListType(cel.StringType)), cel.Variable("now", cel.TimestampType)))
	return map[bool]*cel.Env{false: plain, true: must(plain.Extend(cel.Variable("result", cel.DynType)))}
})

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type records struct{ types.Provider }

var fields = map[string]*types.Type{
	"Agent.id": types.StringType, "Agent.role": types.StringType, "Agent.level": types.IntType,
	"Session.id": types.StringType, "Session.task": types.StringType, "Session.labels": types.NewListType(types.StringType),
	"Session.seen": types.NewMapType(types.StringType, types.DynType), "Session.calls": types.NewMapType(types.StringType, types.IntType),
}

func (r records) FindStructType(name string) (*types.Type, bool) {
	if name == "Agent" || name == "Session" {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	return r.Provider.FindStructType(name)
}

func (r records) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if t, ok := fields[name+"."+field]; ok {
		return &types.FieldType{Type: t}, true
	}
	return r.Provider.FindStructFieldType(name, field)
}
