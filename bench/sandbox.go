package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stilegate/stilegate/enforce/sandbox"
)

// confinedStart runs a program that does nothing, with one writable folder, the
// system's programs, and no network. Bubblewrap sets no resource limits and no
// Landlock rules, and gets fewer mounts than we make.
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
	flags := strings.Fields("--unshare-user --unshare-pid --unshare-net --unshare-uts --die-with-parent --new-session --clearenv --cap-drop ALL --proc /proc --tmpfs /tmp")
	for _, path := range strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom") {
		flags = append(flags, "--dev-bind", path, path)
	}
	for _, path := range strings.Fields("/usr /bin /lib /lib64 /etc/ld.so.cache") {
		flags = append(flags, "--ro-bind-try", path, path)
	}
	flags = append(flags, "--bind", dir, dir, "--chdir", dir)
	theirs := func(argv ...string) error { return exec.CommandContext(b.ctx, bwrap, append(flags, argv...)...).Run() }
	if err := ours("/bin/true"); errors.Is(err, sandbox.ErrUnavailable) {
		b.skip(what, err.Error())
		return
	}

	inside, outside := filepath.Join(dir, "file"), filepath.Join(b.folder(), "file")
	check(errors.Join(os.WriteFile(inside, nil, 0o600), os.WriteFile(outside, nil, 0o600)))
	for name, run := range map[string]func(...string) error{"our sandbox": ours, "bubblewrap": theirs} {
		check(run("/bin/cat", inside))
		expect("whether "+name+" hides other folders", run("/bin/cat", outside) != nil, true)
	}
	times := b.race(each("Stilegate", func(int) { check(ours("/bin/true")) }), each("bubblewrap", func(int) { check(theirs("/bin/true")) }))
	b.within(what, times[0], times[1], 0.5)
}
