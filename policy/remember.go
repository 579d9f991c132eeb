package policy

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A Memory is a part of a result that later rules read as session.seen.Name[Key].
type Memory struct {
	Name, Key string
	Value     any  // a JSON value
	Forget    bool // the value failed, so an older one under this key is stale
}

// A memo is one entry of `remember`.
type memo struct {
	name             string
	when, key, value *use
}

// Remembered returns, sorted, the names of the tables in session.seen. An action
// for a [Tool] must have each as a map, even an empty one.
func (p *Policy) Remembered() []string { return p.remembered }

func (c *compiler) readRemember(n strict.Node) {
	for _, item := range n.List() {
		f := item.Fields("an entry of remember", "name", "when", "key", "value")
		m := &memo{name: word(f.Need("name")), when: c.use(f.Get("when"), condition(slot{after: true, benign: true}))}
		part := slot{after: true, benign: true, when: m.when}
		m.key, m.value = c.use(f.Need("key"), part), c.use(f.Get("value"), part)
		c.memos, c.remembered = append(c.memos, m), append(c.remembered, m.name)
	}
	slices.Sort(c.remembered)
	c.remembered = slices.Compact(c.remembered)
}

// Remember returns what the policy keeps of a result. An entry of `remember`
// whose condition or key fails does nothing, and one whose value fails forgets.
func (t *Tool) Remember(a *verdict.Action, result any) []Memory {
	var kept []Memory
	for _, m := range t.memos {
		if ok, _ := m.when.holds(a, result); !ok {
			continue
		}
		key, err := keyOf(m.key.program, a, result)
		if err != nil {
			continue
		}
		var value any = true
		if m.value != nil {
			value, err = m.value.program.Value(a, result)
		}
		kept = append(kept, Memory{m.name, key, value, err != nil})
	}
	return kept
}

// keyOf evaluates a key to text, so that 7, 7.0 and "7" are one key.
func keyOf(x *expr.Expr, a *verdict.Action, result any) (string, error) {
	v, err := x.Value(a, result)
	if err != nil {
		return "", err
	}
	switch v := v.(type) {
	case nil:
		return "", errors.New("it is null")
	case string:
		return v, nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	case float64:
		if v == 0 {
			v = math.Abs(v)
		}
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	default:
		text, err := json.Marshal(v)
		return string(text), err
	}
}

// withTables returns the action with every table of session.seen in place.
func (p *Policy) withTables(a *verdict.Action) *verdict.Action {
	if !slices.ContainsFunc(p.remembered, func(name string) bool { return a.Session.Seen[name] == nil }) {
		return a
	}
	whole := *a
	whole.Session.Seen = make(map[string]any, len(p.remembered))
	maps.Copy(whole.Session.Seen, a.Session.Seen)
	for _, name := range p.remembered {
		if whole.Session.Seen[name] == nil {
			whole.Session.Seen[name] = map[string]any(nil)
		}
	}
	return &whole
}

// A lookup is a read of one entry of a table, or of all of it if key is nil.
type lookup struct {
	table, source string
	key           *expr.Expr
}

// lookupsOf returns what a read under session asks of the tables.
func lookupsOf(r outline.Read, u *use, tables []string) []lookup {
	switch path := r.Path[1:]; {
	case path[0] == outline.Any, path[0] == "seen" && len(path) == 2 && path[1] == outline.Any:
		all := make([]lookup, len(tables))
		for i, table := range tables {
			all[i].table = table
		}
		return all
	case path[0] == "seen" && len(path) == 3 && path[1] != outline.Any:
		return []lookup{{path[1], r.Key, u.keys[r.Key]}}
	}
	return nil
}

// SeenBy returns a copy of the part of session.seen that judging the action can
// read, or nil if that is none: the entries that it looks up, and the whole of
// a table that it reads in any other way. The values in it are shared.
func (t *Tool) SeenBy(a *verdict.Action) map[string]any {
	if len(t.lookups) == 0 {
		return nil
	}
	part := map[string]any{}
	for _, l := range t.lookups {
		table, _ := a.Session.Seen[l.table].(map[string]any)
		read, _ := part[l.table].(map[string]any)
		if read == nil {
			read = map[string]any{}
			part[l.table] = read
		}
		if l.key == nil {
			maps.Copy(read, table)
		} else if key, err := keyOf(l.key, a, nil); err == nil { // a key that fails finds nothing in any table
			if v, ok := table[key]; ok {
				read[key] = v
			}
		}
	}
	return part
}
