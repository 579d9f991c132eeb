//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// gvisor runs runsc under a keeper, with the run's view as its root. So the
// files, the exits, the limits and the clearing up are those of a kernel run.
func (c *confinement) gvisor() (func() (*os.ProcessState, error), error) {
	runsc, err := exec.LookPath("runsc")
	if err != nil {
		return nil, unavailable("gvisor needs runsc on the PATH: install it (on Debian, apt-get install runsc), or use the kernel sandbox")
	}
	spec, err := json.Marshal(c.spec())
	if err != nil {
		return nil, err
	}
	t := &trace{observer: c.observer(privateDir, true), done: make(chan struct{})}
	log, err := c.pipe(t.read)
	if err != nil {
		return nil, err
	}
	args := []string{"runsc", "--root=" + stage + "/state", "--rootless", "--ignore-cgroups", "--network=none",
		"--file-access=shared", "--overlay2=none", "--log=/proc/self/fd/4", "--log-format=json"}
	// With directfs the files are changed from another mount namespace, where
	// nothing is pinned. Versions without the flag never do that.
	if flags, err := runscFlags(runsc); err != nil {
		return nil, unavailable("%s does not work (%v): install it again, or use the kernel sandbox", runsc, err)
	} else if strings.Contains(flags, "-directfs") {
		args = append(args, "--directfs=false")
	}
	if len(c.exits.addresses) > 0 {
		args = append(args, "--network=host") // the keeper's, which holds nothing but the exits
	}
	if c.cfg.Blocked != nil {
		args = append(args, "--strace", "--strace-syscalls="+tracedCalls(), "--debug-log=/proc/self/fd/4", "--debug-log-format=json")
	}
	limits := c.cfg.Limits
	// What runsc takes for itself, and its five to seven threads for each of the command's processes.
	limits.Processes = 64 + 8*runtime.NumCPU() + 8*limits.Processes
	limits.Memory += 128 << 20
	hardCap := 2*limits.Processes + 512 // runsc crashes there, so the monitor should come first
	wait, err := c.launch(recipe{
		namespaces: true,
		files:      []int{int(log.Fd())},
		prepare: func(s steps) {
			c.isolate(s, 0, 0, hardCap)
			s.About("preparing runsc")
			s.writeFile(stage+"/config.json", string(spec))
			s.mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
		},
		command: func(s steps) {
			s.About("running " + runsc)
			s.limit(unix.RLIMIT_CORE, 0)
			s.limit(unix.RLIMIT_NPROC, uint64(hardCap))
			s.Call(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, ptr(s, filter{runsc: true}.program()))
			s.exec(runsc, append(args, "run", "--bundle="+stage, "run"), []string{"TMPDIR=" + stage})
		},
	}, limits, nil)
	if errors.Is(err, errNoNamespaces) {
		return nil, unavailable("gvisor needs namespaces, and %v: use the kernel sandbox, or %s", err, allowNamespaces)
	} else if err != nil {
		return nil, err
	}
	return func() (*os.ProcessState, error) {
		state, err := wait()
		<-t.done
		if err == nil && !state.Success() && t.fault != "" {
			err = fmt.Errorf("sandbox: runsc failed: %s", t.fault)
		}
		return state, err
	}, nil
}

var knownFlags sync.Map // of a runsc file to its help

// runscFlags returns the help on a runsc's flags.
func runscFlags(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	file := fmt.Sprint(path, info.Size(), info.ModTime())
	if help, ok := knownFlags.Load(file); ok {
		return help.(string), nil
	}
	help, err := exec.Command(path, "flags").CombinedOutput()
	if err == nil {
		knownFlags.Store(file, string(help))
	}
	return string(help), err
}

// programName is both the program's path and its first argument, which runsc
// cannot tell apart. A program may go by that name, so it is kept if a link of
// that name, which the run cannot change, lies beside the program.
func (c *confinement) programName() string {
	link := filepath.Join(filepath.Dir(c.cmd.Path), filepath.Base(c.cmd.Args[0]))
	if target, _ := resolve(link); target == c.cmd.Path && c.plan.allows(link, false) && !c.plan.allows(link, true) {
		return link
	}
	return c.cmd.Path
}

// spec is the run as an OCI runtime configuration.
func (c *confinement) spec() map[string]any {
	const home = privateDir + "/home"
	type object = map[string]any
	// Each top folder is a mount, so that the root can be read-only. What is
	// read-only below them stays so by the view's own mounts.
	var mounts []object
	seen := map[string]bool{"sys": true, "dev": true}
	for _, g := range append([]grant{{path: privateDir}, {path: "/tmp"}}, c.plan.grants...) {
		top, _, deeper := strings.Cut(g.path[1:], "/")
		if !seen[top] && (deeper || g.link == "") {
			seen[top] = true
			mounts = append(mounts, object{"type": "bind", "source": viewRoot + "/" + top, "destination": "/" + top, "options": []string{"rbind", "rw"}})
		}
	}
	return object{
		"ociVersion": "1.0.2",
		"hostname":   hostname,
		"root":       object{"path": viewRoot, "readonly": true},
		"mounts":     mounts,
		"process": object{
			"args":            append([]string{c.programName()}, c.cmd.Args[1:]...),
			"env":             c.environment(home, privateDir+"/tmp", c.exits.environment()...),
			"cwd":             cmp.Or(c.dir, home),
			"user":            object{"uid": 0, "gid": 0},
			"capabilities":    object{},
			"noNewPrivileges": true,
		},
	}
}
