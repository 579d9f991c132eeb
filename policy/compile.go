package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A compiler holds what is needed only while a policy is being read. Each part
// of the policy has a method here, in the file that also puts that part to use.
type compiler struct {
	*Policy
	env         *expr.Env
	grower      *expr.Grower
	units       units
	sites       []*site
	mentions    []mention
	whenOf      map[*rule]*site
	patterns    map[listed]error
	hazardNames []string
	catalogued  []string
}

func compile(file string, src []byte) (*Policy, error) {
	doc := strict.Parse(src)
	c := newCompiler(doc)
	c.compileExpressions()
	c.fixConstants()
	if len(doc.Errors) > 0 {
		return nil, Problems(report(file, doc.Errors))
	}
	p, conditions, grower := c.Policy, c.rankRules(), c.grower
	c.prepareDecisions()
	c.indexTools()
	c.lintCounts()
	c.lintToolNames()
	*c = compiler{} // it is large, and so is a tree while it grows
	p.warnings, p.tree = report(file, doc.Warnings), grower.Tree(conditions)
	return p, nil
}

// newCompiler reads a document, and takes its tree away: all but the expressions can then be freed.
func newCompiler(doc *strict.Doc) *compiler {
	hash := sha256.Sum256([]byte(doc.Text))
	c := &compiler{
		Policy:   &Policy{id: verdict.PolicyID{Hash: hex.EncodeToString(hash[:])}, source: doc.Text},
		patterns: map[listed]error{}, units: units{byWording: map[wording]*unit{}},
	}
	c.read(doc.Root)
	doc.Root = strict.Node{}
	return c
}

func (c *compiler) read(root strict.Node) {
	f := root.Fields("a policy", "name", "version", "default", "roles", "tools", "remember", "rules",
		"sources", "inside", "guards", "budgets", "prices", "people", "quorum", "hazards", "tests")
	c.id.Name, c.id.Version = word(f.Need("name")), word(f.Get("version"))
	c.readDefault(f.Get("default"))
	c.hazards = map[string]string{}
	for _, e := range f.Get("hazards").Entries() {
		c.hazards[word(e.Key)] = e.Value.Text()
	}
	c.hazardNames = slices.Sorted(maps.Keys(c.hazards))
	c.readPeople(f.Get("people"))
	c.quorum = f.Get("quorum").Int(1, linesOfDefence)
	c.readRoles(f.Get("roles"))
	c.readCatalogue(f.Get("tools"))
	c.readRemember(f.Get("remember"))
	c.readRules(f.Get("rules"))
	c.readSources(f.Get("sources"))
	c.readInside(f.Get("inside"))
	c.readGuards(f.Get("guards"))
	c.readBudgets(f.Get("budgets"))
	c.readPrices(f.Get("prices"))
	c.readTests(f.Get("tests"))
}

const maxWord = 256

// word reads a name that goes into logs, keys and tables as it is.
func word(n strict.Node) string {
	text := n.Text()
	// Joiners are part of some scripts, and of emoji.
	hidden := func(r rune) bool { return !strconv.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r) }
	if len(text) > maxWord || strings.ContainsFunc(text, hidden) {
		n.Fail(fmt.Sprintf("a name must be one line of at most %d bytes, with no invisible characters", maxWord), "")
	}
	return text
}

// ids finds repeats among names, and knows the line of each.
type ids map[string]int

func (seen ids) read(n strict.Node, what string) string {
	id := word(n)
	if line, repeated := seen[id]; repeated {
		n.Fail(fmt.Sprintf("the %s %q is repeated: it is also on line %d", what, id, line), "give each its own")
	} else if id != "" {
		seen[id] = n.Line()
	}
	return id
}
