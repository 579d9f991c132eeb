package analysis

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func (c *comparison) credentials(name string) {
	was, _ := c.a.policy.Role(name)
	is, _ := c.b.policy.Role(name)
	for _, n := range is.Credentials {
		if !slices.ContainsFunc(was.Credentials, func(o policy.Credential) bool {
			return o.Env == n.Env && o.Prefix == n.Prefix && strings.EqualFold(o.Header, n.Header) &&
				filepath.Clean(o.File) == filepath.Clean(n.File) && within(matcher(Hosts.with(n.Host)), matcher(Hosts.with(o.Host)))
		}) {
			what := fmt.Sprintf("the credential %s%s for %s, in %s", n.Env, n.File, n.Host, n.Header)
			c.widens("roles", name, wording{"gains " + what, "loses " + what})
		}
	}
}

// secretFiles reports a file that the gate stops guarding when no credential names it.
func (c *comparison) secretFiles() {
	for _, file := range without(c.a.credentialFiles(), c.b.credentialFiles()) {
		for _, name := range c.b.names {
			if c.b.roles[name].scope.Read(file) {
				c.widens("roles", name, wording{wider: "can read " + file + ", which is no longer guarded as a credential"})
			}
		}
	}
}

func (m *model) credentialFiles() (files []string) {
	for _, name := range m.policy.Roles() {
		role, _ := m.policy.Role(name)
		for _, credential := range role.Credentials {
			if file := credential.File; filepath.IsAbs(file) {
				files = append(files, resolve(file, maxLinks))
			} else if file != "" {
				files = append(files, resolve(filepath.Join(string(m.root), file), maxLinks))
			}
		}
	}
	return sorted(files)
}

// secretVariables reports a variable that commands get once no credential names it.
func (c *comparison) secretVariables() {
	for _, variable := range without(c.a.credentialVariables(), c.b.credentialVariables()) {
		for _, name := range c.b.names {
			s := c.b.roles[name].scope.Scope()
			passed := slices.DeleteFunc(s.Env, setsValue)
			for i, entry := range passed { // the secret may have any value
				passed[i], _, _ = strings.Cut(entry, "=")
			}
			if len(s.Commands) > 0 && matcher(Env.with(passed...)).Variable(variable, verdict.Unknown{}) {
				c.widens("roles", name, wording{wider: "its commands get " + variable + ", which is no longer guarded as a credential"})
			}
		}
	}
}

func (m *model) credentialVariables() (names []string) {
	for _, name := range m.policy.Roles() {
		role, _ := m.policy.Role(name)
		for _, credential := range role.Credentials {
			if credential.Env != "" {
				names = append(names, credential.Env)
			}
		}
	}
	return sorted(names)
}

// setsValue reports whether an entry of env gives a value of its own, and not the gate's.
func setsValue(entry string) bool {
	return strings.Contains(entry, "=") && !strings.Contains(entry, "*")
}

func without(names, sorted []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return has(sorted, name) })
}
