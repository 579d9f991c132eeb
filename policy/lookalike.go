package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/policy/internal/outline"
)

// lookalikes holds the constants that the policy compares a value and its parts
// with, where a lenient decoder takes another type for them: "7" for 7, or true
// for "true". The elements of a list have the lookalikes of the list.
type lookalikes struct {
	keys   []string // of parts, in the policy's order
	parts  map[string]*lookalikes
	every  *lookalikes  // for keys that only a run can tell
	plain  map[any]bool // booleans and float64s
	quoted map[any]bool // what the texts among the constants spell
}

// spelled returns the boolean or float64 that a text spells, or nil.
func spelled(text string) any {
	text = strings.TrimSpace(text)
	if yes := strings.EqualFold(text, "true"); yes || strings.EqualFold(text, "false") {
		return yes
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(n) {
		return n
	}
	return nil
}

func (l *lookalikes) add(path []string, constant any) *lookalikes {
	text, isText := constant.(string)
	if isText && spelled(text) == nil {
		return l
	}
	if l == nil {
		l = &lookalikes{parts: map[string]*lookalikes{}, plain: map[any]bool{}, quoted: map[any]bool{}}
	}
	switch {
	case len(path) == 0 && isText:
		l.quoted[spelled(text)] = true
	case len(path) == 0:
		l.plain[constant] = true
	case path[0] == outline.Any:
		l.every = l.every.add(path[1:], constant)
	default:
		if l.parts[path[0]] == nil {
			l.keys = append(l.keys, path[0])
		}
		l.parts[path[0]] = l.parts[path[0]].add(path[1:], constant)
	}
	return l
}

// convert returns advice for the sender if v holds a lookalike, and then a copy
// of v in which each has its constant's type. v stands at or below the policy's
// key name.
func (l *lookalikes) convert(name string, v any) (converted any, advice error) {
	if l == nil {
		return nil, nil
	}
	switch v := v.(type) {
	case map[string]any:
		return l.convertObject(name, v)
	case []any:
		var list []any
		for i, element := range v {
			if other, why := l.convert(name, element); why != nil {
				if list == nil {
					list, advice = slices.Clone(v), why
				}
				list[i] = other
			}
		}
		return list, advice
	case string:
		if len(l.plain) == 0 {
			return nil, nil
		}
		meaning := spelled(v)
		if !l.plain[meaning] || l.quoted[meaning] {
			return nil, nil
		}
		if _, number := meaning.(float64); number {
			meaning = json.Number(strings.TrimSpace(v)) // which keeps a long id exact
		}
		return meaning, fmt.Errorf("%s holds a number or boolean as text: write it without quotes", name)
	}
	if len(l.quoted) == 0 {
		return nil, nil
	}
	var meaning any
	if n, ok := floatOf(v); ok {
		meaning = n
	} else if b, ok := v.(bool); ok {
		meaning = b
	}
	if !l.quoted[meaning] || l.plain[meaning] {
		return nil, nil
	}
	text, _ := json.Marshal(v) // of a finite number or a boolean
	return string(text), fmt.Errorf("%s holds a number or boolean where the policy reads text: write it in quotes", name)
}

func (l *lookalikes) convertObject(name string, given map[string]any) (_ any, advice error) {
	object := given
	visit := func(below *lookalikes, name, key string) {
		if other, why := below.convert(name, object[key]); why != nil {
			if advice == nil {
				object, advice = maps.Clone(given), why
			}
			object[key] = other
		}
	}
	for _, key := range l.keys {
		visit(l.parts[key], key, key)
	}
	if l.every != nil {
		for key := range given {
			visit(l.every, name, key)
		}
	}
	return object, advice
}
