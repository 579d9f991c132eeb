// Package sandbox runs one command confined.
//
// A run sees the system's programs and libraries, the paths that its [Config]
// lists, and a private home and temporary folder. It has no network but the
// caller's Dial function, and no view of other processes. Only its exit
// status, its two output streams and its writes to listed paths come out.
// When the command ends, or the calling process does, all that it started ends.
//
// The package needs no root, no cgo and no hook in the program's main function.
// It confines on Linux, on amd64 and arm64.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
)

// A Kind is a way to confine a command. The zero value is Kernel.
type Kind string

// The kinds.
const (
	// Kernel uses Landlock and seccomp, and namespaces where they are allowed.
	Kernel Kind = "kernel"
	// GVisor gives the command a kernel of its own. It needs runsc on the PATH.
	GVisor Kind = "gvisor"
	// None confines nothing, on any system. The command gets the same
	// environment and private folders, and the limits on time and output.
	None Kind = "none"
)

// ErrUnavailable is wrapped by the error of a command that did not run because
// this machine cannot confine it as asked.
var ErrUnavailable = errors.New("the sandbox is not available")

// A Config says what a run may do. The zero value allows no file of the user's
// and no network.
type Config struct {
	Kind Kind

	// Read and Write are absolute patterns, and what is writable is readable.
	// "dir/**" grants a folder, which Write creates if need be. Any other
	// pattern grants the files that match it when the run starts, and so no new
	// one. No link is followed: resolve those that you trust first.
	Read, Write []string

	// Hide names files and folders that the run can neither read, change nor
	// move, even inside a listed folder. That takes a mount namespace.
	Hide []string

	Limits Limits

	// Dial opens each connection that the run asks its proxy for, or refuses
	// it with an error, whose text the run is told. If nil, there is no proxy.
	Dial func(context.Context, Destination) (net.Conn, error)

	// Forward lists loopback addresses that lead to Dial when the run connects
	// to them directly, because many clients use no proxy for loopback.
	Forward []netip.AddrPort

	// Blocked is told, one call at a time, what the run was seen to be refused.
	Blocked func(Block)

	// noNamespaces lets tests act as on a machine that allows none.
	noNamespaces bool
}

// A Destination is where a run wants a connection to.
type Destination struct {
	Address string // host:port
	// Method and URL are those of the one plain HTTP request that the
	// connection will carry. For a tunnel, which may carry anything, they are
	// "CONNECT" and "https://host:port/".
	Method, URL string
}

// A Command is a program to run. Its fields are those of [os/exec.Cmd].
type Command struct {
	Path string // absolute, and a file that the run can read
	Args []string
	Env  []string // added to PATH, HOME, TMPDIR and the proxy's variables
	Dir  string   // if empty, the private home

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Start starts cmd in a sandbox, and kills it if ctx ends. If it returns an
// error, the command has not run. Otherwise the caller must call Wait.
func Start(ctx context.Context, cfg Config, cmd Command) (*Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if !filepath.IsAbs(cmd.Path) {
		return nil, fmt.Errorf("sandbox: the program's path %q is not absolute", cmd.Path)
	}
	var err error
	if cfg.Limits, err = cfg.Limits.orDefaults(); err != nil {
		return nil, err
	}
	if len(cmd.Args) == 0 {
		cmd.Args = []string{cmd.Path}
	}
	launch := confine
	switch cfg.Kind = cmp.Or(cfg.Kind, Kernel); cfg.Kind {
	case Kernel, GVisor:
	case None:
		launch = unconfined
	default:
		return nil, fmt.Errorf("sandbox: %q is no kind: use kernel, gvisor or none", cfg.Kind)
	}
	p := newProcess(ctx, cfg, cmd)
	if err := p.start(launch); err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	return p, nil
}

// Run starts cmd and waits for it.
func Run(ctx context.Context, cfg Config, cmd Command) error {
	p, err := Start(ctx, cfg, cmd)
	if err != nil {
		return err
	}
	_, err = p.Wait()
	return err
}

// SafePath returns a PATH for a run: those absolute entries of search that keep
// approves, and then the system's own. keep is given each folder without links,
// and whether every run can see it.
func SafePath(search string, keep func(dir string, system bool) bool) string {
	var dirs []string
	for _, dir := range append(filepath.SplitList(search), systemPath...) {
		if !filepath.IsAbs(dir) || slices.Contains(dirs, dir) {
			continue
		}
		if slices.Contains(systemPath, dir) {
			dirs = append(dirs, dir)
		} else if resolved, err := filepath.EvalSymlinks(dir); err == nil && keep(resolved, isSystem(resolved)) {
			dirs = append(dirs, resolved)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

func unavailable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnavailable, fmt.Sprintf(format, args...))
}
