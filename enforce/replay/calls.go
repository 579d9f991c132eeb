package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/verdict"
)

// Calls streams JSON Lines of calls, as [Lines] reads them, for analysis. Each
// has the verdict that it wants, or else allow.
func Calls(in io.Reader) analysis.Calls {
	return func(yield func(*analysis.Call, error) bool) {
		lines := bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), 64<<10)
		earlier := map[string]analysis.Call{}
		var text []byte
		for number, last := 1, false; !last; number++ {
			var err error
			text, err = readLine(lines, text[:0])
			if last = errors.Is(err, io.EOF); err != nil && !last {
				yield(nil, err)
				return
			}
			line := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
			if len(line) == 0 {
				continue
			}
			l, err := enforce.ParseLine(line)
			if len(text) > MaxLine {
				err = fmt.Errorf("%w: it is longer than %d MiB", enforce.ErrNoCall, MaxLine>>20)
			}
			if err != nil {
				yield(nil, fmt.Errorf("line %d: %w", number, err))
				return
			}
			c := earlier[l.Session]
			if l.Agent != nil && *l.Agent != c.Agent {
				c = analysis.Call{Agent: *l.Agent}
			}
			if c.Session, c.Parent = l.Session, cmp.Or(l.Parent, c.Parent); l.Session != "" {
				earlier[l.Session] = c
			}
			c.Tool, c.Args, c.Facts, c.Result, c.Verdict = l.Tool, l.Args, l.Facts, l.Result, verdict.Allow
			if l.Want != nil {
				c.Verdict = *l.Want
			}
			if !yield(&c, nil) {
				return
			}
		}
	}
}

// Needs returns what tells, as a gate in the folder root would, the hosts,
// paths and commands of a call. The policy is for its catalogue, and may be nil.
func Needs(p *policy.Policy, root string) (analysis.Resolver, error) {
	resolver, err := canon.NewResolver(root, os.Getenv("PATH"))
	if p == nil && err == nil {
		p, err = policy.Compile([]byte("name: none"))
	}
	if err != nil {
		return nil, err
	}
	catalogue := p.Written().Tools
	var needs []analysis.Need
	return func(c *analysis.Call) ([]analysis.Need, error) {
		entry, builtin := catalogue[c.Tool], c.Tool
		if needs = needs[:0]; !canon.BuiltIn(builtin) {
			builtin = entry.As
		}
		if builtin == "" {
			needs = append(needs, analysis.Need{List: analysis.Tools, Name: c.Tool})
		}
		if builtin == "" && entry.Reads == "" && entry.Writes == "" {
			return needs, nil
		}
		if c.Args == nil {
			return needs, errors.New("its arguments were not kept")
		}
		_, args, err := canon.Args(c.Args)
		if err == nil && builtin != "" {
			var call canon.Call
			call, err = resolver.Expand(builtin, canon.Rename(args, entry.From))
			needs = appendSteps(needs, &call)
		}
		if err != nil {
			return needs, err
		}
		_, facts, _ := canon.Args(c.Facts) // without them, an expression that reads one fails
		reads, writes, err := p.Tool(c.Tool).Touches(&verdict.Action{
			Tool: c.Tool, Args: args, Agent: c.Agent, Facts: facts, Session: verdict.Session{ID: c.Session},
		})
		for i, name := range append(reads, writes...) {
			need := analysis.Need{List: analysis.Read, Name: name}
			if i >= len(reads) {
				need.List = analysis.Write
			}
			if !canon.Named(name) {
				need.Name, _ = resolver.Path(name) // "" on an error
			}
			needs = append(needs, need)
		}
		return needs, err
	}, nil
}

func appendSteps(needs []analysis.Need, call *canon.Call) []analysis.Need {
	before := len(needs)
	for i := range call.Steps {
		switch s := &call.Steps[i]; {
		case s.Tool == verdict.HTTP:
			needs = append(needs, analysis.Need{List: analysis.Hosts, Name: s.Host, Port: s.Port})
		case s.Tool == verdict.FileRead:
			needs = append(needs, analysis.Need{List: analysis.Read, Name: s.Path})
		case s.Tool == verdict.FileWrite:
			needs = append(needs, analysis.Need{List: analysis.Write, Name: s.Path})
		case s.Why != "":
			needs = append(needs, analysis.Need{List: analysis.Commands})
		case !s.Incidental:
			needs = append(needs, command(call, s))
		}
	}
	if len(needs) == before && len(call.Steps) > 0 {
		needs = append(needs, command(call, &call.Steps[0]))
	}
	for _, v := range call.Env {
		var value any = verdict.Unknown{}
		if v.Known {
			value = v.Value
		}
		needs = append(needs, analysis.Need{List: analysis.Env, Name: v.Name, Words: []any{value}})
	}
	return needs
}

func command(call *canon.Call, s *canon.Step) analysis.Need {
	program, _ := s.Argv[0].(string)
	return analysis.Need{
		List: analysis.Commands, Name: filepath.ToSlash(program), Words: s.Argv[1:], File: filepath.ToSlash(call.File(s)), Free: s.Incidental,
	}
}
