package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"github.com/stilegate/stilegate/verdict"
)

// oracle is plain cel-go. It shares no code with the compiler.
var oracle = sync.OnceValue(func() *cel.Env {
	object, names := cel.MapType(cel.StringType, cel.DynType), cel.ListType(cel.StringType)
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Network(),
		cel.Variable("tool", cel.StringType), cel.Variable("args", object), cel.Variable("facts", object),
		cel.Variable("carried", names), cel.Variable("now", cel.TimestampType),
		cel.Variable("agent.id", cel.StringType), cel.Variable("agent.role", cel.StringType),
		cel.Variable("agent.level", cel.IntType),
		cel.Variable("session.id", cel.StringType), cel.Variable("session.task", cel.StringType),
		cel.Variable("session.labels", names), cel.Variable("session.seen", object),
		cel.Variable("session.calls", cel.MapType(cel.StringType, cel.IntType)))
	if err != nil {
		panic(err)
	}
	return env
})

func oracleProgram(source string, options ...cel.ProgramOption) (cel.Program, error) {
	checked, issues := oracle().Compile(source)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return oracle().Program(checked, options...)
}

func oracleInput(a *verdict.Action) map[string]any {
	return map[string]any{
		"tool": a.Tool, "args": a.Args, "facts": a.Facts, "carried": a.Carried, "now": a.Time,
		"agent.id": a.Agent.ID, "agent.role": a.Agent.Role, "agent.level": a.Agent.Level,
		"session.id": a.Session.ID, "session.task": a.Session.Task, "session.labels": a.Session.Labels,
		"session.seen": a.Session.Seen, "session.calls": a.Session.Calls,
	}
}

// sortedMap makes the oracle's answers repeatable.
type sortedMap struct {
	traits.Mapper
	keys traits.Lister
}

func (m sortedMap) Iterator() traits.Iterator { return m.keys.Iterator() }

func (m sortedMap) IsZeroValue() bool { return m.Size() == types.IntZero }

func sorted(goMap any) ref.Val {
	m := types.DefaultTypeAdapter.NativeToValue(goMap).(traits.Mapper)
	var keys []ref.Val
	for it := m.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int { return int(a.(traits.Comparer).Compare(b).(types.Int)) })
	return sortedMap{m, types.NewRefValList(types.DefaultTypeAdapter, keys)}
}

// show spells a value with its type, so that 1, 1u and 1.0 differ and NaN is NaN.
func show(v ref.Val) string {
	var parts []string
	switch v := v.(type) {
	case nil, *types.Err:
		return "error"
	case types.Double:
		if math.IsNaN(float64(v)) {
			return "NaN"
		}
	case types.Timestamp:
		return v.UTC().String()
	case *types.Optional:
		if v.HasValue() {
			return "some " + show(v.GetValue())
		}
		return "none"
	case ref.Type:
		return "type " + v.TypeName()
	case traits.Lister:
		for it := v.Iterator(); it.HasNext() == types.True; {
			parts = append(parts, show(it.Next()))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case traits.Mapper:
		for it := v.Iterator(); it.HasNext() == types.True; {
			key := it.Next()
			parts = append(parts, show(key)+": "+show(v.Get(key)))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	}
	if v.Type() == types.BoolType {
		return fmt.Sprint(v.Value())
	}
	return fmt.Sprintf("%s(%v)", v.Type().TypeName(), v.Value())
}

// evaluate shows what the compiled expression gives, with CEL's types.
func evaluate(x *Expr, a *verdict.Action) (string, error) {
	f := x.start(a)
	defer f.finish()
	v, err := f.toCEL(x.root.run(f), 0)
	if v == nil {
		return "error", x.root.blame(err).err()
	}
	return show(v), nil
}
