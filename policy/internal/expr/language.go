package expr

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

// A language is the dialect of CEL that policies are written in. It drives
// cel-go's parser, checker and validators itself, since an Env cannot use the
// Pratt parser, which is several times as fast as the default one.
type language struct {
	env               *cel.Env
	parser            *parser.Parser
	plain, withResult *checker.Env
	functions         map[string]*function
}

var dialect = sync.OnceValue(func() *language {
	env := must(cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Network(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.Variable("tool", cel.StringType),
		cel.Variable("args", objectType),
		cel.Variable("agent", cel.ObjectType("Agent")),
		cel.Variable("session", cel.ObjectType("Session")),
		cel.Variable("carried", stringsType),
		cel.Variable("facts", objectType),
		cel.Variable("now", cel.TimestampType)))
	return &language{
		env:        env,
		parser:     must(parser.NewParser(parser.EnablePrattParser(true), parser.EnableOptionalSyntax(true), parser.Macros(env.Macros()...))),
		plain:      must(checkerOf(env)),
		withResult: must(checkerOf(env, decls.NewVariable("result", cel.DynType))),
		functions:  functionsOf(env),
	}
})

func checkerOf(env *cel.Env, more ...*decls.VariableDecl) (*checker.Env, error) {
	c := must(checker.NewEnv(env.Container, records{env.CELTypeProvider()}, checker.CrossTypeNumericComparisons(true)))
	functions := slices.DeleteFunc(slices.Collect(maps.Values(env.Functions())), (*decls.FunctionDecl).IsDeclarationDisabled)
	return c, errors.Join(c.AddIdents(slices.Concat(env.Variables(), more)...), c.AddFunctions(functions...))
}

// validate adds to errs the literals that are no pattern, time, address or format.
// Each validator walks the whole tree, so they run only if it could hold one.
func (l *language) validate(tree *ast.AST, errs *common.Errors) {
	for _, reference := range tree.ReferenceMap() {
		if slices.ContainsFunc(reference.OverloadIDs, parsesText) {
			for _, v := range l.env.Validators() {
				v.Validate(l.env, defaults{}, tree, cel.NewIssuesWithSourceInfo(errs, tree.SourceInfo()))
			}
			return
		}
	}
}

// defaults is the validators' configuration.
type defaults struct{}

func (defaults) GetOrDefault(_ string, value any) any { return value }

func parsesText(overload string) bool {
	return strings.HasPrefix(overload, "matches") || strings.HasPrefix(overload, "string_to_") ||
		overload == "string_format" || overload == "int64_to_timestamp"
}

// must is for errors that only a fault in this package can cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	objectType  = types.NewMapType(types.StringType, types.DynType)
	stringsType = types.NewListType(types.StringType)
)

// A field is a part of agent or session.
type field struct {
	typ  *types.Type
	read func(*frame) value
}

// recordFields holds the fields of each record type.
var recordFields = map[string]map[string]field{
	"Agent": {
		"id":    {types.StringType, func(f *frame) value { return ofString(f.Agent.ID) }},
		"role":  {types.StringType, func(f *frame) value { return ofString(f.Agent.Role) }},
		"level": {types.IntType, func(f *frame) value { return ofInt(int64(f.Agent.Level)) }},
	},
	"Session": {
		"id":     {types.StringType, func(f *frame) value { return ofString(f.Session.ID) }},
		"task":   {types.StringType, func(f *frame) value { return ofString(f.Session.Task) }},
		"labels": {stringsType, func(f *frame) value { return ofSlice(f.Session.Labels) }},
		"seen":   {objectType, func(f *frame) value { return value{kMap, seenMap, goMap[any](f.Session.Seen)} }},
		"calls":  {types.NewMapType(types.StringType, types.IntType), func(f *frame) value { return value{kMap, callsMap, goMap[int](f.Session.Calls)} }},
	},
}

// records tells the checker about recordFields.
type records struct{ types.Provider }

func (r records) FindStructType(name string) (*types.Type, bool) {
	if recordFields[name] != nil {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	return r.Provider.FindStructType(name)
}

func (r records) FindStructFieldType(name, fieldName string) (*types.FieldType, bool) {
	if f, ok := recordFields[name][fieldName]; ok {
		return &types.FieldType{Type: f.typ}, true
	}
	return r.Provider.FindStructFieldType(name, fieldName)
}
