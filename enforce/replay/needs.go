package replay

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/verdict"
)

// Needs returns what tells, as a gate in the folder root would, the hosts,
// paths and commands of a call. The policy is for its catalogue. If it is nil,
// each call says what it is judged as.
// The result is for one goroutine, and each of its answers is good until the next.
func Needs(p *policy.Policy, root string) (analysis.Resolver, error) {
	resolver, err := canon.NewResolver(root, os.Getenv("PATH"))
	asLogged := p == nil
	if asLogged && err == nil {
		p, err = policy.Compile([]byte("name: none"))
	}
	files, lruErr := simplelru.NewLRU[string, string](1024, nil)
	if err = errors.Join(err, lruErr); err != nil {
		return nil, err
	}
	resolver = resolver.Remembering()
	programs := programs{files}
	catalogue := p.Written().Tools
	var needs []analysis.Need
	return func(c *analysis.Call) ([]analysis.Need, error) {
		entry, builtin := catalogue[c.Tool], c.Tool
		if asLogged {
			entry.As, entry.From = c.As, c.From
		}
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
			needs = programs.appendSteps(needs, &call)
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

// programs keeps the files of recent programs, since a search of PATH costs more than all else.
type programs struct {
	files *simplelru.LRU[string, string]
}

func (p programs) appendSteps(needs []analysis.Need, call *canon.Call) []analysis.Need {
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
			needs = append(needs, p.command(call, s))
		}
	}
	if len(needs) == before && len(call.Steps) > 0 {
		needs = append(needs, p.command(call, &call.Steps[0]))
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

func (p programs) command(call *canon.Call, s *canon.Step) analysis.Need {
	program, _ := s.Argv[0].(string)
	file, known := p.files.Get(program)
	if !known {
		file = filepath.ToSlash(call.File(s))
		p.files.Add(program, file)
	}
	return analysis.Need{
		List: analysis.Commands, Name: filepath.ToSlash(program), Words: s.Argv[1:], File: file, Free: s.Incidental,
	}
}
