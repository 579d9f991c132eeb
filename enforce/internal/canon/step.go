package canon

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

// A Call is all that one call of a built-in tool would do.
type Call struct {
	Steps []Step // at least one
	Env   []Var  // the variables it sets that a role must list

	resolver *Resolver
	operands []operand
	sweeps   []sweep
	folders  []string // all that the command may enter
}

// A Step is one action of a call: a request, a file access or a simple command.
type Step struct {
	Tool string

	// Argv is a command's words, each a string or a [verdict.Unknown]. The
	// first is the program.
	Argv []any
	// Incidental marks a step that needs no entry in a role's list and no
	// rule that allows it, such as "set -e". Rules can still refuse it.
	Incidental bool
	// Again marks a step that may be an earlier one once more, in another folder.
	Again bool
	// Line and Column say where in a shell command it is, or are 0.
	Line, Column int32
	// Why says what keeps the program or the path from being known.
	Why string

	// Path is the file that is read or written, or "" if it cannot be known.
	Path string

	*Request // nil unless Tool is http

	dir  string         // where a command runs, or "" if it cannot be known
	args map[string]any // as given
}

// A Var is a variable that a command sets.
type Var struct {
	Name, Value string
	Known       bool // whether Value is
}

// Args returns what rules see of the step: the given arguments and the derived.
func (s *Step) Args() map[string]any {
	if s.Tool == verdict.HTTP {
		return s.requestArgs()
	}
	args := make(map[string]any, len(s.args)+3)
	maps.Copy(args, s.args)
	if s.Tool == verdict.Exec {
		args["program"], args["argv"], args["dir"] = s.Argv[0], s.Argv, orUnknown(s.dir)
	} else {
		args["path"] = orUnknown(s.Path)
	}
	return args
}

func orUnknown(path string) any {
	if path == "" {
		return verdict.Unknown{}
	}
	return path
}

// BuiltIn reports whether tool is one that [Resolver.Expand] takes.
func BuiltIn(tool string) bool {
	return tool == verdict.Exec || tool == verdict.HTTP || tool == verdict.FileRead || tool == verdict.FileWrite
}

// Expand returns what a call of a built-in tool would do. It looks at files,
// and changes neither them nor args. Arguments that it does not know are passed
// on to rules, unless they could be mistaken for one that it does.
func (r *Resolver) Expand(tool string, args map[string]any) (Call, error) {
	switch tool {
	case verdict.HTTP:
		step, err := requestStep(args)
		return Call{Steps: []Step{step}}, err
	case verdict.Exec:
		return r.execCall(args)
	case verdict.FileRead, verdict.FileWrite:
		step, err := r.fileStep(tool, args)
		return Call{Steps: []Step{step}}, err
	}
	return Call{}, fmt.Errorf("%q is no built-in tool", tool)
}

// ExpandTool is Expand for a tool that is judged as a built-in one. from gives
// its own names for arguments. Unless it lists its arguments, an agent could add
// one that moves what is judged and that the tool ignores, so the call then has
// the steps of every reading.
func (r *Resolver) ExpandTool(builtin string, args map[string]any, from map[string]string, listsArgs bool) (Call, error) {
	args = Rename(args, from)
	doubtful := func(names ...string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return listsArgs || from[name] != "" || args[name] == nil })
	}
	switch builtin {
	case verdict.Exec:
		return r.commandEitherWay(args, doubtful("dir", "env"))
	case verdict.HTTP:
		return requestEitherWay(args, doubtful("method", "headers"))
	}
	return r.Expand(builtin, args)
}

// requestEitherWay adds the request that a tool would make without the arguments
// in doubtful. That one needs no rule to allow it, but a rule can refuse it.
func requestEitherWay(args map[string]any, doubtful []string) (Call, error) {
	step, err := requestStep(args)
	if err != nil || len(doubtful) == 0 {
		return Call{Steps: []Step{step}}, err
	}
	without := maps.Clone(args)
	for _, name := range doubtful {
		delete(without, name)
	}
	bare, err := requestStep(without)
	if err != nil || bare.Method == step.Method && len(bare.Headers) == len(step.Headers) {
		return Call{Steps: []Step{step}}, err
	}
	bare.Incidental, bare.Again = true, true
	return Call{Steps: []Step{step, bare}}, nil
}

// commandEitherWay expands a command whose tool may ignore the arguments in
// doubtful. The call has the steps of every reading.
func (r *Resolver) commandEitherWay(args map[string]any, doubtful []string) (Call, error) {
	if len(doubtful) == 0 {
		return r.execCall(args)
	}
	call, err := r.commandEitherWay(args, doubtful[1:])
	if err != nil {
		return call, err
	}
	without := maps.Clone(args)
	delete(without, doubtful[0])
	other, err := r.commandEitherWay(without, doubtful[1:])
	for i := range other.Steps {
		other.Steps[i].Again = true
	}
	call.Steps, call.Env = slices.Concat(call.Steps, other.Steps), slices.Concat(call.Env, other.Env)
	call.operands, call.folders = slices.Concat(call.operands, other.operands), slices.Concat(call.folders, other.folders)
	call.sweeps = slices.Concat(call.sweeps, other.sweeps)
	return call, err
}

var fileKeys = keySet{given: []string{"path", "content"}}

func (r *Resolver) fileStep(tool string, args map[string]any) (Step, error) {
	if err := fileKeys.check(args); err != nil {
		return Step{}, err
	}
	path, err := textArg(args, "path")
	if err != nil {
		return Step{}, err
	}
	path, err = r.Path(path)
	return Step{Tool: tool, Path: path, args: args}, err
}

// A keySet is the arguments that a built-in tool gives a meaning.
type keySet struct{ given, derived []string }

func (k keySet) check(args map[string]any) error {
	for key := range args {
		if err := k.checkKey(key); err != nil {
			return err
		}
	}
	return nil
}

func (k keySet) checkKey(key string) error {
	if slices.Contains(k.given, key) {
		return nil
	}
	for _, name := range k.given {
		if strings.EqualFold(key, name) {
			return fmt.Errorf("the argument %s is spelled in another letter case", name)
		}
	}
	for _, name := range k.derived {
		if strings.EqualFold(key, name) {
			return fmt.Errorf("the argument %s cannot be given: the gate derives it", name)
		}
	}
	return nil
}

// textArg returns an argument that is a string, or "" if it is absent or null.
func textArg(args map[string]any, name string) (string, error) {
	text, ok := args[name].(string)
	if !ok && args[name] != nil {
		return "", fmt.Errorf("the argument %s must be a string", name)
	}
	return text, nil
}
