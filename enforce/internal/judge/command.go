package judge

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// Unconfined is the isolation of a command whose policy asks for a sandbox that
// the host program has chosen to do without.
const Unconfined = "unconfined"

// Confine makes the call a command that the gate runs itself, so that it is
// judged in its isolation, and with the PATH that it will have. Confine returns
// what the command may reach, and its variables. A witness calls it from Examine.
func (t *Trial) Confine() (scope *verdict.Matcher, env []string, err error) {
	if t.Isolation = string(sandbox.Kernel); t.Reach.Role != nil {
		t.Isolation = t.Reach.Role.Sandbox
	}
	if t.Edition.Unconfined && t.Isolation != string(sandbox.None) {
		t.Isolation = Unconfined
	}
	if scope = t.Reach.Scope; scope == nil {
		if scope, err = t.Edition.Anchor(verdict.Scope{Write: []string{"**"}}); err != nil {
			return nil, nil, err
		}
	}
	env, search := t.environment(scope)
	t.Resolver, err = canon.NewResolver(t.Edition.Root(), search)
	return scope, env, err
}

// Sandboxed reports whether the call is a command in the gate's own sandbox.
func (t *Trial) Sandboxed() bool {
	return t.Isolation == string(sandbox.Kernel) || t.Isolation == string(sandbox.GVisor)
}

// environment returns the role's variables and a PATH on which the agent can
// plant nothing, and that PATH alone.
func (t *Trial) environment(scope *verdict.Matcher) (env []string, search string) {
	search = sandbox.SafePath(os.Getenv("PATH"), func(dir string, system bool) bool {
		program := filepath.Join(dir, "program")
		return !scope.Write(program) && (system || scope.Read(program) || !t.Sandboxed())
	})
	for _, entry := range scope.Scope().Env {
		if name, value, set := strings.Cut(entry, "="); set && !strings.Contains(entry, "*") {
			if env = append(env, entry); name == "PATH" {
				search = value
			}
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); scope.Variable(name, value) && !t.keepsToItself(name) {
			env = append(env, entry)
		}
	}
	return append(env, "PATH="+search), search
}

// keepsToItself reports whether the gate's own value of a variable is a secret,
// or would mislead a command, even if a role lists it.
func (t *Trial) keepsToItself(name string) bool {
	switch upper := strings.ToUpper(name); {
	case strings.HasPrefix(upper, "STILEGATE_"), slices.Contains([]string{"PATH", "HOME", "TMPDIR", "PWD"}, upper):
		return true
	case strings.HasSuffix(upper, "_PROXY") && t.Sandboxed():
		return true
	}
	for _, role := range t.Edition.Roles {
		for _, credential := range role.Credentials {
			if credential.Env == name {
				return true
			}
		}
	}
	return false
}
