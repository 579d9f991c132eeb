package command

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// A Setting is what a command is given.
type Setting struct {
	Scope    *verdict.Matcher
	Env      []string        // the role's variables, and PATH
	Resolver *canon.Resolver // for that PATH
	Kind     sandbox.Kind

	program string
}

// Note remembers which file the arguments name, before they are judged.
func (s *Setting) Note(args map[string]any) { s.program, _ = s.locate(args) }

// locate returns the file that arguments name as their program, or "", and their folder.
func (s *Setting) locate(args map[string]any) (program, dir string) {
	given, _ := args["dir"].(string)
	dir, _ = s.Resolver.Path(cmp.Or(given, "."))
	argv, _ := args["argv"].([]any)
	if len(argv) == 0 || dir == "" {
		return "", dir
	}
	name, _ := argv[0].(string)
	env, _ := args["env"].(map[string]any)
	return s.Resolver.Program(name, dir, env), dir
}

// Command returns what judged arguments say to run. Its Path is "" if there is no such program.
func (s *Setting) Command(args map[string]any) (sandbox.Command, error) {
	cmd := sandbox.Command{Env: slices.Clip(s.Env)}
	if cmd.Path, cmd.Dir = s.locate(args); cmd.Path != s.program {
		return cmd, errors.New("the program's file changed while it was being judged")
	}
	argv, _ := args["argv"].([]any)
	if len(argv) == 0 {
		return cmd, errors.New("argv is empty")
	}
	for _, word := range argv {
		cmd.Args = append(cmd.Args, word.(string))
	}
	env, _ := args["env"].(map[string]any)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value.(string))
	}
	return cmd, nil
}

// Config returns the sandbox for the scope, with those of hide that exist hidden.
// dial is its way out, if the scope has hosts.
func (s *Setting) Config(hide []string, dial func(ctx context.Context, method, url string) (net.Conn, error)) sandbox.Config {
	scope := s.Scope.Scope()
	config := sandbox.Config{
		Kind:  s.Kind,
		Read:  slices.DeleteFunc(slices.Clone(scope.Read), canon.Named),
		Write: slices.DeleteFunc(slices.Clone(scope.Write), canon.Named),
		Hide: slices.DeleteFunc(slices.Clone(hide), func(path string) bool {
			_, err := os.Stat(path)
			return errors.Is(err, os.ErrNotExist)
		}),
	}
	if len(scope.Hosts) > 0 {
		config.Forward = loopbackHosts(scope.Hosts)
		config.Dial = func(ctx context.Context, to sandbox.Destination) (net.Conn, error) {
			return dial(ctx, to.Method, s.urlOf(to))
		}
	}
	return config
}

// Readable returns the folders and files under which the command could read.
// Without a sandbox nothing holds it to its scope, and that is everything.
func (s *Setting) Readable() (tops []string) {
	if s.Kind == sandbox.None {
		tops = append(tops, filepath.VolumeName(s.Resolver.Root())+string(filepath.Separator))
	}
	scope := s.Scope.Scope()
	for _, pattern := range slices.DeleteFunc(slices.Concat(scope.Read, scope.Write), canon.Named) {
		fixed, _ := doublestar.SplitPattern(pattern + "/.")
		tops = append(tops, filepath.FromSlash(fixed))
	}
	return tops
}
