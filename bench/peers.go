package main

import (
	"context"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
	"github.com/cedar-policy/cedar-go"
	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/stilegate/stilegate/verdict"
)

// OPA indexes its rules itself. Every other peer is handed only the rules of the
// call's tool, as a careful user would arrange.

func byTool[T any](w *workload, build func(rule) T) map[string][]T {
	index := map[string][]T{}
	for _, r := range w.rules {
		index[r.tool] = append(index[r.tool], build(r))
	}
	return index
}

func inputs[T any](actions []verdict.Action, convert func(*verdict.Action) T) []T {
	all := make([]T, len(actions))
	for i := range actions {
		all[i] = convert(&actions[i])
	}
	return all
}

func (w *workload) byHand() engine {
	index := byTool(w, func(r rule) rule { return r })
	return engine{"hand-written Go", func(i int) bool {
		a := &w.actions[i]
		path, _ := a.Args["path"].(string)
		amount, _ := a.Args["amount"].(int64)
		for _, r := range index[a.Tool] {
			if r.role == a.Agent.Role && strings.HasPrefix(path, r.prefix) && amount > int64(r.limit) {
				return true
			}
		}
		return false
	}}
}

// floor judges nothing: it finds the rules of the call's tool and reads its two
// arguments, which every engine must also do.
func (w *workload) floor() engine {
	index := byTool(w, func(r rule) rule { return r })
	return engine{"map lookups alone", func(i int) bool {
		a := &w.actions[i]
		path, _ := a.Args["path"].(string)
		amount, _ := a.Args["amount"].(int64)
		return len(index[a.Tool])+len(path) > int(amount)
	}}
}

func celEnv() *cel.Env {
	object := cel.MapType(cel.StringType, cel.DynType)
	return must(cel.NewEnv(ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		cel.Variable("tool", cel.StringType), cel.Variable("role", cel.StringType), cel.Variable("args", object), cel.Variable("agent", object)))
}

func celProgram(env *cel.Env, src string, options ...cel.ProgramOption) cel.Program {
	checked, issues := env.Compile(src)
	check(issues.Err())
	return must(env.Program(checked, options...))
}

// celEngine runs the programs of a call's tool, or those under "" if it has none.
// An error denies, as in a policy.
func celEngine(index map[string][]cel.Program, actions []verdict.Action) engine {
	in := inputs(actions, func(a *verdict.Action) cel.Activation {
		return must(cel.NewActivation(map[string]any{"role": types.String(a.Agent.Role), "args": a.Args}))
	})
	general := index[""]
	return engine{"cel-go", func(i int) bool {
		programs, own := index[actions[i].Tool]
		if !own {
			programs = general
		}
		for _, p := range programs {
			if v, _, _ := p.Eval(in[i]); v != types.False {
				return true
			}
		}
		return false
	}}
}

var optimized = cel.EvalOptions(cel.OptOptimize)

func (w *workload) celGo() engine {
	env := celEnv()
	return celEngine(byTool(w, func(r rule) cel.Program {
		return celProgram(env, fmt.Sprintf("role == %q && args.path.startsWith(%q) && args.amount > %d", r.role, r.prefix, r.limit), optimized)
	}), w.actions)
}

func (w *workload) expr() engine {
	in := inputs(w.actions, func(a *verdict.Action) map[string]any { return map[string]any{"role": a.Agent.Role, "args": a.Args} })
	index := byTool(w, func(r rule) *vm.Program {
		src := fmt.Sprintf("role == %q && args.path startsWith %q && args.amount > %d", r.role, r.prefix, r.limit)
		return must(expr.Compile(src, expr.Env(in[0])))
	})
	var machine vm.VM
	return engine{"expr", func(i int) bool {
		for _, p := range index[w.actions[i].Tool] {
			if must(machine.Run(p, in[i])).(bool) {
				return true
			}
		}
		return false
	}}
}

func (w *workload) cedar() engine {
	index := map[string]*cedar.PolicySet{}
	for tool, rules := range byTool(w, func(r rule) string {
		return fmt.Sprintf(`forbid(principal == Role::%q, action, resource) when { context.path like "%s*" && context.amount > %d };`, r.role, r.prefix, r.limit)
	}) {
		index[tool] = must(cedar.NewPolicySetFromBytes(tool, []byte("permit(principal, action, resource);"+strings.Join(rules, "\n"))))
	}
	in := inputs(w.actions, func(a *verdict.Action) cedar.Request {
		return cedar.Request{Principal: cedar.NewEntityUID("Role", cedar.String(a.Agent.Role)), Context: cedar.NewRecord(cedar.RecordMap{
			"path": cedar.String(a.Args["path"].(string)), "amount": cedar.Long(a.Args["amount"].(int64)),
		})}
	})
	entities := cedar.EntityMap{}
	return engine{"cedar-go", func(i int) bool {
		decision, _ := cedar.Authorize(index[w.actions[i].Tool], entities, in[i])
		return decision == cedar.Deny
	}}
}

func (w *workload) rego() string {
	var src strings.Builder
	src.WriteString("package bench\ndefault deny := false\n")
	for _, r := range w.rules {
		fmt.Fprintf(&src, "deny if { input.tool == %q; input.role == %q; startswith(input.args.path, %q); input.args.amount > %d }\n", r.tool, r.role, r.prefix, r.limit)
	}
	return src.String()
}

func (w *workload) opa(ctx context.Context) engine {
	query := must(rego.New(rego.Query("data.bench.deny"), rego.Module("bench.rego", w.rego())).PrepareForEval(ctx))
	in := inputs(w.actions, func(a *verdict.Action) ast.Value {
		return must(ast.InterfaceToValue(map[string]any{"tool": a.Tool, "role": a.Agent.Role, "args": a.Args}))
	})
	ctx = context.WithoutCancel(ctx) // which spares it watching for the end
	return engine{"OPA", func(i int) bool {
		return must(query.Eval(ctx, rego.EvalParsedInput(in[i]), rego.EvalMetrics(metrics.NoOp())))[0].Expressions[0].Value.(bool)
	}}
}

// Casbin's rule values are text, so amounts are compared as text of one width.
const casbinModel = `
[request_definition]
r = role, path, amount
[policy_definition]
p = role, path, amount
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.role == p.role && keyMatch(r.path, p.path) && r.amount > p.amount`

func (w *workload) casbin() engine {
	index := map[string]*casbin.Enforcer{}
	for tool, rules := range byTool(w, func(r rule) []string { return []string{r.role, r.prefix + "*", fmt.Sprintf("%04d", r.limit)} }) {
		index[tool] = must(casbin.NewEnforcer(must(model.NewModelFromString(casbinModel))))
		must(index[tool].AddPoliciesEx(rules))
	}
	in := inputs(w.actions, func(a *verdict.Action) []any {
		return []any{a.Agent.Role, a.Args["path"], fmt.Sprintf("%04d", a.Args["amount"])}
	})
	return engine{"casbin", func(i int) bool { return must(index[w.actions[i].Tool].Enforce(in[i]...)) }}
}
