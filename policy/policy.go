// Package policy reads a Stilegate policy and judges actions by its rules.
//
// A policy is strict YAML whose conditions are CEL. [Load] and [Compile] check
// all of it and compile the rules to a decision tree, so a [Policy] that exists
// is a valid one. [Policy.Eval] gives the verdict of the rules alone. The rest
// of the policy comes out as plain values, for a gate to enforce: roles,
// budgets and prices, and for each [Tool] what a call costs, touches and
// brings back.
//
// The strictest matching rule wins, and among equals the first in the file. An
// error never helps: a rule whose condition fails cannot displace the default,
// but tightens the result to its own verdict, at most deny.
package policy

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A Policy is a compiled policy. It never changes, takes no lock, and is safe
// for concurrent use. The slices and maps that it returns are shared: do not
// change them.
type Policy struct {
	id       verdict.PolicyID
	path     string
	source   string
	warnings []Problem

	tree          *expr.Tree
	ranked        []*rule            // as the tree has them: strictest first, then in file order
	decisions     []verdict.Decision // of the default, and then of ranked
	written       []*rule            // in file order
	rules         []Rule             // of written
	fallback      verdict.Decision
	hasConditions bool

	plans     plans
	catalogue map[string]*entry
	toolNames []string

	roles      map[string]Role
	roleNames  []string
	inside     verdict.Scope
	excepts    map[string]*use
	repeats    int
	sources    []*source
	memos      []*memo
	remembered []string
	budgets    []*budget
	caps       []*verdict.Budget
	prices     []modelPrice
	people     []Person
	quorum     int
	hazards    map[string]string
	tests      []Test
}

// Load compiles the policy in a file, which may hold up to 16 MiB. If the file
// can be read but is not a valid policy, the error is a [Problems].
func Load(path string) (*Policy, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	defer f.Close()
	src, err := io.ReadAll(io.LimitReader(f, strict.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	p, err := compile(path, src)
	if err != nil {
		return nil, err
	}
	p.path = abs
	return p, nil
}

// Compile compiles a policy of up to 16 MiB. Its error is a [Problems].
func Compile(src []byte) (*Policy, error) { return compile("", src) }

// ID names this version of the policy. Its hash is of the source as UTF-8 with
// LF line ends and no byte order mark, so it is the same in every checkout.
func (p *Policy) ID() verdict.PolicyID { return p.id }

// Source returns the text whose hash is in [Policy.ID].
func (p *Policy) Source() string { return p.source }

// Path returns the absolute name of the policy's file, or "" if it has none.
func (p *Policy) Path() string { return p.path }

// Warnings returns what is valid in the policy but probably not meant.
func (p *Policy) Warnings() []Problem { return p.warnings }

// Hazards returns what can go wrong, by the names that rules cite.
func (p *Policy) Hazards() map[string]string { return p.hazards }

// ToolNames returns, sorted, every tool that the policy mentions by name.
func (p *Policy) ToolNames() []string { return p.toolNames }
