package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A Role is a ceiling on what its agents can do. Its paths are as the policy
// writes them, so they may be relative.
type Role struct {
	Level       int           `json:"level,omitempty"`
	Scope       verdict.Scope `json:"scope"`
	PassesOn    verdict.Scope `json:"passes_on,omitzero"` // what it may hand over but not use
	Sandbox     string        `json:"sandbox"`            // "kernel", "gvisor" or "none"
	Tier        string        `json:"tier,omitempty"`     // "T1" to "T5", or ""
	Depth       int           `json:"depth,omitempty"`    // the most handoffs below it; 0 if the role sets no limit
	Credentials []Credential  `json:"credentials,omitempty"`
}

// A Credential tells the gate to add a header to a role's requests to one host.
// Its value is Prefix and then the secret, which is in the variable Env or in
// the file File.
type Credential struct {
	Host   string `json:"host"` // as in a scope, without a wildcard
	Header string `json:"header"`
	Prefix string `json:"prefix,omitempty"`
	Env    string `json:"env,omitempty"`
	File   string `json:"file,omitempty"`
}

// Roles returns the names of the roles, sorted. If there are none, the policy
// sets no scope.
func (p *Policy) Roles() []string { return p.roleNames }

// Role returns the role with this name.
func (p *Policy) Role(name string) (Role, bool) {
	r, ok := p.roles[name]
	return r, ok
}

var scopeKeys = []string{"tools", "hosts", "read", "write", "commands", "env", "delegates"}

func (c *compiler) readRoles(n strict.Node) {
	entries := n.Entries()
	if len(entries) == 0 && (n.Empty() || n.IsMap()) {
		n.Fail("roles is empty, which could mean that nothing is in scope or that everything is", "add a role, or remove the key")
	}
	c.roles = make(map[string]Role, len(entries))
	for _, e := range entries {
		c.roles[word(e.Key)] = Role{}
	}
	c.roleNames = slices.Sorted(maps.Keys(c.roles))
	keys := append(slices.Clip(scopeKeys), "level", "sandbox", "passes_on", "tier", "depth", "credentials")
	for _, e := range entries {
		f := e.Value.Fields("a role", keys...)
		r := Role{
			Level:    f.Get("level").Int(0, maxLevel),
			Scope:    c.readScope(f, true),
			PassesOn: c.readScope(f.Get("passes_on").Fields("passes_on", scopeKeys...), true),
			Sandbox:  cmp.Or(f.Get("sandbox").OneOf("kernel", "gvisor", "none"), "kernel"),
			Tier:     strings.ToUpper(f.Get("tier").OneOf("t1", "t2", "t3", "t4", "t5")),
			Depth:    f.Get("depth").Int(1, 255),
		}
		if r.Tier != "" {
			if err := r.Scope.CheckTier(r.Tier); err != nil {
				f.Get("tier").Fail(err.Error(), "narrow the role, or give it a higher tier")
			}
		}
		for _, item := range f.Get("credentials").List() {
			r.Credentials = append(r.Credentials, readCredential(item))
		}
		c.roles[word(e.Key)] = r
	}
}

// readScope reads the lists of a scope. If it grants them, the tools that it
// names are taken to exist.
func (c *compiler) readScope(f strict.Fields, grants bool) verdict.Scope {
	var scope verdict.Scope
	for i, key := range scopeKeys {
		for _, item := range f.Get(key).List() {
			pattern := item.Text()
			if pattern == "" {
				continue
			}
			if err := c.checkPattern(i, pattern); err != nil {
				item.Fail(err.Error(), "")
			}
			*scopeList(&scope, i) = append(*scopeList(&scope, i), pattern)
			_, isRole := c.roles[pattern]
			switch {
			case isPattern(pattern):
			case key == "tools":
				c.mentions = append(c.mentions, mention{name: pattern, node: item, granted: grants})
			case key == "delegates" && !isRole:
				item.WarnAt(0, fmt.Sprintf("there is no role %q", pattern), item.Suggest(pattern, c.roleNames, "add it under roles"))
			}
		}
	}
	return scope
}

// A listed is a pattern in the list that scopeKeys[list] names.
type listed struct {
	list    int
	pattern string
}

// checkPattern compiles a pattern with braces once, however often aliases repeat it.
func (c *compiler) checkPattern(list int, pattern string) error {
	err, done := c.patterns[listed{list, pattern}]
	if !done {
		var alone verdict.Scope
		*scopeList(&alone, list) = []string{pattern}
		if _, err = alone.Compile(); strings.Contains(pattern, "{") {
			c.patterns[listed{list, pattern}] = err
		}
	}
	return err
}

// scopeList returns the list of s that scopeKeys[i] names.
func scopeList(s *verdict.Scope, i int) *[]string {
	return [...]*[]string{&s.Tools, &s.Hosts, &s.Read, &s.Write, &s.Commands, &s.Env, &s.Delegates}[i]
}

func isPattern(name string) bool { return strings.ContainsAny(name, `*\`) }

func readCredential(n strict.Node) Credential {
	f := n.Fields("a credential", "host", "header", "scheme", "prefix", "env", "file")
	c := Credential{
		Host: f.Need("host").Text(), Header: cmp.Or(f.Get("header").Text(), "Authorization"),
		Env: f.Get("env").Text(), File: f.Get("file").Text(),
	}
	if _, err := (verdict.Scope{Hosts: []string{c.Host}}).Compile(); err != nil && c.Host != "" {
		f.Get("host").Fail(err.Error(), "")
	} else if isPattern(c.Host) {
		f.Get("host").Fail("a credential goes to one host, so its name can have no wildcard", "add one credential for each host")
	}
	scheme, prefix := f.Get("scheme"), f.Get("prefix")
	switch {
	case scheme.Given() && prefix.Given():
		prefix.Fail("a credential has a scheme or a prefix, not both", "")
	case scheme.Given():
		c.Prefix = scheme.Text() + " "
	case prefix.Given():
		c.Prefix = prefix.Exact()
	case strings.EqualFold(c.Header, "Authorization"):
		c.Prefix = "Bearer "
	}
	if !httpguts.ValidHeaderFieldName(c.Header) || !httpguts.ValidHeaderFieldValue(c.Prefix) {
		n.Fail("the header's name, scheme or prefix has a character that HTTP does not allow", "")
	}
	if n.IsMap() && f.Get("env").Given() == f.Get("file").Given() {
		n.Fail("a credential needs either env or file", "name the variable or the file that holds the secret")
	}
	if strings.ContainsAny(c.Env, "$={} -") {
		f.Get("env").Fail("env must be the bare name of a variable", "write it as in `env: API_KEY`")
	}
	return c
}
