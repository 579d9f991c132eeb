package enforce

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// environment returns the role's variables and a PATH on which the agent can
// plant nothing, and that PATH alone.
func (c *Call) environment(scope *verdict.Matcher) (env []string, search string) {
	search = sandbox.SafePath(os.Getenv("PATH"), func(dir string, system bool) bool {
		program := filepath.Join(dir, "program")
		return !scope.Write(program) && (system || scope.Read(program) || !c.sandboxed())
	})
	for _, entry := range scope.Scope().Env {
		if name, value, set := strings.Cut(entry, "="); set && !strings.Contains(entry, "*") {
			if env = append(env, entry); name == "PATH" {
				search = value
			}
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); scope.Variable(name, value) && !c.keepsToItself(name) {
			env = append(env, entry)
		}
	}
	return append(env, "PATH="+search), search
}

// keepsToItself reports whether the gate's own value of a variable is a secret,
// or would mislead a command, even if a role lists it.
func (c *Call) keepsToItself(name string) bool {
	switch upper := strings.ToUpper(name); {
	case strings.HasPrefix(upper, "STILEGATE_"), slices.Contains([]string{"PATH", "HOME", "TMPDIR", "PWD"}, upper):
		return true
	case strings.HasSuffix(upper, "_PROXY") && c.sandboxed():
		return true
	}
	for _, role := range c.edition.roles {
		for _, credential := range role.Credentials {
			if credential.Env == name {
				return true
			}
		}
	}
	return false
}

// ownVariables leaves out what a command has only from append(os.Environ(), …).
func ownVariables(env []string) []string {
	if len(env) == 0 {
		return nil
	}
	isFolder := func(entry string) bool { return strings.HasPrefix(entry, "PWD=") } // exec.Cmd.Environ changes it
	host := slices.DeleteFunc(os.Environ(), isFolder)
	if len(host) == 0 || slices.ContainsFunc(host, func(entry string) bool { return !slices.Contains(env, entry) }) {
		return env
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return isFolder(entry) || slices.Contains(host, entry) })
}
