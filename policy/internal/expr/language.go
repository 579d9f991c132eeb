package expr

import (
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

// A language is the dialect of CEL that policies are written in.
type language struct {
	plain, withResult *cel.Env
	parser            *parser.Parser // cel-go's Pratt parser, several times as fast as its default one
	functions         map[string]*function
}

var dialect = sync.OnceValue(func() *language {
	base := must(cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Network()))
	validators := append(slices.Clone(base.Validators()),
		cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals())
	for i, v := range validators {
		validators[i] = onDemand{v}
	}
	plain := must(base.Extend(
		cel.CustomTypeProvider(records{base.CELTypeProvider()}),
		cel.ASTValidators(validators...),
		cel.Variable("tool", cel.StringType),
		cel.Variable("args", objectType),
		cel.Variable("agent", cel.ObjectType("Agent")),
		cel.Variable("session", cel.ObjectType("Session")),
		cel.Variable("carried", stringsType),
		cel.Variable("facts", objectType),
		cel.Variable("now", cel.TimestampType)))
	return &language{
		plain:      plain,
		withResult: must(plain.Extend(cel.Variable("result", cel.DynType))),
		parser:     must(parser.NewParser(parser.EnablePrattParser(true), parser.EnableOptionalSyntax(true), parser.Macros(plain.Macros()...))),
		functions:  functionsOf(plain),
	}
})

// onDemand runs a validator only if the expression has a literal that one might
// refuse. Each walks the whole tree, and together they cost as much as checking.
type onDemand struct{ cel.ASTValidator }

func (v onDemand) Validate(env *cel.Env, config cel.ValidatorConfig, tree *ast.AST, issues *cel.Issues) {
	for _, reference := range tree.ReferenceMap() {
		if slices.ContainsFunc(reference.OverloadIDs, parsesText) {
			v.ASTValidator.Validate(env, config, tree, issues)
			return
		}
	}
}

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
		"calls":  {types.NewMapType(types.StringType, types.IntType), func(f *frame) value { return ofMap(f.Session.Calls) }},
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
