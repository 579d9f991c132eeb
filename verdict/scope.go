package verdict

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/verdict/internal/pattern"
)

// A Scope is a ceiling on what an agent can do. What is not listed is outside.
// In every list * stands for any text, and a backslash escapes the next
// character. A pattern has at most 4,096 bytes. [Scope.Compile] makes it usable.
type Scope struct {
	Tools []string `json:"tools,omitempty"`
	// Hosts are names or addresses, on ports 80 and 443 unless ":8443" or ":*" follows.
	Hosts []string `json:"hosts,omitempty"`
	// Read and Write hold paths, and resources such as "mem:notes/*". Here *, ?
	// and [a-z] stay within a name, {a,b} is either, and "data/**" is the folder
	// with all in it. What is writable is readable.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// Commands are leading words, such as "git status".
	Commands []string `json:"commands,omitempty"`
	// Env holds NAME, for any value, or NAME=value.
	Env []string `json:"env,omitempty"`
	// Delegates are the roles that work may be handed to.
	Delegates []string `json:"delegates,omitempty"`
}

// String lists the scope on one line, as in `tools "pay"; read "/etc/**"`.
func (s Scope) String() string {
	var parts []string
	for i, list := range s.lists() {
		if len(list) > 0 {
			parts = append(parts, scopeLists[i]+" "+strings.Trim(fmt.Sprintf("%q", list), "[]"))
		}
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, "; ")
}

var scopeLists = [...]string{"tools", "hosts", "read", "write", "commands", "env", "delegates"}

func (s Scope) lists() [len(scopeLists)][]string {
	return [...][]string{s.Tools, s.Hosts, s.Read, s.Write, s.Commands, s.Env, s.Delegates}
}

// IsZero reports whether the scope lists nothing.
func (s Scope) IsZero() bool {
	lists := s.lists()
	return !slices.ContainsFunc(lists[:], func(list []string) bool { return len(list) > 0 })
}

// Anchor returns the scope with its paths, and its programs that are given by
// path, made absolute. Relative ones start at root, an absolute folder whose
// name is never read as a pattern. resolve gets the part of each pattern before
// its first wildcard, absolute and not cleaned, and returns it with links
// resolved. If resolve is nil, the part is only cleaned.
func (s Scope) Anchor(root string, resolve func(path string) (string, error)) (Scope, error) {
	m, err := s.Compile()
	if err != nil {
		return Scope{}, err
	}
	if resolve == nil {
		resolve = func(path string) (string, error) { return path, nil }
	}
	a := pattern.Anchor{Root: filepath.ToSlash(root), Resolve: resolve}
	if s.Read, err = a.Paths(&m.read); err != nil {
		return Scope{}, fmt.Errorf("read %w", err)
	}
	if s.Write, err = a.Paths(&m.write); err != nil {
		return Scope{}, fmt.Errorf("write %w", err)
	}
	if s.Commands, err = a.Commands(&m.commands); err != nil {
		return Scope{}, fmt.Errorf("commands %w", err)
	}
	return s, nil
}
