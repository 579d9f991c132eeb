package enforce

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
)

// Wrap returns a command that does through the gate what cmd would do. Start
// that one, and ask it for any pipes: cmd itself is only read, and ctx stands in
// for its context. A program that cmd has by name is looked up on the safe PATH.
func (g *Gate) Wrap(ctx context.Context, cmd *exec.Cmd) *Cmd {
	c := g.Command(ctx, cmd.Path, cmd.Args[min(1, len(cmd.Args)):]...)
	if len(cmd.Args) > 0 {
		if found, _ := exec.LookPath(cmd.Args[0]); found == cmd.Path {
			c.Args[0] = cmd.Args[0]
		}
	}
	c.Env, c.Stdin, c.Stdout, c.Stderr = cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr
	if c.err = wrappable(cmd); c.err == nil && cmd.Dir != "" {
		c.Dir, c.err = filepath.Abs(cmd.Dir)
	}
	return c
}

// wrappable refuses settings that a run would silently lose.
func wrappable(cmd *exec.Cmd) error {
	switch pipes := reflect.ValueOf(cmd).Elem().FieldByName("parentIOPipes"); {
	case cmd.Process != nil:
		return errors.New("the exec.Cmd has already started")
	case len(cmd.ExtraFiles) > 0:
		return errors.New("a command of the gate's cannot have ExtraFiles")
	case pipes.IsValid() && pipes.Len() > 0: // only its own Start would close them
		return errors.New("the exec.Cmd has pipes: ask the command that Wrap returns for them")
	case cmd.SysProcAttr == nil:
		return nil
	}
	everyRunHas := []string{"Setsid", "Setpgid", "Pdeathsig"}
	for field, value := range reflect.ValueOf(*cmd.SysProcAttr).Fields() {
		if !value.IsZero() && !slices.Contains(everyRunHas, field.Name) {
			return fmt.Errorf("a command of the gate's cannot have SysProcAttr.%s", field.Name)
		}
	}
	return nil
}
