package enforce

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// A run is a command on its way through the pipeline and the sandbox.
type run struct {
	call    *call
	ctx     context.Context
	kill    context.CancelCauseFunc
	process *sandbox.Process

	scope   *verdict.Matcher // the session's, or else the root folder
	env     []string         // the role's variables, and PATH
	program string           // the file that argv named before it was judged
	command sandbox.Command
	labels  []string // of the files that it could read
	output  [2]bytes.Buffer
}

// startRun is the adapter: it begins the call, and starts what was judged.
func (g *Gate) startRun(cmd *Cmd) (*run, error) {
	args, err := cmd.arguments()
	if err != nil {
		return nil, err
	}
	r := new(run)
	c, err := g.begin(cmd.ctx, request{tool: verdict.Exec, args: args, adapter: r})
	if err != nil {
		return nil, err
	}
	r.call = c
	r.ctx, r.kill = context.WithCancelCause(c.ctx)
	if err := r.start(cmd); err != nil {
		r.kill(err)
		_, err = c.end(&outcome{err: NoEffect(err)})
		return nil, err
	}
	return r, nil
}

// maxJudgedInput bounds the input that rules and guards are shown.
const maxJudgedInput = 1 << 20

// arguments are those of the exec tool.
func (c *Cmd) arguments() (map[string]any, error) {
	// JSON would turn other bytes into different ones, and those would run.
	if slices.ContainsFunc(slices.Concat(c.Args, []string{c.Dir}, ownVariables(c.Env)), func(s string) bool { return !utf8.ValidString(s) }) {
		return nil, errors.New("a command's words, folder and variables must be valid UTF-8")
	}
	args := map[string]any{"argv": c.Args}
	if c.Dir != "" {
		args["dir"] = c.Dir
	}
	env := map[string]string{}
	for _, variable := range ownVariables(c.Env) {
		name, value, _ := strings.Cut(variable, "=")
		env[name], args["env"] = value, env
	}
	if text := peek(c.Stdin, maxJudgedInput); text != "" {
		args["stdin"] = strings.ToValidUTF8(text, "\uFFFD")
	}
	return args, nil
}

// peek returns the start of an input that is in memory, and leaves it unread.
func peek(input io.Reader, limit int) string {
	var again io.Reader
	switch r := input.(type) {
	case *strings.Reader:
		again = new(*r)
	case *bytes.Reader:
		again = new(*r)
	case *bytes.Buffer:
		again = bytes.NewReader(r.Bytes())
	default:
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(again, int64(limit))) // memory does not fail
	return string(text)
}

// examine has the command judged with the PATH that it will have.
func (r *run) examine(c *call) (err error) {
	if r.scope, r.env, err = c.Confine(); err == nil {
		r.program, _ = locate(c)
	}
	return err
}

// locate returns the file that the arguments name as their program, or "", and their folder.
func locate(c *call) (program, dir string) {
	args := c.Action.Args
	given, _ := args["dir"].(string)
	dir, _ = c.Resolver.Path(cmp.Or(given, "."))
	argv, _ := args["argv"].([]any)
	if len(argv) == 0 || dir == "" {
		return "", dir
	}
	name, _ := argv[0].(string)
	env, _ := args["env"].(map[string]any)
	return c.Resolver.Program(name, dir, env), dir
}

func (r *run) prepare(c *call) error {
	c.AllowConditionsOn("argv", "dir", "env")
	args := c.Action.Args
	program, dir := locate(c)
	if program != r.program {
		c.Tighten(guard.BadArgs(errors.New("the program's file changed while it was being judged")))
	}
	r.command = sandbox.Command{Path: program, Dir: dir, Env: r.env}
	argv, _ := args["argv"].([]any)
	if len(argv) == 0 {
		c.Tighten(guard.BadArgs(errors.New("argv is empty")))
	}
	for _, word := range argv {
		r.command.Args = append(r.command.Args, word.(string))
	}
	env, _ := args["env"].(map[string]any)
	for name, value := range env {
		r.command.Env = append(r.command.Env, name+"="+value.(string))
	}
	return nil
}

func (r *run) start(cmd *Cmd) (err error) {
	if r.command.Path == "" {
		return fmt.Errorf("%w; the command's PATH holds the system's folders, and those that its role may read but not write",
			&exec.Error{Name: r.command.Args[0], Err: exec.ErrNotFound})
	}
	config := r.sandboxConfig()
	if err := r.labelAhead(config); err != nil {
		return err
	}
	r.command.Stdin, r.command.Stdout, r.command.Stderr = cmd.Stdin, tee(&r.output[0], cmd.Stdout), tee(&r.output[1], cmd.Stderr)
	if cmd.Stdout != nil && reflect.ValueOf(cmd.Stdout).Comparable() && cmd.Stdout == cmd.Stderr {
		r.command.Stderr = r.command.Stdout
	}
	r.process, err = sandbox.Start(r.ctx, config, r.command)
	return err
}

func tee(kept *bytes.Buffer, w io.Writer) io.Writer {
	if w == nil {
		return kept
	}
	return io.MultiWriter(kept, w)
}

// wait ends the call, whose result is the output and then the error output.
func (r *run) wait() (e ending) {
	defer r.kill(nil)
	var err error
	e.state, err = r.process.Wait()
	result := append(r.output[0].Bytes(), r.output[1].Bytes()...)
	e.withheld, e.err = r.call.end(&outcome{result: result, err: err, labels: r.labels})
	return e
}
