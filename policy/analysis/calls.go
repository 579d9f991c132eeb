package analysis

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// A Call is one that an agent made. Without a Tool it only says that a session has started.
type Call struct {
	Agent           verdict.Agent
	Session, Parent string
	Tool            string
	Args, Facts     json.RawMessage // Args is nil if they were not kept
	Result          []byte          // nil if it is not known
	Verdict         verdict.Verdict
	// As is the built-in tool that the gate judged it as, and From the renaming
	// of its arguments. Only a log tells them.
	As   string
	From map[string]string
}

// Calls is a stream of calls, which ends with its first error. A Call is good
// until the next.
type Calls = iter.Seq2[*Call, error]

// FromLog streams the decisions of a log. The query needs its secret for their arguments.
func FromLog(ctx context.Context, s audit.Storage, q audit.Query) Calls {
	since := q.Since // a grant from before it may describe the policy
	q.Unmasked, q.Since = true, time.Time{}
	return func(yield func(*Call, error) bool) {
		var c Call
		standIns := map[string]map[string]standIn{} // by policy and tool
		for e, err := range audit.Read(ctx, s, q) {
			switch {
			case err != nil:
				yield(nil, err)
				return
			case e.Decision != nil:
				d := e.Decision
				as := standIns[d.Policy.Hash][d.Tool]
				c = Call{Agent: d.Agent, Session: d.Session, Parent: d.Parent, Tool: d.Tool, Verdict: d.Verdict, Result: sameResult, As: as.As, From: as.From}
				if e.Content != nil {
					c.Args, c.Facts = e.Content.Args, e.Content.Facts
				}
			case e.Event != nil && slices.Contains(grants, e.Kind):
				c = Call{Agent: e.Event.Agent, Session: e.Event.Session}
				if body, _ := e.Event.Body.(json.RawMessage); bytes.Contains(body, []byte(`"parent"`)) || bytes.Contains(body, []byte(`"basis"`)) {
					var grant struct {
						Parent, Policy string
						Basis          struct{ Tools map[string]standIn }
					}
					_ = json.Unmarshal(body, &grant) // without a parent it is no handoff
					if c.Parent = grant.Parent; grant.Basis.Tools != nil {
						standIns[grant.Policy] = grant.Basis.Tools
					}
				}
			default:
				continue
			}
			if !e.Time.Before(since) && !yield(&c, nil) {
				return
			}
		}
	}
}

// A standIn is a catalogue's as and from.
type standIn struct {
	As   string
	From map[string]string
}

// grants are the kinds of entry with which a session starts.
var grants = []string{"grant", "handoff", "acceptance"}

// sameResult stands for the results that a log does not keep.
var sameResult = []byte("?")

// A Need is one thing that a scope must list for a call to pass.
type Need struct {
	List List
	Name string // a tool, host, resolved path, resource, program or variable; "" if it cannot be known
	Port int    // of a host
	// Words follow a program, or are the one value of a variable. Each is a
	// string or a [verdict.Unknown].
	Words []any
	File  string // of a program
	// Free marks a shell builtin that needs no listing, but is all of its call.
	Free bool
}

// A Resolver returns what a call needs. Only a gate's own parsers can tell, so
// package replay has the one to use.
type Resolver func(*Call) ([]Need, error)

func (n *Need) in(m *verdict.Matcher) bool {
	switch n.List {
	case Tools:
		return m.Tool(n.Name)
	case Hosts:
		return m.Host(n.Name, n.Port)
	case Read:
		return m.Read(n.Name)
	case Write:
		return m.Write(n.Name)
	case Commands:
		return m.Command(n.Name, n.Words) || n.File != "" && m.Command(n.File, n.Words)
	case Env:
		return m.Variable(n.Name, n.Words[0])
	default:
		return m.Delegate(n.Name)
	}
}

// pattern returns an entry for a scope that matches the need, and as little else as can be.
func (n *Need) pattern() string {
	switch n.List {
	case Hosts:
		if n.Port != 80 && n.Port != 443 {
			return net.JoinHostPort(n.Name, strconv.Itoa(n.Port))
		}
		return n.Name
	case Read, Write:
		return escape(filepath.ToSlash(n.Name), pathWildcards)
	case Commands:
		words := []string{escape(n.Name, wordSpecials)}
		for _, word := range n.Words {
			text, _ := word.(string)
			if text == "" {
				break
			}
			words = append(words, escape(text, wordSpecials))
		}
		return strings.Join(words, " ")
	default:
		return escape(n.Name, "*")
	}
}

const wordSpecials = `* '"|&;<>`

// A tally counts needs, each distinct one once.
type tally map[needKey]*counted

type needKey struct {
	list       List
	name, rest string
	port       int
}

type counted struct {
	Need
	calls, passed int64
}

func (t tally) add(n Need, passed bool) {
	key := needKey{list: n.List, name: n.Name, port: n.Port}
	if len(n.Words) > 0 {
		key.rest = fmt.Sprintf("%#v", n.Words)
	}
	c := t[key]
	if c == nil {
		key.name = strings.Clone(n.Name) // or it would keep all of its entry
		n.Name, n.Words = key.name, append([]any(nil), n.Words...)
		c = &counted{Need: n}
		t[key] = c
	}
	if c.calls++; passed {
		c.passed++
	}
}

// below returns the roles that a role handed work to, at any depth.
func below(role string, receivers func(role string) []string) []string {
	seen := map[string]bool{}
	for todo := receivers(role); len(todo) > 0; todo = todo[1:] {
		if next := todo[0]; !seen[next] {
			seen[next], todo = true, append(todo, receivers(next)...)
		}
	}
	return keys(seen)
}

// receivers returns the roles that work was handed to.
func (t tally) receivers() (roles []string) {
	for _, c := range t {
		if c.List == Delegates && c.passed > 0 {
			roles = append(roles, c.Name)
		}
	}
	return roles
}
