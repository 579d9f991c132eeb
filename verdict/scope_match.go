package verdict

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/stilegate/stilegate/verdict/internal/pattern"
)

// A Matcher is a compiled [Scope]. It never changes, and matching allocates
// nothing. The zero value matches nothing.
type Matcher struct {
	tools, delegates pattern.List[pattern.Name]
	hosts, exact     pattern.List[pattern.Host]
	read, write      pattern.List[pattern.Path]
	commands         pattern.List[pattern.Command]
	env              pattern.List[pattern.Variable]
}

// Compile checks the scope's patterns. Its error names the first bad one of each
// list. To match files, call [Scope.Anchor] first.
func (s Scope) Compile() (*Matcher, error) {
	m := new(Matcher)
	err := errors.Join(
		compileList(&m.tools, "tools", s.Tools),
		compileList(&m.hosts, "hosts", s.Hosts),
		compileList(&m.read, "read", s.Read),
		compileList(&m.write, "write", s.Write),
		compileList(&m.commands, "commands", s.Commands),
		compileList(&m.env, "env", s.Env),
		compileList(&m.delegates, "delegates", s.Delegates),
	)
	if err != nil {
		return nil, err
	}
	m.exact = pattern.ExactHosts(&m.hosts)
	return m, nil
}

func compileList[P pattern.Pattern[P]](to *pattern.List[P], name string, texts []string) error {
	list, bad, err := pattern.Compile[P](texts)
	if err != nil {
		return fmt.Errorf("%s has a bad pattern %.100q: %w", name, texts[bad], err)
	}
	*to = list
	return nil
}

// Scope returns the matcher's patterns.
func (m *Matcher) Scope() Scope {
	// A wildcard may have swallowed a host that is also listed exactly.
	hosts := m.hosts.Texts()
	exact := pattern.ExactHosts(&m.hosts)
	hosts = append(hosts, m.exact.Beyond(&exact)...)
	return Scope{
		Tools: m.tools.Texts(), Hosts: hosts, Read: m.read.Texts(), Write: m.write.Texts(),
		Commands: m.commands.Texts(), Env: m.env.Texts(), Delegates: m.delegates.Texts(),
	}
}

// Tool reports whether a tool is listed.
func (m *Matcher) Tool(name string) bool { return pattern.MatchName(&m.tools, name) }

// Delegate reports whether work may be handed to a role.
func (m *Matcher) Delegate(role string) bool { return pattern.MatchName(&m.delegates, role) }

// Host reports whether a host and port are listed. The host is lower-case ASCII
// without a final dot, or an address as [net/netip.Addr] prints it once unmapped.
func (m *Matcher) Host(host string, port int) bool { return pattern.MatchHost(&m.hosts, host, port) }

// HostExactly is [Matcher.Host] for entries without a wildcard in their name,
// which alone may lead to a non-public address. After [Matcher.Meet] it holds
// only where it held on both sides, which [Matcher.Scope] does not show.
func (m *Matcher) HostExactly(host string, port int) bool {
	return pattern.MatchHost(&m.exact, host, port)
}

// Read reports whether a resolved path, or a resource, is readable or writable.
// One with a ".." part is neither.
func (m *Matcher) Read(path string) bool {
	return pattern.MatchPath(&m.read, filepath.ToSlash(path)) || m.Write(path)
}

// Write reports whether a resolved path, or a resource, is writable.
func (m *Matcher) Write(path string) bool { return pattern.MatchPath(&m.write, filepath.ToSlash(path)) }

// Command reports whether a command's leading words are listed. args are the
// words after the program; one that is no string, such as [Unknown], matches none.
func (m *Matcher) Command(program string, args []any) bool {
	return pattern.MatchCommand(&m.commands, program, args)
}

// Variable reports whether a variable may have a value. A value that is no
// string, such as [Unknown], passes only if the variable may have any.
func (m *Matcher) Variable(name string, value any) bool {
	text, known := value.(string)
	return pattern.MatchVariable(&m.env, name, text, known)
}
