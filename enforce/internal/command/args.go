// Package command turns a command into the arguments of a call, and judged
// arguments into what the sandbox is to run.
package command

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// Args returns the arguments of the tool exec. input becomes the one named stdin.
func Args(argv []string, dir string, env []string, stdin io.Reader, input *canon.Payload) *canon.Parsed {
	words := make([]any, len(argv))
	for i, word := range argv {
		words[i] = word
	}
	args := map[string]any{"argv": words}
	if dir != "" {
		args["dir"] = dir
	}
	variables := map[string]any{}
	for _, variable := range ownVariables(env) {
		name, value, _ := strings.Cut(variable, "=")
		variables[name], args["env"] = value, variables
	}
	if input.Text = peek(stdin); input.Text != "" {
		input.Name = "stdin"
	}
	return input.Args(args)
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

// peek returns an input that is in memory, and leaves it unread.
func peek(input io.Reader) string {
	var text strings.Builder // which does not fail, and nor does memory
	switch r := input.(type) {
	case *strings.Reader:
		_, _ = new(*r).WriteTo(&text)
	case *bytes.Reader:
		_, _ = new(*r).WriteTo(&text)
	case *bytes.Buffer:
		return r.String()
	}
	return text.String()
}

// Wrappable refuses settings that a run would silently lose.
func Wrappable(cmd *exec.Cmd) error {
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
