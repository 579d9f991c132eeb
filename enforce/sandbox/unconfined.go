package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

func unconfined(p *Process) (func() (*os.ProcessState, error), error) {
	_, home, tmp, err := p.makePrivate()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(p.ctx, p.cmd.Path)
	cmd.Args, cmd.Dir, cmd.Env = p.cmd.Args, cmp.Or(p.cmd.Dir, home), p.environment(home, tmp)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.stdio[0], p.stdio[1], p.stdio[2]
	killAsGroup(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() (*os.ProcessState, error) {
		err := cmd.Wait()
		_ = cmd.Cancel() // whatever it left behind
		p.stopReadingSoon()
		if cmd.ProcessState == nil {
			return nil, err
		}
		return cmd.ProcessState, nil
	}, nil
}

// makePrivate makes a run's own folders on the host, for a run that has no
// file system of its own.
func (p *Process) makePrivate() (dir, home, tmp string, err error) {
	if dir, err = os.MkdirTemp("", "sandbox-"); err != nil {
		return "", "", "", err
	}
	p.cleanup = append(p.cleanup, func() { removeAll(dir) })
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", "", "", err
	}
	home, tmp = filepath.Join(resolved, "home"), filepath.Join(resolved, "tmp")
	return resolved, home, tmp, errors.Join(os.Mkdir(home, 0o700), os.Mkdir(tmp, 0o700))
}

// removeAll also removes read-only folders, such as Go's module cache.
func removeAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
