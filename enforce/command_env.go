package enforce

import (
	"os"
	"slices"
	"strings"
)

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
