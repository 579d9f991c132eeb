package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/sandbox"
)

// confinedStart runs a program that does nothing, with one writable folder, the
// system's programs, and no network. The target is against a bubblewrap that
// shows the same files in the same namespaces. A lean one shows all of /usr in
// one mount instead. Neither sets resource limits, Landlock rules or a seccomp filter.
func confinedStart(b *bench) {
	const what = "A kernel sandbox, start to end"
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		b.skip(what, "bwrap is not installed")
		return
	}
	dir := must(filepath.EvalSymlinks(b.folder()))
	config := sandbox.Config{Kind: "kernel", Write: []string{dir + "/**"}, Blocked: func(sandbox.Block) {}}
	ours := func(argv ...string) error {
		return sandbox.Run(b.ctx, config, sandbox.Command{Path: argv[0], Args: argv, Dir: dir})
	}
	if err := ours("/bin/true"); errors.Is(err, sandbox.ErrUnavailable) {
		b.skip(what, err.Error())
		return
	}

	var listing strings.Builder
	// With -xdev, find stops at each mount: what it lists is how the run's root is put together.
	find := sandbox.Command{Path: "/usr/bin/find", Args: []string{"find", "/", "-xdev", "-printf", `%D\t%p\t%l\n`}, Dir: dir, Stdout: &listing}
	if err := sandbox.Run(b.ctx, config, find); listing.Len() == 0 { // it also fails at a folder that it may not read
		check(err)
	}
	same := bubblewrap(b, bwrap, dir, sameMounts(listing.String()))
	var few []string
	for _, path := range strings.Fields("/usr /bin /lib /lib64 /etc/ld.so.cache") {
		few = append(few, "--ro-bind-try", path, path)
	}
	lean := bubblewrap(b, bwrap, dir, few)

	inside, outside := filepath.Join(dir, "file"), filepath.Join(b.folder(), "file")
	check(errors.Join(os.WriteFile(inside, nil, 0o600), os.WriteFile(outside, nil, 0o600)))
	for name, run := range map[string]func(...string) error{"our sandbox": ours, "bubblewrap": same, "a lean bubblewrap": lean} {
		check(run("/bin/cat", inside))
		expect("whether "+name+" hides other folders", run("/bin/cat", outside) != nil, true)
	}
	starting := func(name string, run func(...string) error) contender {
		return each(name, func(int) { check(run("/bin/true")) })
	}
	times := b.race(starting("Stilegate", ours), starting("bubblewrap, same mounts", same), starting("bubblewrap, few mounts", lean))
	b.within(what, times[0], times[1], 0.5)
	b.beside("The same, beside a lean bubblewrap", times[0], times[2])
}

func bubblewrap(b *bench, bwrap, dir string, system []string) func(argv ...string) error {
	flags := strings.Fields("--unshare-user --unshare-pid --unshare-net --unshare-uts --die-with-parent --new-session --clearenv --cap-drop ALL --proc /proc --tmpfs /tmp")
	for _, path := range strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom") {
		flags = append(flags, "--dev-bind", path, path)
	}
	flags = slices.Concat(flags, system, []string{"--bind", dir, dir, "--chdir", dir})
	return func(argv ...string) error {
		return exec.CommandContext(b.ctx, bwrap, slices.Concat(flags, argv)...).Run()
	}
}

// sameMounts returns flags for the system's mounts and links in a listing of
// devices, paths and link targets that begins with the root.
func sameMounts(listing string) (flags []string) {
	root, _, _ := strings.Cut(listing, "\t")
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		device, path, target := fields[0], fields[1], fields[2]
		switch {
		case target != "":
			flags = append(flags, "--symlink", target, path)
		case device != root && systemPath.MatchString(path):
			flags = append(flags, "--ro-bind", path, path)
		}
	}
	return flags
}

var systemPath = regexp.MustCompile(`^/(usr|etc|sys|nix|s?bin|lib)`)
