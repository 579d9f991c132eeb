package canon

import (
	"errors"
	"fmt"
	"strings"
)

var (
	execKeys = keySet{given: []string{"argv", "command", "dir", "env"}, derived: []string{"program"}}

	errEnv       = errors.New("the argument env must be an object of strings")
	errNoCommand = errors.New("give a command as a string, or argv as a list of strings")
)

// execArgs are the arguments of the tool exec. They have argv or a command.
type execArgs struct {
	argv         []any
	command, dir string
	env          map[string]any
}

func readExecArgs(args map[string]any) (given execArgs, err error) {
	ways := 0
	for key, value := range args {
		var fits bool
		switch key {
		case "argv":
			given.argv, fits = value.([]any)
		case "command":
			given.command, fits = value.(string)
		case "dir":
			given.dir, fits = value.(string)
		case "env":
			given.env, fits = value.(map[string]any)
		default:
			if err := execKeys.checkKey(key); err != nil {
				return given, err
			}
			continue
		}
		switch {
		case value == nil:
		case !fits && key == "env":
			return given, errEnv
		case !fits && key == "argv":
			return given, errNoCommand
		case !fits:
			return given, fmt.Errorf("the argument %s must be a string", key)
		case key == "argv" || key == "command":
			ways++
		}
	}
	if ways > 1 {
		return given, errors.New("give argv or command, not both")
	}
	if len(given.argv) == 0 && strings.TrimSpace(given.command) == "" {
		return given, errNoCommand
	}
	return given, nil
}
