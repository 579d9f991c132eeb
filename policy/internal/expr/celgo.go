package expr

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A function is one of cel-go's, with its overloads by id, and by its own name
// the one that chooses among them.
type function struct {
	overloads map[string]*functions.Overload
	operands  map[string][]kinds
	bindings  map[string]*binding // by overload, and under "" that of the function's name
}

// kinds is a set of classes of kind.
type kinds uint16

func (s kinds) has(v value) bool { return s&(1<<v.k.class()) != 0 }

func functionsOf(env *cel.Env) map[string]*function {
	all := map[string]*function{}
	for name, decl := range env.Functions() {
		fn := &function{map[string]*functions.Overload{}, map[string][]kinds{}, map[string]*binding{}}
		for _, o := range must(decl.Bindings()) {
			fn.overloads[o.Operator] = o
		}
		for _, o := range decl.OverloadDecls() {
			for _, t := range o.ArgTypes() {
				fn.operands[o.ID()] = append(fn.operands[o.ID()], kindsOf(t))
			}
		}
		for id, impl := range fn.overloads {
			fn.bindings[id] = &binding{name, impl, fn, id}
		}
		fn.bindings[""] = &binding{name, fn.overloads[name], fn, ""}
		all[name] = fn
	}
	return all
}

var typeKinds = map[types.Kind]kind{
	types.NullTypeKind: kNull, types.BoolKind: kBool, types.IntKind: kInt, types.UintKind: kUint,
	types.DoubleKind: kDouble, types.StringKind: kString, types.ListKind: kList, types.MapKind: kMap,
	types.TimestampKind: kTime, types.DurationKind: kDuration, types.BytesKind: kOther, types.OpaqueKind: kNone,
}

// kindsOf returns the kinds that a value of type t may have.
func kindsOf(t *types.Type) kinds {
	if k, ok := typeKinds[t.Kind()]; ok {
		return 1<<k | 1<<kOther
	}
	return ^kinds(0)
}

// A binding is what cel-go would call at one place in an expression.
type binding struct {
	name     string
	impl     *functions.Overload
	function *function
	overload string // if the checker chose one that checks its operands
}

func (fn *function) bind(overload string) *binding {
	return cmp.Or(fn.bindings[overload], fn.bindings[""])
}

// guard keeps a conversion to the overload that the checker chose. The choice
// can be wrong: [1] + args.list counts as a list of ints.
func (b *binding) guard(op operation) operation {
	if b.overload == "" || b.name != "int" && b.name != "double" && b.name != "string" {
		return op
	}
	want := b.function.operands[b.overload][0]
	return func(f *frame, x, y value) value {
		if !want.has(x) {
			return value{}
		}
		return op(f, x, y)
	}
}

// fits reports whether any overload takes operands of these kinds.
func (b *binding) fits(operands []value) bool {
	for _, want := range b.function.operands {
		if slices.EqualFunc(want, operands, kinds.has) {
			return true
		}
	}
	return len(operands) == 0 || b.name == operators.Negate // which takes more than it declares
}

// call runs cel-go's function, having paid for it first.
func (b *binding) call(f *frame, operands []value) value {
	if b.impl == nil || !b.fits(operands) {
		return failOn(mismatch, operands...)
	}
	before := f.steps
	args := make([]ref.Val, len(operands))
	for i, v := range operands {
		var err value
		if args[i], err = f.toCEL(v, 0); args[i] == nil {
			return err
		}
	}
	if !f.spend(int(min(surcharge(b.name, operands, before-f.steps), 2*maxSteps))) {
		return fail(tooCostly)
	}
	if f.strict && f.wild && (b.name == "sort" || b.name == "@sortByAssociatedKeys") && holdsNaN(operands[len(operands)-1]) {
		return f.unordered()
	}
	v := outcome(func() ref.Val {
		switch impl := b.impl; {
		case impl.OperandTrait != 0 && !args[0].Type().HasTrait(impl.OperandTrait):
			return types.NoSuchOverloadErr()
		case len(args) == 1 && impl.Unary != nil:
			return impl.Unary(args[0])
		case len(args) == 2 && impl.Binary != nil:
			return impl.Binary(args[0], args[1])
		}
		return b.impl.Function(args...)
	})
	if v.k == kErr && cause(v.n) == mismatch {
		return failOn(mismatch, operands...)
	}
	return v
}

func holdsNaN(list value) bool {
	for i := 0; list.k == kList && i < list.len(); i++ {
		if list.at(i).isNaN() {
			return true
		}
	}
	return false
}

// surcharge returns the steps of a function whose time or memory can grow faster
// than its operands, which cost size steps to copy.
func surcharge(name string, operands []value, size int) float64 {
	length := func(i int) float64 {
		if i < len(operands) && (operands[i].k == kString || operands[i].k == kList) {
			return float64(operands[i].n)
		}
		return 0
	}
	if strings.HasPrefix(name, "get") && length(1) > 0 { // it may load a time zone
		return 400
	}
	switch name {
	case "distinct":
		return length(0) * float64(size) / itemCopied
	case "sets.equivalent":
		return min(length(0), length(1)) * float64(size) / itemCopied
	case "sort", "@sortByAssociatedKeys":
		return 4 * float64(size)
	case "indexOf", "lastIndexOf":
		return length(0) * length(1) / bytesSearched
	case "join":
		return length(0) * length(1) / bytesBuilt
	case "replace", "split":
		if operands[0].k == kString && operands[1].k == kString {
			return float64(strings.Count(operands[0].str(), operands[1].str())) * (itemBuilt + length(2)/bytesBuilt)
		}
	case "lists.range":
		return max(operands[0].float(), 0) * itemBuilt
	case "matches":
		if operands[1].k == kString {
			return patternSteps(operands[1].str(), length(0))
		}
	}
	return 0
}

// outcome runs part of cel-go. It keeps only the sort of an error, since the
// text may quote an operand.
func outcome(run func() ref.Val) (v value) {
	defer func() {
		if recover() != nil { // cel-go's interpreter makes an error of a panic too
			v = fail(rejected)
		}
	}()
	result := run()
	err, failed := result.(*types.Err)
	if !failed {
		return ofCEL(result)
	}
	switch text := err.Error(); text {
	case "division by zero", "modulus by zero":
		return fail(zeroDivisor)
	case "integer overflow", "unsigned integer overflow", "duration overflow", "timestamp overflow":
		return fail(overflow)
	default:
		if strings.HasPrefix(text, "no such overload") {
			return fail(mismatch)
		}
		return fail(rejected)
	}
}
