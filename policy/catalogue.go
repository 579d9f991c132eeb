package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// An entry is what the catalogue says of one tool.
type entry struct {
	listed        bool // it lists its arguments, so no others pass
	params        []param
	always        bool // irreversible, with no condition
	irreversible  *use
	failed        *use
	reads, writes *use
	as            string
	from          map[string]string
}

// A param is one argument of a tool.
type param struct {
	name, kind string
	optional   bool
}

var kinds = []string{"string", "number", "integer", "boolean", "list", "object", "any"}

// A builtin is the arguments of a built-in tool: those that a caller gives,
// and those that the gate derives from them.
type builtin struct{ given, derived []param }

var (
	fileTool = builtin{given: []param{{name: "path", kind: "string"}, {name: "content", kind: "any"}}}
	builtins = map[string]builtin{
		verdict.FileRead: fileTool, verdict.FileWrite: fileTool,
		verdict.HTTP: {
			given: []param{{name: "url", kind: "string"}, {name: "method", kind: "string"}, {name: "headers", kind: "object"}, {name: "body", kind: "any"}},
			derived: []param{
				{name: "scheme", kind: "string"}, {name: "host", kind: "string"}, {name: "port", kind: "integer"},
				{name: "path", kind: "string"}, {name: "query", kind: "any"}, {name: "json", kind: "any"},
			},
		},
		verdict.Exec: {
			given:   []param{{name: "argv", kind: "list"}, {name: "command", kind: "string"}, {name: "dir", kind: "string"}, {name: "env", kind: "object"}, {name: "stdin", kind: "string"}},
			derived: []param{{name: "program", kind: "string"}},
		},
	}
)

// paramsOf returns all the arguments that a tool can have, if they are known.
func (p *Policy) paramsOf(tool string) ([]param, bool) {
	if b, ok := builtins[tool]; ok {
		return slices.Concat(b.given, b.derived), true
	}
	if e := p.catalogue[tool]; e != nil {
		return e.params, e.listed
	}
	return nil, false
}

func find(params []param, name string) (param, bool) {
	if i := slices.IndexFunc(params, func(p param) bool { return p.name == name }); i >= 0 {
		return params[i], true
	}
	return param{}, false
}

func namesOf(params []param) []string {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	return names
}

func (c *compiler) readCatalogue(n strict.Node) {
	c.catalogue = map[string]*entry{}
	numbers, integers := map[string][]string{}, map[string][]string{}
	for _, e := range n.Entries() {
		name := word(e.Key)
		if strings.Contains(name, "*") {
			e.Key.Fail("the catalogue takes no wildcards", "give each tool its own entry")
		}
		c.catalogue[name] = c.readEntry(name, e.Value)
		for _, p := range c.catalogue[name].params {
			switch p.kind {
			case "number":
				numbers[name] = append(numbers[name], p.name)
			case "integer":
				integers[name] = append(integers[name], p.name)
			}
		}
	}
	c.catalogued = slices.Sorted(maps.Keys(c.catalogue))
	c.env = expr.NewEnv(numbers, integers)
	c.grower = c.env.Grower()
}

func (c *compiler) readEntry(tool string, n strict.Node) *entry {
	f := n.Fields("a tool", "args", "irreversible", "failed", "reads", "writes", "as", "from")
	resources := slot{tool: tool, gives: "a string or a list of strings", kinds: []types.Kind{types.StringKind, types.ListKind}}
	e := &entry{
		listed: f.Get("args").Given(),
		failed: c.use(f.Get("failed"), condition(slot{tool: tool, after: true, benign: true})),
		reads:  c.use(f.Get("reads"), resources),
		writes: c.use(f.Get("writes"), resources),
		as:     f.Get("as").OneOf(slices.Sorted(maps.Keys(builtins))...),
	}
	var plain bool
	if e.always, plain = f.Get("irreversible").Truth(); !plain {
		e.irreversible = c.use(f.Get("irreversible"), condition(slot{tool: tool}))
	}
	for _, arg := range f.Get("args").Entries() {
		text := strings.ToLower(arg.Value.Text())
		kind, optional := strings.CutSuffix(text, "?")
		if text != "" && !slices.Contains(kinds, kind) {
			arg.Value.Fail(fmt.Sprintf("unknown type %q", text), "use one of "+strings.Join(kinds, ", ")+`, with "?" after it if it is optional`)
		}
		e.params = append(e.params, param{arg.Name, kind, optional})
	}
	if _, ok := builtins[tool]; ok {
		for _, key := range []string{"args", "as"} {
			f.Get(key).Fail(fmt.Sprintf("%s is built in, and takes no %s", tool, key), "remove it")
		}
	}
	if !f.Get("as").Given() {
		f.Get("from").Fail("from renames arguments for a built-in tool, but there is no as", "add a line such as `as: exec`")
	}
	if e.as != "" {
		e.readFrom(f.Get("from"))
	}
	return e
}

func (e *entry) readFrom(n strict.Node) {
	given := namesOf(builtins[e.as].given)
	for _, rename := range n.Entries() {
		own := rename.Value.Text()
		if !slices.Contains(given, rename.Name) {
			rename.Key.Fail(fmt.Sprintf("%s is given no argument %q", e.as, rename.Name), "put one of "+strings.Join(given, ", ")+" before the colon, and this tool's argument after it")
		} else if _, ok := find(e.params, own); e.listed && !ok && own != "" {
			rename.Value.Fail(fmt.Sprintf("this tool has no argument %q", own), n.Suggest(own, namesOf(e.params), "add it to args"))
		}
		if e.from == nil {
			e.from = map[string]string{}
		}
		e.from[rename.Name] = own
	}
}

// accepts reports whether v has the argument's type.
func (p param) accepts(v any) bool {
	if p.kind == "any" || v == nil && p.optional {
		return true
	}
	kind := kindOf(v)
	return kind == p.kind || kind == "integer" && p.kind == "number"
}

func kindOf(v any) string {
	if n, ok := floatOf(v); ok && n == math.Trunc(n) {
		return "integer"
	} else if ok {
		return "number"
	} else if _, bad := v.(json.Number); bad {
		return ""
	}
	switch reflect.ValueOf(v).Kind() {
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Slice:
		return "list"
	case reflect.Map:
		return "object"
	default:
		return ""
	}
}

// floatOf returns a finite number of any Go type.
func floatOf(v any) (n float64, ok bool) {
	if text, isNumber := v.(json.Number); isNumber {
		n, err := text.Float64()
		return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
	}
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		return float64(r.Int()), true
	case r.CanUint():
		return float64(r.Uint()), true
	case r.CanFloat():
		return r.Float(), !math.IsNaN(r.Float()) && !math.IsInf(r.Float(), 0)
	}
	return 0, false
}
